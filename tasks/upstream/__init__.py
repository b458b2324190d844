"""Upstream's source: getting it, trying our patches on it, and following it."""
