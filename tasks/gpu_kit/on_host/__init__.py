"""Runs on the GPU host, where it can import only the standard library and our packages."""
