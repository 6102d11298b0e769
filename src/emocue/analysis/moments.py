"""The key moments of a conversation, and the turns whose labels most need review."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from emocue.analysis.ablations import find_deciding_modalities
from emocue.core.prediction import Turn

NEIGHBOUR_COUNT = 3
"""The turns on each side whose mean valence contributes to a turn's intensity."""
NEIGHBOUR_WEIGHT = 0.5


@dataclass(frozen=True, slots=True)
class Moment:
    reason: str
    turn: Turn


def find_moments(turns: Sequence[Turn]) -> list[Moment]:
    """Select at most one of `turns` for each reason, in order. A neutral conversation has none."""
    labelled = [turn for turn in turns if turn.sentiment]
    valences = list(map(get_valence, labelled))
    changes = [(get_valence(b) - get_valence(a), b) for a, b in pairwise(labelled) if b.shift]
    # An isolated strong label is more often an error than one among similar neighbours.
    intensities = []
    for index, turn in enumerate(labelled):
        window = valences[max(index - NEIGHBOUR_COUNT, 0) : index + NEIGHBOUR_COUNT + 1]
        intensities.append((valences[index] + NEIGHBOUR_WEIGHT * sum(window) / len(window), turn))
    decided = [(turn, find_deciding_modalities(turn)) for turn in labelled if turn.without]
    candidates = {
        "Most negative": [(-value, t) for value, t in intensities if t.sentiment == "negative"],
        "Most positive": [(value, t) for value, t in intensities if t.sentiment == "positive"],
        "Turn for the worse": [(-value, t) for value, t in changes if t.sentiment == "negative"],
        "Turn for the better": [(value, t) for value, t in changes if t.sentiment == "positive"],
        "Heard in the voice": [(t.confidence or 0, t) for t, by in decided if "audio" in by],
        "Seen in the face": [(t.confidence or 0, t) for t, by in decided if "visual" in by],
    }
    selected: dict[int, Moment] = {}
    for reason, scored in candidates.items():
        if available := [pair for pair in scored if pair[1].index not in selected]:
            _, turn = max(available, key=lambda pair: pair[0])
            selected[turn.index] = Moment(reason, turn)
    return [selected[index] for index in sorted(selected)]


def find_least_certain[Owner](
    turns: Iterable[tuple[Owner, Turn]], count: int
) -> list[tuple[Owner, Turn]]:
    """Return the turns with the lowest confidence, lowest first. Corrected turns have none.

    Args:
        turns: Each turn with a value that identifies its conversation.
        count: The most turns to return.
    """
    scored = (pair for pair in turns if pair[1].confidence is not None)
    return heapq.nsmallest(count, scored, key=lambda pair: pair[1].confidence or 0)


def get_valence(turn: Turn) -> float:
    """Return the valence of `turn`, or 0 if it has none."""
    return turn.valence or 0.0
