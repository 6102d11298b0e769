"""Label statistics of groups of turns, in one pass and with memory proportional to the groups."""

import sqlite3
from collections.abc import Hashable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from emocue.core.errors import OutputError

EDGE_FRACTION = 0.25
"""The share of a conversation's turns, at each end, that gives its opening and closing valence."""
MIN_POLAR_VALENCE = 0.2
"""A valence that is closer to 0 than this is described as neutral."""


class Observation(NamedTuple):
    """One turn, as the statistics need it. The labels are all None or all set."""

    conversation_key: int
    """A hash that distinguishes conversations of the same id in different sources or splits."""
    conversation: str
    position: int
    """The turn's index in its conversation."""
    speaker: str | None
    start: float | None
    text: str
    emotion: str | None
    sentiment: str | None
    valence: float | None


@dataclass(slots=True)
class GroupStatistics:
    """The totals of one group. Shares and means are over its labelled turns, or None."""

    turn_count: int = 0
    conversation_count: int = 0
    label_counts: dict[tuple[str, str], int] = field(default_factory=dict)
    """The number of turns for each (sentiment, emotion); surprise can have either polarity."""
    mean_valence: float | None = None
    opening_valence: float | None = None
    """The mean valence of the first `EDGE_FRACTION` of the turns, averaged over conversations."""
    closing_valence: float | None = None
    most_negative: Observation | None = None
    """The turn with the lowest valence."""

    @property
    def labelled_count(self) -> int:
        return sum(self.label_counts.values())

    def count_sentiment(self, sentiment: str) -> int:
        """Return the number of turns that have `sentiment`."""
        return sum(count for label, count in self.label_counts.items() if label[0] == sentiment)

    def count_emotions(self) -> dict[str, int]:
        """Return the number of turns for each emotion that occurs."""
        counts: dict[str, int] = {}
        for (_, emotion), count in self.label_counts.items():
            counts[emotion] = counts.get(emotion, 0) + count
        return counts

    def compute_share(self, sentiment: str) -> float | None:
        """Return the share of the labelled turns that have `sentiment`."""
        return self.count_sentiment(sentiment) / self.labelled_count if self.label_counts else None


def classify_valence(valence: float) -> str:
    """Return the sentiment that describes `valence`."""
    if abs(valence) < MIN_POLAR_VALENCE:
        return "neutral"
    return "positive" if valence > 0 else "negative"


def aggregate_observations[Key: Hashable](
    observations: Iterable[tuple[Key, Observation]],
) -> dict[Key, GroupStatistics]:
    """Return the statistics of each group, in the order of first occurrence.

    Args:
        observations: Each turn with the key of its group, in any order.
    """
    groups: dict[Key, tuple[int, GroupStatistics]] = {}
    labels: dict[tuple[str, str], tuple[str, str]] = {}  # Groups share one tuple for each label.

    def count_observations() -> Iterator[tuple[int, int, int, float | None]]:
        for key, turn in observations:
            if (entry := groups.get(key)) is None:
                entry = groups[key] = len(groups), GroupStatistics()
            group_id, group = entry
            group.turn_count += 1
            if turn.valence is not None and turn.sentiment and turn.emotion:
                label = turn.sentiment, turn.emotion
                label = labels.setdefault(label, label)
                group.label_counts[label] = group.label_counts.get(label, 0) + 1
                lowest = group.most_negative
                if lowest is None or turn.valence < (lowest.valence or 0):
                    group.most_negative = turn
            yield group_id, turn.conversation_key, turn.position, turn.valence

    # A conversation's rows need not be adjacent. SQLite sorts them in a temporary file when they
    # exceed its cache, and that file holds numbers only.
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE turns (group_id, conversation, position, valence)")
            database.executemany("INSERT INTO turns VALUES (?, ?, ?, ?)", count_observations())
            rows = database.execute("SELECT * FROM turns ORDER BY 1, 2, 3")
            by_group = zip(groups.values(), groupby(rows, itemgetter(0)), strict=True)
            for (_, group), (_, group_rows) in by_group:
                conversations = groupby(group_rows, itemgetter(1))
                _set_valences(
                    group, ([r[3] for r in c if r[3] is not None] for _, c in conversations)
                )
    except sqlite3.OperationalError as error:
        raise OutputError(f"The summary's temporary file cannot be written: {error}.") from error
    return {key: group for key, (_, group) in groups.items()}


def _set_valences(group: GroupStatistics, conversations: Iterable[list[float]]) -> None:
    total = opening_total = closing_total = 0.0
    labelled_conversation_count = 0
    for valences in conversations:
        group.conversation_count += 1
        if valences:
            edge_length = max(round(len(valences) * EDGE_FRACTION), 1)
            total += sum(valences)
            opening_total += sum(valences[:edge_length]) / edge_length
            closing_total += sum(valences[-edge_length:]) / edge_length
            labelled_conversation_count += 1
    if group.label_counts:
        group.mean_valence = total / group.labelled_count
        group.opening_valence = opening_total / labelled_conversation_count
        group.closing_valence = closing_total / labelled_conversation_count
