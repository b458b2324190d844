"""Turns variants/ and recipes/ into a channel."""
