"""Frozen records and errors shared by every package. No I/O."""
