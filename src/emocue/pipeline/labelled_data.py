"""The types of labelled data that `train` and `evaluate` accept."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from emocue.core.conversation import Conversation, Corpus
from emocue.core.errors import InputError
from emocue.corpora import load_corpus
from emocue.corpora.relabelling import apply_label_map, relabel_corpus
from emocue.readers.tables import frames

type LabelledData = Corpus | str | Path | Conversation | Iterable[Conversation] | frames.Frame


def coerce_corpus(data: LabelledData, label_map: Mapping[str, str] | None = None) -> Corpus:
    """Return `data` as a corpus with `label_map` applied. A path or a DataFrame is read."""
    if isinstance(data, Corpus):
        return apply_label_map(data, label_map)
    if isinstance(data, str | os.PathLike) or frames.is_frame(data):
        return load_corpus(data, label_map=label_map)
    conversations = tuple(data) if isinstance(data, Iterable) else (data,)
    if not all(isinstance(one, Conversation) for one in conversations):
        raise InputError(
            f"This {type(data).__name__} is not labelled data. Give the path of a table or a "
            "corpus, a DataFrame, the result of emocue.load_corpus, or a list of Conversation."
        )
    return relabel_corpus(Corpus("the data", conversations), label_map)
