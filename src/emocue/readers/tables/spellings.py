"""The usual spellings of a split, a sentiment and a missing label."""

import re
from collections.abc import Sequence

from emocue.readers.numbers import MISSING_VALUES, parse_optional_number

_SPLITS = {
    "train": "train training trn",
    "dev": "dev devel development val valid validation",
    "test": "test testing tst",
}
_SENTIMENTS = {"negative": "neg -", "neutral": "neu neut", "positive": "pos +"}
SPLIT_BY_SPELLING = {name: split for split, names in _SPLITS.items() for name in names.split()}
_SENTIMENT_BY_SPELLING = {name: s for s, names in _SENTIMENTS.items() for name in names.split()}
_SENTIMENT_BY_SIGN = {-1.0: "negative", 0.0: "neutral", 1.0: "positive"}
_MISSING_EMOTIONS = MISSING_VALUES - {"none"}  # Some corpora call the neutral class "none".


def parse_emotions(cells: Sequence[str]) -> list[str | None]:
    """Return `cells` in lower case, with None for a missing label."""
    return [None if label in _MISSING_EMOTIONS else label for label in map(str.lower, cells)]


def parse_sentiments(cells: Sequence[str]) -> list[str | None]:
    """Return `cells` as sentiments. An unknown spelling is kept, and only training rejects it."""
    names = {cell.lower() for cell in cells}
    missing = MISSING_VALUES - {"-"} if "+" in names else MISSING_VALUES
    sentiments = {name: _SENTIMENT_BY_SPELLING.get(name, name) for name in names - missing}
    values = {name: v for name in sentiments if (v := parse_optional_number(name)) is not None}
    # Without a -1, 0 and 1 could be negative and positive, or the start of a scale.
    if -1 in values.values() and set(values.values()) <= set(_SENTIMENT_BY_SIGN):
        sentiments |= {name: _SENTIMENT_BY_SIGN[value] for name, value in values.items()}
    return [sentiments.get(cell.lower()) for cell in cells]


def parse_splits(cells: Sequence[str]) -> list[str | None]:
    """Return `cells` as split names, with None for a missing one."""
    names = map(str.lower, cells)
    return [None if name in MISSING_VALUES else SPLIT_BY_SPELLING.get(name, name) for name in names]


def find_split_name(name: str) -> str | None:
    """Return the one split that a file's `name` mentions, as `dialogues_validation` does."""
    splits = set(filter(None, map(SPLIT_BY_SPELLING.get, re.findall(r"[a-z]+", name.lower()))))
    return splits.pop() if len(splits) == 1 else None
