"""Reading emocue's own result tables as input, and deciding which column holds the labels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from emocue.core.conversation import LabelOrigin
from emocue.core.labels import SENTIMENTS, USUAL_SENTIMENTS, get_canonical_emotion
from emocue.readers.numbers import parse_optional_number
from emocue.readers.tables import columns, spellings
from emocue.readers.tables.grid import Table

_COMPUTED = ("index", "confidence", "shift", "shift_probability", "modalities", "probabilities")
_EXPLANATION_PREFIXES = ("emotion_without_", "confidence_without_", "without.")
_PROBABILITY_PREFIXES = ("p_", "probabilities.")
_ESCAPED_FORMULA = re.compile(r"'+[=+\-@\t\r]")
_ROUNDING_TOLERANCE = 1e-3


def is_result_header(header: Sequence[str]) -> bool:
    """Return whether `header` is that of a result table, even if some columns were deleted since.

    Names such as `index` and `confidence` are common, so one column must be specific to a result.
    """
    names = set(header)
    if not {"text", "emotion"} <= names:
        return False
    probability_count = sum(emotion in USUAL_SENTIMENTS for emotion in _list_probabilities(header))
    is_specific = (
        probability_count > 1
        or not names.isdisjoint(("shift_probability", "speaker_shift"))
        or {"modalities", "confidence"} <= names
    )
    computed_count = len(names.intersection(_COMPUTED)) + bool(probability_count)
    return "input_emotion" in names or (is_specific and computed_count >= 2)


def convert_to_input(table: Table, selected: Mapping[str, str]) -> tuple[Table, LabelOrigin]:
    """Return a result table without its computed columns, and the origin of its labels.

    Where the input had labels, `emotion` and `sentiment` become those, with the user's corrections.

    Args:
        table: A result table.
        selected: The caller's column for each of some fields. An `emotion` column that is
            selected is trusted as it is.
    """
    probabilities = _find_probability_columns(table)
    cells = {
        name: table.get_column(table.header.index(name))
        for name in ("emotion", "sentiment", "input_emotion", "input_sentiment")
        if name in table.header
    }
    blank = [""] * len(table.rows)
    emotions = spellings.parse_emotions(cells["emotion"])
    is_corrected = [
        _is_corrected(emotion, row, probabilities)
        for emotion, row in zip(emotions, table.rows, strict=True)
    ]
    human = spellings.parse_emotions(cells.get("input_emotion", blank))
    has_conflict = any(
        corrected and label and get_canonical_emotion(label) != get_canonical_emotion(saved or "")
        for corrected, saved, label in zip(is_corrected, emotions, human, strict=True)
    )
    has_input_labels = any(human) or any(cells.get("input_sentiment", ()))
    dropped = {*_COMPUTED, *(table.header[index] for index in probabilities.values())}
    if "speaker_shift" in table.header:
        dropped |= {"speaker_shift", "valence"}
    if {"language", "model"} <= set(table.header):
        dropped |= {"language", "model"}

    origin: LabelOrigin = "input"
    replaced: dict[str, list[str]] = {}
    column = columns.normalize_name(selected.get("emotion", ""))
    if column not in ("", "emotion"):
        replaced["sentiment"] = cells.get("input_sentiment", blank)
        dropped |= {"emotion", "input_sentiment"}
    elif has_input_labels and not column and not has_conflict:
        pairs = zip(is_corrected, emotions, human, strict=True)
        replaced["emotion"] = [(saved if edited else label) or "" for edited, saved, label in pairs]
        replaced["sentiment"] = cells.get("input_sentiment", blank)
        dropped |= {"input_emotion", "input_sentiment"}
    else:
        if not column:
            origin = (
                "conflicting" if has_conflict else "corrected" if any(is_corrected) else "model"
            )
        # Without the probabilities, any row may have been edited.
        is_edited = is_corrected if probabilities else [True] * len(emotions)
        sentiments = cells.get("sentiment", blank)
        replaced["sentiment"] = _clear_contradictions(sentiments, emotions, is_edited)

    dropped -= set(selected.values())
    kept = {
        name: replaced.get(name) or [row[index] for row in table.rows]
        for index, name in enumerate(table.header)
        if name not in dropped and not name.startswith(_EXPLANATION_PREFIXES)
    }
    kept.setdefault("sentiment", replaced["sentiment"])
    unescape = unescape_formula if table.is_csv else str
    rows = [list(map(unescape, row)) for row in zip(*kept.values(), strict=True)]
    return replace(table, header=list(map(unescape, kept)), rows=rows), origin


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that stops a spreadsheet from evaluating a CSV `cell`."""
    return cell[1:] if _ESCAPED_FORMULA.match(cell) else cell


def _parse_probability(cell: str) -> float | None:
    value = parse_optional_number(cell.rstrip("% "))
    return value and value / 100 if cell.endswith("%") else value


def _list_probabilities(header: Sequence[str]) -> dict[str, int]:
    return {
        name.removeprefix(prefix): index
        for index, name in enumerate(header)
        for prefix in _PROBABILITY_PREFIXES
        if name.startswith(prefix) and not columns.is_id_column(name)
    }


def _find_probability_columns(table: Table) -> dict[str, int]:
    """Return the column index of each emotion's probability. A user's `p_value` is not one."""
    candidates = _list_probabilities(table.header)
    first = next(iter(candidates.values()), 0)
    row = next((row for row in table.rows if row[first].strip()), None) if candidates else None
    indexes, total = {}, 0.0
    for emotion, index in candidates.items():
        value = _parse_probability(row[index].strip()) if row else None
        fits = value is not None and value >= 0 and total + value <= 1 + _ROUNDING_TOLERANCE
        if fits or emotion in USUAL_SENTIMENTS:
            indexes[emotion] = index
            total += value or 0
    return indexes


def _is_corrected(emotion: str | None, row: list[str], probabilities: Mapping[str, int]) -> bool:
    """Return whether a row's emotion differs from the model's most probable one."""
    if not emotion or not probabilities:
        return False
    values = {
        name: _parse_probability(row[index].strip()) or 0 for name, index in probabilities.items()
    }
    return values.get(emotion, -1) < max(values.values())


def _clear_contradictions(
    cells: Sequence[str], emotions: Sequence[str | None], is_edited: Sequence[bool]
) -> list[str]:
    """Return the model's sentiments without those that contradict an edited emotion."""
    rows = zip(cells, spellings.parse_sentiments(cells), emotions, is_edited, strict=True)
    return [
        cell if not edited or sentiment in USUAL_SENTIMENTS.get(emotion or "", SENTIMENTS) else ""
        for cell, sentiment, emotion, edited in rows
    ]
