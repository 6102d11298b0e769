"""Speakers of words and spans from known turns, such as an RTTM file's."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from emocue.speech.phrases import find_best_path, is_break
from emocue.speech.spans import Span, Word

type Turns = Mapping[str, Sequence[Span]]
"""Each speaker's turns, sorted and disjoint."""

CHANGE_COST_SECONDS = 0.3
"""The overlap that a change of speaker within a sentence must gain."""
TIE_BREAK_WEIGHT = 0.01


def assign_words_by_turns(words: Sequence[Word], turns: Turns) -> list[str]:
    """Return the speaker in `turns` of each of `words`, which are in time order."""
    costs = [0 if is_break(*pair) else CHANGE_COST_SECONDS for pair in pairwise(words)]
    names = list(turns)
    return [names[index] for index in find_best_path(_score_overlap(turns, words), costs)]


def assign_spans_by_turns(spans: Sequence[Span], turns: Turns) -> list[str]:
    """Return the speaker in `turns` who overlaps each of `spans` most, or is nearest to it."""
    names = list(turns)
    return [names[index] for index in _score_overlap(turns, spans).argmax(axis=1)]


def _score_overlap(turns: Turns, spans: Sequence[Span]) -> NDArray[np.float64]:
    """Return `[spans, speakers]`: the seconds of overlap, or a small negative value for a gap."""
    scores = np.zeros((len(spans), len(turns)))
    for column, speaker_turns in enumerate(turns.values()):
        for row, span in enumerate(spans):
            first = bisect_right(speaker_turns, span.start, key=lambda turn: turn.end)
            last = bisect_left(speaker_turns, span.end, key=lambda turn: turn.start)
            if overlapping := speaker_turns[first:last]:
                seconds = sum(span.overlap(turn) for turn in overlapping)
                # A remark within another speaker's long turn goes to the turn that it covers most.
                coverage = seconds / (sum(turn.seconds for turn in overlapping) + 1e-9)
                scores[row, column] = seconds + TIE_BREAK_WEIGHT * coverage
            else:
                neighbors = speaker_turns[max(0, last - 1) : first + 1]
                scores[row, column] = TIE_BREAK_WEIGHT * max(map(span.overlap, neighbors))
    return scores
