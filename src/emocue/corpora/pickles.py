"""Recognising the feature pickles that the field's papers publish."""

import re

from emocue.core.conversation import Corpus
from emocue.corpora.source import Source

LAYOUTS = ("iemocap6", "iemocap4", "meld", "mosei")

_OPENING = re.compile(rb"\x80[\x02-\x05]|\(+[dl]p\d+\n|[(\]}]+q[\x00\x01]")
"""How a tuple or list of dicts begins in protocols 2 to 5, in protocol 0 and in protocol 1."""


def recognises(source: Source) -> bool:
    named = source.path.suffix.lower() in (".pkl", ".pickle") and source.path.is_file()
    return named or bool(_OPENING.match(source.head()))


def load(source: Source) -> Corpus:
    from emocue.corpora.pickle_layouts import build_corpus  # imports numpy
    from emocue.corpora.unpickling import load_pickle

    return build_corpus(load_pickle(source.path), source)
