"""The report's statistics by conversation and by speaker, as `summarize` computes them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from emocue.analysis.moments import get_valence
from emocue.analysis.statistics import (
    GroupStatistics,
    Observation,
    aggregate_observations,
    classify_valence,
)
from emocue.core.prediction import Prediction

MAX_SPEAKER_VIEWS = 100
"""The overview can be narrowed to this many speakers, those in the most conversations."""


@dataclass(frozen=True, slots=True)
class OverviewView:
    """The overview for one speaker, or for all if `speaker` is None."""

    speaker: str | None
    rows: dict[int, GroupStatistics]
    """The statistics by conversation index."""

    @property
    def turn_count(self) -> int:
        return sum(row.turn_count for row in self.rows.values())

    def count_endings(self, sentiment: str) -> int:
        """Return the number of conversations whose closing valence has `sentiment`."""
        return sum(
            classify_valence(r.closing_valence or 0) == sentiment for r in self.rows.values()
        )


@dataclass(frozen=True, slots=True)
class Overview:
    views: list[OverviewView]
    """The view of all speakers comes first."""
    speakers: dict[int, dict[str, GroupStatistics]]
    """By conversation index, then by name in order of appearance; "" is for unnamed turns."""


def build_overview(predictions: Sequence[Prediction]) -> Overview:
    """Compute the statistics of each of `predictions`, and of each speaker in it."""

    def iterate_observations() -> Iterator[tuple[tuple[int, str | None], Observation]]:
        for index, prediction in enumerate(predictions):
            for t in prediction.turns:
                labels = t.emotion, t.sentiment, get_valence(t)
                turn = Observation(
                    index, t.conversation, t.index, t.speaker, t.start, t.text, *labels
                )
                yield (index, None), turn
                yield (index, t.speaker or ""), turn

    by_speaker: dict[str | None, dict[int, GroupStatistics]] = defaultdict(dict)
    by_conversation: dict[int, dict[str, GroupStatistics]] = defaultdict(dict)
    for (index, speaker), statistics in aggregate_observations(iterate_observations()).items():
        by_speaker[speaker][index] = statistics
        if speaker is not None:
            by_conversation[index][speaker] = statistics
    counts = Counter({speaker: len(rows) for speaker, rows in by_speaker.items() if speaker})
    frequent = [speaker for speaker, _ in counts.most_common(MAX_SPEAKER_VIEWS)]
    return Overview([OverviewView(s, by_speaker[s]) for s in [None, *frequent]], by_conversation)
