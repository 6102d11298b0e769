"""The labels of a saved row, made consistent with a user's correction of its emotion."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from emocue.analysis.saved_results import Record
from emocue.analysis.statistics import classify_valence
from emocue.core.labels import SENTIMENTS, USUAL_SENTIMENTS, get_canonical_emotion
from emocue.readers.tables import spellings

CONFIDENCE_TOLERANCE = 0.0051
"""A spreadsheet may save `confidence` rounded to whole percent."""
_SIGNS = dict(zip(SENTIMENTS, (-1.0, 0.0, 1.0), strict=True))
_PROBABILITY_PREFIXES = ("p_", "probabilities.")


class RowLabels(NamedTuple):
    emotion: str | None = None
    sentiment: str | None = None
    valence: float | None = None
    is_corrected: bool = False


def resolve_labels(record: Record) -> RowLabels:
    """Return the labels of `record`.

    A row is corrected if `confidence` is not the probability of its `emotion`. Its sentiment and
    valence are then replaced where they contradict the emotion.

    Raises:
        ValueError: If a cell is invalid. The message names the column.
    """
    emotion, sentiment = record.get("emotion"), record.get("sentiment")
    confidence, valence = record.get("confidence"), parse_number(record, "valence")
    nested = record.get("probabilities")
    probability = nested.get(emotion) if type(nested) is dict else record.get(f"p_{emotion}")
    if confidence and confidence == probability and sentiment in _SIGNS and valence is not None:
        return RowLabels(emotion, sentiment, valence)

    probabilities = get_probabilities(record)
    emotion = _normalize_emotion(str(emotion or "").strip(), probabilities)
    if not emotion:
        return RowLabels()
    [sentiment] = spellings.parse_sentiments([str(sentiment or "").strip()])
    if sentiment and sentiment not in SENTIMENTS:
        raise ValueError(f"the sentiment {sentiment!r} is not one of {', '.join(SENTIMENTS)}")
    allowed = USUAL_SENTIMENTS.get(emotion, SENTIMENTS)
    if not probabilities:
        is_corrected = sentiment is not None and sentiment not in allowed
    elif "confidence" in record:
        difference = probabilities.get(emotion, -1) - (parse_number(record, "confidence") or 2)
        is_corrected = abs(difference) > CONFIDENCE_TOLERANCE
    else:
        is_corrected = probabilities.get(emotion, -1) < max(probabilities.values())

    if valence is None:
        valence = _estimate_valence(probabilities, sentiment) if probabilities else None
    if not sentiment or (is_corrected and sentiment not in allowed):
        sentiment = min(allowed, key=lambda name: abs(_SIGNS[name] - (valence or 0)))
    if valence is None or (is_corrected and classify_valence(valence) != sentiment):
        valence = _SIGNS[sentiment]
    return RowLabels(emotion, sentiment, valence, is_corrected)


def get_probabilities(record: Record) -> dict[str, float]:
    """Return the probability of each emotion in `record`, whether it is nested or flat."""
    if isinstance(nested := record.get("probabilities"), dict):
        return {name: parse_number(nested, name) or 0.0 for name in nested}
    return {
        emotion: value
        for emotion, column in find_probability_columns(record).items()
        if (value := parse_number(record, column)) is not None
    }


def find_probability_columns(record: Record) -> dict[str, str]:
    """Return each emotion's column in a flat `record`.

    They are the first run of `p_` columns; a later one, such as `p_id`, is the user's.
    """
    columns: dict[str, str] = {}
    for column in () if "probabilities" in record else record:
        if prefix := next((p for p in _PROBABILITY_PREFIXES if column.startswith(p)), None):
            columns[column.removeprefix(prefix)] = column
        elif columns:
            break
    return columns


def parse_number(record: Record, column: str) -> float | None:
    """Return the finite number in `column` of `record`, or None for an empty cell.

    A spreadsheet may have saved it with a decimal comma or as a percentage.
    """
    cell: Any = record.get(column)
    if cell is None or cell == "":
        return None
    try:
        value = float(cell)
    except ValueError, TypeError, OverflowError:
        text = str(cell).strip().replace(",", ".")
        try:
            value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            value = math.inf if text else math.nan
    if math.isinf(value):
        raise ValueError(f"{str(cell)[:40]!r} in the column {column!r} is not a number")
    return None if math.isnan(value) else value


def _normalize_emotion(cell: str, probabilities: Mapping[str, float]) -> str | None:
    """Return the model's spelling of the label in `cell`, if it has one."""
    [label] = [cell] if cell in probabilities else spellings.parse_emotions([cell])
    if not label or label in probabilities:
        return label
    canonical = get_canonical_emotion(label)
    return next(
        (e for e in probabilities if get_canonical_emotion(e) == canonical),
        canonical if probabilities else label,
    )


def _estimate_valence(probabilities: Mapping[str, float], sentiment: str | None) -> float:
    """For a table without the `valence` column. An ambiguous emotion takes the row's sentiment."""
    valence = 0.0
    for emotion, probability in probabilities.items():
        allowed = USUAL_SENTIMENTS.get(emotion, ())
        valence += probability * _SIGNS[allowed[0] if len(allowed) == 1 else sentiment or "neutral"]
    return valence
