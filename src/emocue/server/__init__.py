"""The HTTP service behind `emocue serve`."""
