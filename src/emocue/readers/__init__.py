"""Transcripts of every kind, as conversations."""

from emocue.readers.formats import read, read_bytes
from emocue.readers.recordings import is_recording

__all__ = ["is_recording", "read", "read_bytes"]
