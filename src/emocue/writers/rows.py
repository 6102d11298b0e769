"""The result row, as a nested record (JSON) and as a flat row (tables)."""

import os
import pickle
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any

from emocue.analysis.ablations import get_top_emotion
from emocue.core.prediction import Prediction, Turn

Group = Sequence[Prediction]
Cell = str | float | bool | None
Record = dict[str, Any]

FIELDS = (
    *("conversation", "index", "speaker", "start", "end", "text"),
    *("emotion", "confidence", "sentiment", "shift", "shift_probability", "modalities"),
)
"""The columns before the probabilities."""
TRAILING_FIELDS = ("valence", "speaker_shift")
"""The columns after the probabilities that every result has."""
_RESERVED_NAMES = frozenset({*FIELDS, *TRAILING_FIELDS, "probabilities", "without"})
_COLUMN_TYPES: dict[str, type] = {
    **dict.fromkeys(["index", "turn"], int),
    **dict.fromkeys(["start", "end", "shift_probability", "valence"], float),
    **dict.fromkeys(["shift", "speaker_shift"], bool),
}
_SPOOL_BATCH_ROWS = 512
_LABEL_PREFIX = "\0"
"""Distinguishes the input's labels from its other columns, whose names never contain NUL."""


def iterate_in_row_order(group: Group) -> list[tuple[Prediction, Turn]]:
    """Return an input's turns in the order of its rows, even if conversations are interleaved."""
    pairs = [(prediction, turn) for prediction in group for turn in prediction.turns]
    if all(turn.utterance.row is not None for _, turn in pairs):
        # A corpus can span files, and each file numbers its rows from 0.
        files = dict.fromkeys(prediction.conversation.source for prediction in group)
        indexes = {file: index for index, file in enumerate(files)}
        pairs.sort(key=lambda pair: (indexes[pair[0].conversation.source], pair[1].utterance.row))
    return pairs


def format_link(path: Path, output_directory: Path | None) -> str:
    """Return `path` relative to `output_directory`, or absolute if that is None."""
    target = path.parent.resolve() / path.name
    if output_directory is None or output_directory.anchor != target.anchor:  # Another drive.
        return target.as_posix()
    return Path(os.path.relpath(target, output_directory)).as_posix()


def peek_multiple[Item](items: Iterable[Item]) -> tuple[bool, Iterator[Item]]:
    """Return whether `items` has more than one item, and an iterator over all of them."""
    remaining = iter(items)
    first_items = list(islice(remaining, 2))
    return len(first_items) > 1, chain(first_items, remaining)


def build_record(turn: Turn) -> Record:
    """Return one result row as JSON values, with the input's other columns last."""
    return _build_result_fields(turn) | _build_input_fields(turn, _name_input_columns([turn], ()))


def build_records(groups: Iterable[Group], output_directory: Path | None) -> Iterator[Record]:
    """Yield the rows of every input as JSON values.

    Args:
        groups: The predictions of each input. With several, each row starts with its `source`.
        output_directory: The directory to which `media` links are relative.
    """
    has_sources, groups = peek_multiple(groups)
    for group in groups:
        for result_fields, input_fields in _split_records(group, output_directory, has_sources):
            yield result_fields | input_fields


@contextmanager
def open_flat_table(
    groups: Iterable[Group],
    output_directory: Path | None,
    column_types: dict[str, type] | None = None,
) -> Iterator[tuple[list[str], Iterator[list[Cell]]]]:
    """Yield the header and the rows of one table for all inputs.

    The last input can still add a column, so the rows are spooled to a temporary file.

    Args:
        groups: The predictions of each input.
        output_directory: The directory to which `media` links are relative.
        column_types: A dict to fill with the type of each column, which an empty column has too.
    """
    has_sources, groups = peek_multiple(groups)
    leading_columns = dict.fromkeys(["source"] * has_sources + [*FIELDS])
    probability_columns: Record = {}
    trailing_columns: Record = dict.fromkeys(TRAILING_FIELDS)
    input_columns: Record = {}

    def flatten_record(row: Record, input_fields: Record) -> Record:
        probabilities, ablations = row.pop("probabilities") or {}, row.pop("without", {})
        row["modalities"] = "+".join(row["modalities"])
        for ablation, ablated in ablations.items():
            values = get_top_emotion(ablated), ablated.get(row["emotion"])
            row.update(zip(_name_ablation_columns(ablation), values, strict=True))
        trailing_columns.update(row)
        probabilities = {f"p_{emotion}": value for emotion, value in probabilities.items()}
        probability_columns.update(probabilities)
        input_columns.update(input_fields)
        return {**row, **probabilities, **input_fields}

    batch_count = 0
    with tempfile.TemporaryFile() as spool:
        for group in groups:
            records = _split_records(group, output_directory, has_sources)
            for batch in batched(records, _SPOOL_BATCH_ROWS, strict=False):
                pickle.dump([flatten_record(*record) for record in batch], spool)
                batch_count += 1
        spool.seek(0)
        header = list(leading_columns | probability_columns | trailing_columns | input_columns)
        if column_types is not None:
            column_types |= {n: str if n in input_columns else _get_column_type(n) for n in header}
        rows = chain.from_iterable(pickle.load(spool) for _ in range(batch_count))
        yield header, (list(map(row.get, header)) for row in rows)


