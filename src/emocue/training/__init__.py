"""Training a model on a corpus."""

from emocue.training.frozen import freeze_text
from emocue.training.run import train

__all__ = ["freeze_text", "train"]
