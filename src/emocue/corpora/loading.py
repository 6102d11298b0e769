"""Detecting a corpus's type from its content, and loading it."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from emocue.core import arguments
from emocue.core.conversation import Corpus
from emocue.core.errors import InputError, SettingsError
from emocue.corpora import dailydialog, emorynlp, goemotions, iemocap, meld, mosei, pickles, table
from emocue.corpora.relabelling import relabel_corpus
from emocue.corpora.source import Source
from emocue.encoders.feature_files import attach_feature_files
from emocue.readers import limits
from emocue.readers.tables import frames

logger = logging.getLogger(__name__)


class Loader(Protocol):
    """The interface of a corpus's module."""

    @property
    def LAYOUTS(self) -> tuple[str, ...]:  # noqa: N802
        """The values of `layout` that it understands."""

    def recognises(self, source: Source) -> bool: ...

    def load(self, source: Source) -> Corpus: ...


LOADERS: dict[str, Loader] = {
    "MELD": meld,
    "IEMOCAP": iemocap,
    "CMU-MOSEI": mosei,
    "EmoryNLP": emorynlp,
    "DailyDialog": dailydialog,
    "GoEmotions": goemotions,
    "a feature pickle": pickles,
}


def load_corpus(
    path: str | Path | frames.Frame,
    *,
    features: Mapping[str, Path] | None = None,
    columns: Mapping[str, str] | None = None,
    layout: str | None = None,
    label_map: Mapping[str, str] | None = None,
) -> Corpus:
    """Read a known corpus's directory, a feature pickle or a labelled table.

    The usual spellings of one emotion are unified, so that `Angry` becomes `anger`.

    Args:
        path: The file or directory, or a DataFrame.
        features: A file of precomputed features for each of some modalities.
        columns: A table's column for each of some fields.
        layout: The label set, where the files do not determine it.
        label_map: The new label for each of some labels, as in `{"frustration": "anger"}`.
    """
    arguments.FILES.check_optional(features=features)
    arguments.COLUMNS.check_optional(columns=columns)
    if frames.is_frame(path):
        corpus = Corpus("the DataFrame", tuple(frames.read_frame(path, columns)))
    else:
        arguments.PATH.check(path=path)
        corpus = _load_source(Source(Path(os.path.expanduser(path)), columns, layout))  # noqa: PTH111
    corpus = relabel_corpus(corpus, label_map)
    if not features:
        return corpus
    files = {modality: Path(file) for modality, file in features.items()}
    return replace(
        corpus, conversations=tuple(attach_feature_files(list(corpus.conversations), files))
    )


def _load_source(source: Source) -> Corpus:
    path = source.path
    try:
        with limits.guard_memory(str(path)):
            corpus = _select_loader(source).load(source)
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be read: {error.strerror}.") from error
    if not corpus.conversations:
        raise InputError(f"{path}: holds no conversation. Check that it was unpacked completely.")
    limits.check_utterances(max(map(len, corpus.conversations)), str(path))
    return corpus


def _select_loader(source: Source) -> Loader:
    if not source.path.exists():
        raise InputError(f"{source.path}: no such file or directory. Check the path.")
    found = {name: loader for name, loader in LOADERS.items() if loader.recognises(source)}
    if len(found) > 1:
        raise InputError(
            f"{source.path}: holds {' and '.join(found)}. Name the directory of one of them."
        )
    if not found and not table.recognises(source):
        raise InputError(
            f"{source.path}: no corpus is recognised in this directory. Name a labelled table, a "
            f"directory with one table for each split, or {', '.join(LOADERS)}. "
            "Unpack archives first."
        )
    name, loader = next(iter(found.items()), ("a table", table))
    if source.layout and source.layout not in loader.LAYOUTS:
        remedy = f"Choose {' or '.join(loader.LAYOUTS)}" if loader.LAYOUTS else "Omit it"
        raise SettingsError(f'{source.path}: {name} has no `layout="{source.layout}"`. {remedy}.')
    logger.info("%s: read as %s", source.path, name)
    return loader