def _get_column_type(name: str) -> type:
    if name.startswith(("p_", "confidence")):
        return float
    return _COLUMN_TYPES.get(name, str)


def _split_records(
    group: Group, output_directory: Path | None, has_sources: bool
) -> Iterator[tuple[Record, Record]]:
    """Yield each row as the result's fields and the fields carried over from the input."""
    pairs = iterate_in_row_order(group)
    optional_columns = {
        "source": has_sources,
        "split": any(prediction.conversation.split for prediction in group),
        "media": any(turn.utterance.media for _, turn in pairs),
    }
    turns = [turn for _, turn in pairs]
    names = _name_input_columns(turns, filter(optional_columns.get, optional_columns))
    if any(prediction.conversation.label_origin != "input" for prediction in group):
        # An earlier model's labels must not pass for a person's when the result is evaluated.
        for label in ("emotion", "sentiment"):
            if _LABEL_PREFIX + label in names:
                name = f"previous_{label}"
                while name in names:
                    name = f"previous_{name}"
                names[_LABEL_PREFIX + label] = name
    get_link: Callable[[Path], str] = cache(partial(format_link, output_directory=output_directory))
    for prediction, turn in pairs:
        conversation, clip = prediction.conversation, turn.utterance.media
        result_fields, input_fields = _build_result_fields(turn), _build_input_fields(turn, names)
        if has_sources:
            source = conversation.source and str(conversation.source)
            result_fields = {"source": source} | result_fields
        if conversation.split:
            input_fields["split"] = conversation.split
        if clip:
            input_fields["media"] = get_link(clip.path)
        yield result_fields, input_fields


def _build_result_fields(turn: Turn) -> Record:
    utterance = turn.utterance
    record = {
        "conversation": turn.conversation,
        "index": turn.index,
        "speaker": utterance.speaker,
        "start": _round_number(utterance.start),
        "end": _round_number(utterance.end),
        "text": utterance.text,
        "emotion": turn.emotion,
        "confidence": _round_number(turn.confidence),
        "sentiment": turn.sentiment,
        "shift": None if turn.shift is None else bool(turn.shift),
        "shift_probability": _round_number(turn.shift_probability),
        "modalities": list(turn.modalities),
        "probabilities": _round_values(turn.probabilities) or None,
        "valence": _round_number(turn.valence),
        "speaker_shift": None if turn.speaker_shift is None else bool(turn.speaker_shift),
    }
    if turn.turn is not None:
        record["turn"] = turn.turn
    if turn.model or turn.language:
        record |= {"language": turn.language, "model": turn.model}
    if turn.without:
        record["without"] = {name: _round_values(values) for name, values in turn.without.items()}
    return record


def _build_input_fields(turn: Turn, names: Mapping[str, str]) -> Record:
    cells = _get_input_cells(turn) if names else {}
    return {name: cells.get(column) for column, name in names.items()}


def _get_input_cells(turn: Turn) -> Mapping[str, str]:
    utterance = turn.utterance
    if not (utterance.emotion or utterance.sentiment):
        return utterance.extra
    labels = {"emotion": utterance.emotion, "sentiment": utterance.sentiment}
    return {**{_LABEL_PREFIX + k: label for k, label in labels.items() if label}, **utterance.extra}


def _name_input_columns(turns: Collection[Turn], added_columns: Iterable[str]) -> dict[str, str]:
    """Return the output name of each input column: prefixed with `input_` if it collides."""
    columns = dict.fromkeys(chain.from_iterable(map(_get_input_cells, turns)))
    if not columns:
        return {}
    emotions = set(chain.from_iterable(turn.probabilities for turn in turns))
    ablations = set(chain.from_iterable(turn.without for turn in turns))
    reserved = {
        *_RESERVED_NAMES,
        *added_columns,
        *(f"p_{emotion}" for emotion in emotions),
        *chain.from_iterable(map(_name_ablation_columns, ablations)),
        *["turn"] * any(turn.turn is not None for turn in turns),
        *["language", "model"] * any(turn.model or turn.language for turn in turns),
    }
    used, names = {column.lower() for column in columns}, {}
    for column in columns:
        name = column.removeprefix(_LABEL_PREFIX)
        if name.lower() in reserved:
            name = f"input_{name}"
            while name.lower() in used:
                name = f"input_{name}"
            used.add(name.lower())
        names[column] = name
    return names


def _name_ablation_columns(ablation: str) -> tuple[str, str]:
    return f"emotion_without_{ablation}", f"confidence_without_{ablation}"


def _round_number(value: float | None) -> float | None:
    return None if value is None else round(float(value), 6)


def _round_values(values: Mapping[str, float]) -> dict[str, float]:
    """Round probabilities to six decimals. Scaling is faster than `round(value, 6)`."""
    return {name: round(value * 1e6) / 1e6 for name, value in values.items()}
