"""The summary table: one row of statistics for each group of turns."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from emocue.analysis.grouping import GroupKey, RowGrouper, find_column, parse_group_columns
from emocue.analysis.saved_results import RecordSource
from emocue.analysis.statistics import GroupStatistics, aggregate_observations
from emocue.core import arguments

PERIOD_COLUMNS = ("day", "date", "week", "month", "quarter", "year")
"""A summary by one of these is sorted by its keys, and has trends."""
_VALENCE_COLUMNS = ("mean_valence", "opening_valence", "closing_valence")
_MOST_NEGATIVE_COLUMNS = {
    "conversation": str,
    "index": int,
    "speaker": str,
    "start": float,
    "valence": float,
    "text": str,
}


@dataclass(frozen=True, slots=True)
class SummaryTable:
    """Statistics for each group of turns.

    Attributes:
        key_columns: The names of the grouping columns.
        groups: Each group's key and statistics, in the order of the rows.
        emotions: The emotions that have a share column.
        speaker: The only speaker whose turns were counted, if any.
    """

    key_columns: tuple[str, ...]
    groups: Sequence[tuple[GroupKey, GroupStatistics]]
    emotions: tuple[str, ...]
    speaker: str | None = None

    @property
    def column_types(self) -> dict[str, type]:
        """The name and the type of each column, in order."""
        shares = ["negative", "positive"]
        shares += [f"emotion_{name}" if name in shares else name for name in self.emotions]
        statistics: dict[str, type] = {
            "turns": int,
            **{f"{name}_share": float for name in shares},
            **dict.fromkeys(_VALENCE_COLUMNS, float),
            "conversations": int,
            **{f"most_negative_{name}": kind for name, kind in _MOST_NEGATIVE_COLUMNS.items()},
        }
        keys = (f"input_{name}" if name in statistics else name for name in self.key_columns)
        return dict.fromkeys(keys, str) | statistics

    def iterate_rows(self) -> Iterator[list[Any]]:
        """Yield the cells of each row, in the order of `column_types`."""
        for key, group in self.groups:
            counts = group.count_emotions()
            total = sum(counts.values())
            numbers = [
                group.compute_share("negative"),
                group.compute_share("positive"),
                *(counts.get(name, 0) / total if total else None for name in self.emotions),
                *(group.mean_valence, group.opening_valence, group.closing_valence),
            ]
            most_negative: Sequence[Any] = [None] * len(_MOST_NEGATIVE_COLUMNS)
            if t := group.most_negative:
                valence = round(t.valence or 0.0, 6)
                most_negative = t.conversation, t.position, t.speaker, t.start, valence, t.text
            rounded = [None if number is None else round(number, 6) for number in numbers]
            yield [*key, group.turn_count, *rounded, group.conversation_count, *most_negative]

    def find_period_index(self) -> int | None:
        """Return the index of the first grouping column that is a period of time, if any."""
        periods = (name.partition(":")[0].lower() in PERIOD_COLUMNS for name in self.key_columns)
        return next((index for index, is_period in enumerate(periods) if is_period), None)


@dataclass(frozen=True, slots=True)
class Trend:
    """The counts of negative, positive and labelled turns in each period, for one series."""

    key: GroupKey
    counts: dict[str, Counter[str]]


def summarize_records(
    tables: Iterable[RecordSource], by: str | Sequence[str], speaker: str | None = None
) -> SummaryTable:
    """Summarise result rows.

    The groups are ranked by negative share, highest first, or sorted by their keys if `by`
    includes a period of time.

    Args:
        tables: The rows.
        by: The grouping columns. `day`, `week` and `month` are derived from the rows' dates if
            there is no such column. `source` and `split` are added where conversation ids may
            repeat.
        speaker: Count only this speaker's turns.
    """
    arguments.TEXT.check_optional(speaker=speaker)
    columns = parse_group_columns(by)
    grouper = RowGrouper(columns, speaker)
    groups = aggregate_observations(chain.from_iterable(map(grouper.iterate_observations, tables)))
    grouper.check_groups(list(groups))

    kept = dict(enumerate(columns))
    for index, name in enumerate(["source", "split"], start=len(columns)):
        is_needed = find_column(columns, "conversation") and not find_column(columns, name)
        if is_needed and len({key[index] for key in groups}) > 1:
            kept[index] = name
    rows = [(tuple([key[index] for index in kept]), group) for key, group in groups.items()]
    occurring = {emotion for group in groups.values() for _, emotion in group.label_counts}
    emotions = (*grouper.emotions, *sorted(occurring.difference(grouper.emotions)))
    table = SummaryTable(tuple(kept.values()), rows, emotions, speaker)
    if table.find_period_index() is None:
        rows.sort(
            key=lambda row: (-(row[1].compute_share("negative") or 0), row[1].mean_valence or 0)
        )
    else:
        rows.sort(key=lambda row: list(map(_build_natural_key, row[0])))
    return table


def compute_trends(table: SummaryTable) -> tuple[list[str], list[Trend]]:
    """Return the periods of `table` in order, and its trends; both are empty without a period.

    The first trend, whose key is empty, is that of all turns. Then comes one for each combination
    of the other grouping columns, unless these identify conversations, largest first.
    """
    period_index = table.find_period_index()
    if period_index is None:
        return [], []
    has_series = not find_column(table.key_columns, "conversation")
    series: dict[GroupKey, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for key, group in table.groups:
        if (period := key[period_index]) and group.label_counts:
            other_keys = key[:period_index] + key[period_index + 1 :] if has_series else ()
            for series_key in dict.fromkeys([(), other_keys]):
                series[series_key][period].update(
                    negative=group.count_sentiment("negative"),
                    positive=group.count_sentiment("positive"),
                    labelled=group.labelled_count,
                )
    trends = [Trend(key, dict(counts)) for key, counts in series.items()]
    trends.sort(key=lambda trend: -sum(counts["labelled"] for counts in trend.counts.values()))
    return sorted(series.get((), ()), key=_build_natural_key), trends


def _build_natural_key(cell: str | None) -> tuple[bool, list[str]]:
    """Sort "week 9" before "week 10", and empty cells last."""
    parts = re.split(r"(\d+)", (cell or "").casefold())
    return cell is None, [part.zfill(20) if part.isdecimal() else part for part in parts]
