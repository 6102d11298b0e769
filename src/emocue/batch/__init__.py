"""Labelling many files into one output, with resuming."""

from emocue.batch.predicting import Summary, predict_files

__all__ = ["Summary", "predict_files"]
