"""The records of an evaluation. Accuracy, precision, recall and F1 are in percent."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class ClassScore:
    precision: float
    recall: float
    f1: float
    support: int
    """The number of rows with this true label."""
    predicted: int
    """The number of rows with this predicted label."""


@dataclass(frozen=True, slots=True)
class Scores:
    """The metrics of one task. They are NaN when `count` is 0: the data had no such labels."""

    count: int
    accuracy: float
    weighted_f1: float
    macro_f1: float
    micro_f1_without_neutral: float
    interval: tuple[float, float] | None
    """The 95% bootstrap interval of `weighted_f1`; None for a single conversation."""
    classes: Mapping[str, ClassScore]
    """Every label that is true of a scored row or was predicted for one."""
    confusion: tuple[tuple[int, ...], ...]
    """[true, predicted], both in the order of `classes`."""


@dataclass(frozen=True, slots=True)
class Bin:
    """The rows whose probability lies between `low` and `high`."""

    low: float
    high: float
    count: int
    probability: float
    """The mean predicted probability, from 0 to 1."""
    frequency: float
    """The observed frequency, from 0 to 1."""


@dataclass(frozen=True, slots=True)
class Calibration:
    error: float
    """The expected calibration error, from 0 to 1."""
    bins: tuple[Bin, ...]
    """The bins that hold any rows."""


@dataclass(frozen=True, slots=True)
class Mistake:
    conversation: str
    index: int
    speaker: str | None
    text: str
    previous: str | None
    """The text of the previous turn."""
    truth: str
    predicted: str
    confidence: float


@dataclass(frozen=True, slots=True)
class Evaluation:
    conversations: int
    """The number of conversations with at least one labelled row."""
    emotion: Scores
    sentiment: Scores
    shift_f1: float | None
    """The F1 of "the sentiment shifts here"; None when no shift is labelled or predicted."""
    calibration: Calibration | None
    shift_calibration: Calibration | None
    mistakes: tuple[Mistake, ...]
    """The most confident first."""
    notes: tuple[str, ...]
    model: str | None = None
    data: str | None = None
    """The name of the scored data, with its split."""

    def to_dict(self) -> dict[str, Any]:
        """Return the evaluation as strict JSON values. A task with no labels is None."""
        plain: dict[str, Any] = _convert_tuples(asdict(self))
        return plain | {task: None for task in ("emotion", "sentiment") if not plain[task]["count"]}


def _convert_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _convert_tuples(item) for key, item in value.items()}
    return [_convert_tuples(item) for item in value] if isinstance(value, tuple) else value
