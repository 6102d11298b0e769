"""The records that a model takes: utterances, conversations and corpora."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MODALITIES = ("text", "audio", "visual")
SPLITS = ("train", "dev", "test")

type LabelOrigin = Literal["input", "model", "corrected", "conflicting"]


@dataclass(frozen=True, slots=True)
class Clip:
    """The time span of one utterance in a recording. Without times it is the whole file."""

    path: Path
    start: float | None = None
    end: float | None = None
    channel: int | None = None
    """The speaker's own channel, from 0, where a call has one for each side."""


@dataclass(frozen=True, slots=True)
class Utterance:
    """One turn. Times are seconds; `emotion` and `sentiment` are the data's own labels."""

    text: str = ""
    speaker: str | None = None
    start: float | None = None
    end: float | None = None
    emotion: str | None = None
    sentiment: str | None = None
    media: Clip | None = None
    row: int | None = None
    """The zero-based index among its file's utterances, whose conversations may be interleaved."""
    extra: Mapping[str, str] = field(default_factory=dict)
    """The user's other columns, which are carried through to the result."""


@dataclass(frozen=True, slots=True, eq=False)
class Features:
    """One modality of one conversation."""

    values: NDArray[np.float32]
    """[utterances, width]. NaN marks a cell to impute."""
    present: NDArray[np.bool_]
    """[utterances]. False where the utterance lacks the modality."""
    columns: tuple[str, ...] | None = None
    encoder: str | None = None
    """The text encoder that computed the rows, if they were precomputed for training."""


@dataclass(frozen=True, slots=True)
class Conversation:
    """Utterances in the order spoken. An id is unique within its source and split."""

    id: str
    utterances: tuple[Utterance, ...]
    split: str | None = None
    source: Path | None = None
    features: Mapping[str, Features] = field(default_factory=dict)
    language: str | None = None
    """The ISO 639-1 code, if it is already known, as from speech recognition."""
    label_origin: LabelOrigin = "input"
    """Where the labels came from. Unless it is "input", they are a saved result's: all a model's,
    partly corrected, or corrected in ways that contradict the labels of that result's input."""

    def __len__(self) -> int:
        return len(self.utterances)

    def slice_rows(self, span: slice) -> Conversation:
        """Return the utterances in `span`, with their features."""
        features = {
            name: replace(rows, values=rows.values[span], present=rows.present[span])
            for name, rows in self.features.items()
        }
        return replace(self, utterances=self.utterances[span], features=features)


@dataclass(frozen=True, slots=True)
class Corpus:
    """Labelled conversations. Those that name no split count as training data."""

    name: str
    conversations: tuple[Conversation, ...]
    sentiments: Mapping[str, str] = field(default_factory=dict)
    """The corpus's own map from emotion to sentiment, where it has one."""

    @property
    def display_name(self) -> str:
        """The name for messages: the path of its file, if it has only one."""
        sources = {conversation.source for conversation in self.conversations}
        return str((len(sources) == 1 and sources.pop()) or self.name)

    def split(self, name: str) -> tuple[Conversation, ...]:
        return tuple(c for c in self.conversations if (c.split or "train") == name)

    @property
    def train(self) -> tuple[Conversation, ...]:
        return self.split("train")

    @property
    def dev(self) -> tuple[Conversation, ...]:
        return self.split("dev")

    @property
    def test(self) -> tuple[Conversation, ...]:
        return self.split("test")
