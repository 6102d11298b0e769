"""The time span of each turn, also where the transcript has no end times."""

from collections.abc import Sequence

from emocue.core.errors import warn
from emocue.core.prediction import Prediction, Turn
from emocue.writers.formatting import describe_conversation, format_count

Span = tuple[float, float]

BASE_DURATION_SECONDS = 2.0
SECONDS_PER_WORD = 0.5


def compute_spans(turns: Sequence[Turn]) -> list[Span | None]:
    """Return the start and end of each of `turns`, or None for a turn without a start.

    A turn without a valid end lasts `BASE_DURATION_SECONDS` plus `SECONDS_PER_WORD` for each word,
    or until the next turn starts.
    """
    spans: list[Span | None] = []
    next_start = float("inf")
    for turn in reversed(turns):
        start, end = turn.start, turn.end
        if start is None:
            spans.append(None)
            continue
        if end is None or end <= start:
            end = start + BASE_DURATION_SECONDS + SECONDS_PER_WORD * len(turn.text.split())
            end = min(end, next_start) if next_start > start else end
        spans.append((start, end))
        next_start = start
    return spans[::-1]


def list_timed_turns(prediction: Prediction) -> list[tuple[Span, Turn]]:
    """Return the turns of `prediction` that have a start, in time order, and warn of the others."""
    turns = prediction.turns
    timed = [(span, turn) for span, turn in zip(compute_spans(turns), turns, strict=True) if span]
    if untimed_count := len(turns) - len(timed):
        warn(
            f"The output omits {format_count(untimed_count, 'untimed turn')} of "
            f"{describe_conversation(prediction.conversation)}."
        )
    return sorted(timed, key=lambda pair: pair[0][0])
