"""How each speaker feels at each turn of a conversation, from words, voice and face.

>>> import emocue
>>> result = emocue.load().predict([("Ann", "You came!"), ("Bo", "I had to.")])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from emocue.infra.cpu import set_thread_defaults as _set_thread_defaults

if TYPE_CHECKING:
    from emocue.core.conversation import Clip, Conversation, Corpus, Utterance
    from emocue.core.errors import EmocueError, EmocueWarning
    from emocue.core.prediction import Turn
    from emocue.corpora import load_corpus
    from emocue.pipeline.evaluation import evaluate
    from emocue.pipeline.model import Model, load
    from emocue.pipeline.options import PredictOptions
    from emocue.pipeline.result import Result
    from emocue.readers import read
    from emocue.training import train

_set_thread_defaults()

__all__ = [
    "Clip",
    "Conversation",
    "Corpus",
    "EmocueError",
    "EmocueWarning",
    "Model",
    "PredictOptions",
    "Result",
    "Turn",
    "Utterance",
    "evaluate",
    "load",
    "load_corpus",
    "read",
    "train",
]

_PUBLIC_NAMES = {
    "core.conversation": ("Clip", "Conversation", "Corpus", "Utterance"),
    "corpora": ("load_corpus",),
    "core.errors": ("EmocueError", "EmocueWarning"),
    "pipeline.evaluation": ("evaluate",),
    "pipeline.model": ("Model", "load"),
    "core.prediction": ("Turn",),
    "readers": ("read",),
    "pipeline.options": ("PredictOptions",),
    "pipeline.result": ("Result",),
    "training": ("train",),
}


def __getattr__(name: str) -> Any:
    """Import each public name on first use, which keeps the command's start-up short."""
    for module, names in _PUBLIC_NAMES.items():
        if name in names:
            return getattr(import_module(f"emocue.{module}"), name)
    raise AttributeError(f"module 'emocue' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
