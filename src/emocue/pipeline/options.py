"""The options of a prediction, which Python, the CLI, the server and batch runs share."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self, TypedDict

from emocue.core import arguments
from emocue.core.errors import SettingsError


class PredictKeywords(TypedDict, total=False):
    """The fields of `PredictOptions` as keyword arguments, where None selects the default."""

    media: str | Path | None
    features: Mapping[str, str | Path] | None
    modalities: str | Collection[str] | None
    columns: Mapping[str, str] | None
    speakers: int | None
    rttm: str | Path | None
    speaker_model: str | Path | None
    whisper: str | None
    explain: bool
    sentences: bool
    store: str | Path | None


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    """How an input is read and labelled. Invalid values raise SettingsError on construction.

    Attributes:
        media: The recording of a timed transcript.
        features: A file of precomputed features for each of some modalities.
        modalities: The modalities to use; by default, all that the model has.
        columns: A table's column for each of some fields, as in {"text": "Body"}.
        speakers: The number of speakers in a recording, if it is known.
        rttm: An RTTM file with the speaker turns of a recording.
        speaker_model: An ONNX speaker embedding model to use instead of the bundled one.
        whisper: The Whisper model that transcribes a recording.
        explain: Also label each turn without each modality and without its context.
        sentences: Return a row for each sentence instead of each turn.
        store: A feature store, which caches the features that are extracted from media.
    """

    media: str | Path | None = None
    features: Mapping[str, str | Path] = field(default_factory=dict)
    modalities: str | Collection[str] | None = None
    columns: Mapping[str, str] | None = None
    speakers: int | None = None
    rttm: str | Path | None = None
    speaker_model: str | Path | None = None
    whisper: str | None = None
    explain: bool = False
    sentences: bool = False
    store: str | Path | None = None

    def __post_init__(self) -> None:
        arguments.PATH.check_optional(media=self.media, rttm=self.rttm, store=self.store)
        arguments.FILES.check(features=self.features)
        arguments.MODALITIES.check_optional(modalities=self.modalities)
        arguments.COLUMNS.check_optional(columns=self.columns)
        arguments.COUNT.check_optional(speakers=self.speakers)
        arguments.NAME.check_optional(whisper=self.whisper, speaker_model=self.speaker_model)

    @classmethod
    def from_keywords(cls, keywords: PredictKeywords) -> Self:
        """Build the options from a function's `**keywords`, and name an unknown one in an error."""
        names = [option.name for option in fields(cls)]
        if unknown := keywords.keys() - names:
            raise SettingsError(
                f"There is no option `{min(unknown)}`. The options are {', '.join(names)}."
            )
        return cls(**{name: value for name, value in keywords.items() if value is not None})  # type: ignore[arg-type]


@dataclass(frozen=True, kw_only=True)
class AudioOptions:
    """The format of a live session's audio, and how it is transcribed.

    Attributes:
        sample_rate: The samples per second of each channel.
        channels: 1, or 2 for a speaker on each channel.
        speakers: The largest number of speakers to distinguish; by default, it is estimated.
        speaker_model: An ONNX speaker embedding model to use instead of the bundled one.
        whisper: The Whisper model that transcribes.
    """

    sample_rate: int = 16_000
    channels: int = 1
    speakers: int | None = None
    speaker_model: str | Path | None = None
    whisper: str | None = None

    def __post_init__(self) -> None:
        arguments.COUNT.check(sample_rate=self.sample_rate, channels=self.channels)
        arguments.COUNT.check_optional(speakers=self.speakers)
        arguments.NAME.check_optional(whisper=self.whisper, speaker_model=self.speaker_model)
