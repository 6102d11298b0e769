"""Assigning result rows to the groups of a summary."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from emocue.analysis.corrections import find_probability_columns, parse_number, resolve_labels
from emocue.analysis.periods import PERIOD_FORMATS, build_period_getter
from emocue.analysis.saved_results import Record, RecordSource, get_source
from emocue.analysis.statistics import Observation
from emocue.core.errors import InputError, SettingsError

GroupKey = tuple[str | None, ...]
MAX_LISTED_NAMES = 30
"""The most columns or speakers that an error message lists."""
_METADATA_COLUMNS = ("source", "language", "model", "turn")
"""Where the result's column displaced an input column of such a name, `by` means the input's."""


def parse_group_columns(by: str | Sequence[str]) -> list[str]:
    """Return the distinct names in `by`, which is a sequence or a comma-separated string."""
    names = by.split(",") if isinstance(by, str) else by
    if not isinstance(names, Iterable) or not all(isinstance(name, str) for name in names):
        raise SettingsError(f'`by` must be column names, such as ["agent", "week"], not {by!r}.')
    return list(dict.fromkeys(filter(None, map(str.strip, names))))


def find_column(columns: Iterable[str], name: str) -> str | None:
    """Return the one of `columns` that equals `name`, preferably in its letter case too."""
    matches = [column for column in columns if column.casefold() == name.casefold()]
    return name if name in matches else next(iter(matches), None)


def build_unknown_column_error(name: str, columns: Iterable[str]) -> InputError:
    """Return the error for a grouping column `name` that is not among the inputs' `columns`."""
    if name.partition(":")[0].lower() in PERIOD_FORMATS:
        problem = f"No row has a date from which to derive {name!r}"
    else:
        problem = f"No input has the column {name!r}"
    available = [column for column in columns if not column.startswith("p_")][:MAX_LISTED_NAMES]
    return InputError(f"{problem} for `by`. The columns are {', '.join(available)}.")


class RowGrouper:
    """Converts result rows to observations with their group keys.

    Args:
        columns: The grouping columns. A row that lacks one has None for it.
        speaker: The only speaker to keep, in any letter case.
    """

    def __init__(self, columns: Sequence[str], speaker: str | None) -> None:
        self.columns = columns
        self.emotions: dict[str, None] = {}
        """The emotions for which the rows have probabilities."""
        self._speaker = speaker
        self._seen_columns: dict[str, None] = {}
        self._resolved_columns: set[str] = set()
        self._other_speakers: dict[str, None] = {}

    def iterate_observations(self, table: RecordSource) -> Iterator[tuple[GroupKey, Observation]]:
        """Yield each row of `table` with its key.

        If the columns include `conversation`, the key ends with the row's source and split, within
        which conversation ids are unique.
        """
        expected_speaker = self._speaker and self._speaker.strip().casefold()
        is_scoped = find_column(self.columns, "conversation") is not None
        getters_by_header: dict[tuple[str, ...], list[Callable[[Record], Any]]] = {}
        getters: list[Callable[[Record], Any]] = []
        previous_layout = None
        for row, record in enumerate(table.iterate_records()):
            source = get_source(record) or table.name
            if (source, len(record)) != previous_layout:  # JSON rows differ from input to input.
                previous_layout, header = (source, len(record)), tuple(record)
                if header not in getters_by_header:
                    getters_by_header[header] = self._build_getters(table, record)
                getters = getters_by_header[header]
            speaker = _format_key(record.get("speaker"))
            if expected_speaker and (speaker or "").casefold() != expected_speaker:
                if speaker and len(self._other_speakers) < MAX_LISTED_NAMES:
                    self._other_speakers[speaker] = None
                continue
            try:
                emotion, sentiment, valence, _ = resolve_labels(record)
                index, start = parse_number(record, "index"), parse_number(record, "start")
            except ValueError as error:
                raise table.build_error(row, error) from error
            conversation = _format_key(record.get("conversation")) or ""
            scope = source, _format_key(record.get("split"))
            key = tuple([_format_key(getter(record)) for getter in getters])
            observation = Observation(
                hash((scope, conversation)),
                conversation,
                row if index is None else int(index),
                speaker,
                start,
                str(record.get("text") or ""),
                emotion,
                sentiment,
                valence,
            )
            yield (key + scope if is_scoped else key), observation

    def check_groups(self, keys: Sequence[GroupKey]) -> None:
        """Raise InputError if the speaker or a grouping column never occurred, given all `keys`."""
        if self._speaker and not keys:
            speakers = ", ".join(map(repr, self._other_speakers)) or "not named"
            raise InputError(
                f"No turn matches `speaker={self._speaker!r}`. The speakers are {speakers}."
            )
        for index, name in enumerate(self.columns if keys else ()):
            if name not in self._resolved_columns and all(key[index] is None for key in keys):
                raise build_unknown_column_error(name, self._seen_columns)

    def _build_getters(self, table: RecordSource, sample: Record) -> list[Callable[[Record], Any]]:
        self._seen_columns |= dict.fromkeys(sample)
        nested = sample.get("probabilities")
        emotions = nested if isinstance(nested, dict) else find_probability_columns(sample)
        self.emotions |= dict.fromkeys(emotions)
        return [self._build_getter(table, sample, name) for name in self.columns]

    def _build_getter(
        self, table: RecordSource, sample: Record, name: str
    ) -> Callable[[Record], Any]:
        period, _, date_column = name.partition(":")
        column = find_column(sample, name)
        if name.lower() in _METADATA_COLUMNS:
            column = find_column(sample, f"input_{name}") or column
        if column in ("emotion", "sentiment"):
            return lambda record: getattr(resolve_labels(record), column)
        if column:
            self._resolved_columns.add(name)
            return lambda record: record.get(column)
        if name == "source":
            return lambda record: table.name
        if period.lower() in PERIOD_FORMATS:
            selected = find_column(sample, date_column) or date_column
            return build_period_getter(table, sample, period.lower(), selected or None)
        return lambda record: None


def _format_key(cell: Any) -> str | None:
    """Return a cell as text, so that rows from different file formats have equal keys."""
    if type(cell) is str:
        return cell.strip() or None
    return None if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)
