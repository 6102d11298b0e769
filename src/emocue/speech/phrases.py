"""Splitting words into phrases, and smoothing speaker changes with the Viterbi algorithm."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from emocue.speech.spans import Word

MIN_PAUSE_SECONDS = 0.25
"""A pause of this duration ends a phrase."""
MIN_BREAK_SECONDS = 1.0
"""A pause of this duration can end a turn, as the end of a sentence can."""
MAX_PHRASE_SECONDS = 3.5
COMMA_BONUS_SECONDS = 0.2
"""In the choice of where to split a long phrase, a comma counts as a pause of this duration."""
_SENTENCE_ENDS, _COMMAS = tuple(".?!。？！"), tuple(",;，、")


def is_break(before: Word, after: Word) -> bool:
    """Return whether a sentence end or a long pause lies between `before` and `after`."""
    return before.text.endswith(_SENTENCE_ENDS) or after.start - before.end >= MIN_BREAK_SECONDS


def split_phrases(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """Group `words` into runs that are short enough to have one speaker each."""
    boundaries = [
        index
        for index, (before, after) in enumerate(pairwise(words), 1)
        if is_break(before, after) or after.start - before.end >= MIN_PAUSE_SECONDS
    ]
    for start, end in pairwise([0, *boundaries, len(words)] if words else []):
        yield from _split_long_phrase(words[start:end])


def _split_long_phrase(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    seconds = words[-1].end - words[0].start
    if seconds <= MAX_PHRASE_SECONDS or len(words) == 1:
        yield words
        return

    def score_boundary(index: int) -> float:
        before, after = words[index - 1], words[index]
        imbalance = abs((after.start - words[0].start) / seconds - 0.5)
        bonus = COMMA_BONUS_SECONDS * before.text.endswith(_COMMAS)
        return after.start - before.end + bonus - imbalance

    boundary = max(range(1, len(words)), key=score_boundary)
    yield from _split_long_phrase(words[:boundary])
    yield from _split_long_phrase(words[boundary:])


def find_best_path(scores: NDArray[np.floating], costs: Sequence[float]) -> list[int]:
    """Return the column for each row that maximises the total score less the costs of changes.

    Args:
        scores: `[rows, columns]`.
        costs: `costs[n]` is the cost of a change of column between rows n and n + 1.
    """
    if not len(scores):
        return []
    totals, columns = scores[0], np.arange(scores.shape[1])
    backpointers = np.zeros((len(costs), len(columns)), np.intp)
    for row, cost in enumerate(costs):
        changed = totals.max() - cost
        backpointers[row] = np.where(totals >= changed, columns, totals.argmax())
        totals = np.maximum(totals, changed) + scores[row + 1]
    path = [int(totals.argmax())]
    for pointers in backpointers[::-1]:
        path.append(int(pointers[path[-1]]))
    return path[::-1]
