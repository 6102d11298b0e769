"""Decoding and slicing recordings."""
