"""The records that a model returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from emocue.core.conversation import Conversation, Utterance


@dataclass(frozen=True, slots=True)
class Turn:
    """One result row. The labels are None when the utterance has no words, voice or face."""

    conversation: str
    index: int
    """The zero-based index in the conversation."""
    utterance: Utterance
    emotion: str | None = None
    confidence: float | None = None
    sentiment: str | None = None
    shift: bool | None = None
    """Whether the sentiment differs from that of the last labelled turn; None on the first."""
    shift_probability: float | None = None
    modalities: tuple[str, ...] = ()
    probabilities: Mapping[str, float] = field(default_factory=dict)
    valence: float | None = None
    """P(positive) - P(negative), from -1 to 1."""
    without: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """The probabilities of each ablation (a modality, or "context"), where they were computed."""
    speaker_shift: bool | None = None
    """Whether the sentiment differs from that of the same speaker's last labelled turn.

    None on a speaker's first turn, and on a turn without a speaker.
    """
    language: str | None = None
    """The conversation's ISO 639-1 code, if the model was selected by language and it is known."""
    model: str | None = None
    """The model's name, if it was selected by language."""
    turn: int | None = None
    """With `sentences`, the index of the input turn that contains this sentence."""

    @property
    def speaker(self) -> str | None:
        return self.utterance.speaker

    @property
    def text(self) -> str:
        return self.utterance.text

    @property
    def start(self) -> float | None:
        return self.utterance.start

    @property
    def end(self) -> float | None:
        return self.utterance.end


class SpeakerShiftTracker:
    """Computes `Turn.speaker_shift` for the turns of one conversation, in order."""

    def __init__(self) -> None:
        self._sentiments: dict[str, str] = {}

    def update_shift(self, turn: Turn) -> bool | None:
        """Record a turn, and return whether its speaker's sentiment changed, if that is known."""
        if not (turn.speaker and turn.sentiment):
            return None
        previous = self._sentiments.get(turn.speaker)
        self._sentiments[turn.speaker] = turn.sentiment
        return None if previous is None else previous != turn.sentiment


@dataclass(frozen=True, slots=True)
class Prediction:
    """A conversation with one turn for each of its utterances."""

    conversation: Conversation
    turns: tuple[Turn, ...]
    emotions: tuple[str, ...]
    """Every emotion that the model knows, in the order of `Turn.probabilities`."""


@dataclass(frozen=True, slots=True)
class Notice:
    """A message about a run, which a saved report lists with the results."""

    kind: Literal["error", "skipped", "warning"]
    """An error is an input that was not labelled; a skipped file was not taken as an input."""
    message: str
