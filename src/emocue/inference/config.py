"""The schema of a model's config.json."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_serializer

from emocue.core.conversation import MODALITIES, Features
from emocue.core.encoder_spec import EncoderSpec
from emocue.core.settings import Settings

FORMAT_VERSION = 2
"""Version 2 added `fusion`. Every earlier version is still read."""

Share = Annotated[float, Field(ge=0, le=1)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Modality(_Record):
    """One input of the network, as the user or its encoder supplies it."""

    width: int
    columns: tuple[str, ...] | None = None
    encoder: EncoderSpec | None = None
    """None where the model was trained on precomputed features of unknown origin."""


class Calibration(_Record):
    """Corrections to the network's logits, fitted on dev."""

    temperature: float = 1.0
    bias: dict[str, float] = {}
    shift_scale: float = 1.0
    shift_bias: float = 0.0


class ClassifierFusion(_Record):
    """How the log-odds of a voice or face classifier update the network's probabilities."""

    encoder: Literal["voice", "face"]
    weight: Annotated[float, Field(ge=0)] = 1.0
    """Multiplies the classifier's log-odds."""
    bias: dict[str, float] = {}
    """Nats that are then added for each emotion."""
    min_log_odds: float | None = None
    """The strongest evidence against an emotion, in nats. Angry words may be spoken calmly."""
    max_log_odds: float | None = None
    """The strongest evidence for an emotion, in nats."""
    smoothing: Share = 0.0
    """The share of each emotion's probability that is first spread evenly over all of them."""
    neutral_smoothing: Share = 0.0
    """The same for `neutral`, since neutral words say little about how they are spoken."""


class Fusion(_Record):
    """The classifiers of raw audio and video whose output is combined with the network's."""

    classifiers: dict[Annotated[str, Field(pattern="^(audio|visual)$")], ClassifierFusion] = {}
    prior: dict[str, Annotated[float, Field(gt=0)]] = {}
    """Each emotion's relative frequency in turns that the network cannot read. The default is 1."""


class ModelConfig(_Record):
    format_version: int = FORMAT_VERSION
    labels: dict[str, tuple[str, ...]]
    """Each emotion, with the sentiments that it may have."""
    languages: tuple[str, ...] = ()
    """Those of the training text. If none was identified, no language is refused."""
    modalities: dict[str, Modality]
    """The inputs of the network."""
    settings: Settings
    calibration: Calibration = Calibration()
    fusion: Fusion = Fusion()

    @field_serializer("format_version")
    def _serialize_version(self, _: int) -> int:
        """An older model that is saved again has the fields of the current format."""
        return FORMAT_VERSION

    @property
    def input_modalities(self) -> tuple[str, ...]:
        """The modalities that the network or a fused classifier reads."""
        return tuple(m for m in MODALITIES if m in self.modalities or m in self.fusion.classifiers)

    @property
    def text_encoder(self) -> EncoderSpec | None:
        text = self.modalities.get("text")
        return text.encoder if text else None

    @property
    def media_encoders(self) -> dict[str, EncoderSpec]:
        """The encoder of raw media for each modality. A classifier's replaces the network's."""
        network = {n: m.encoder for n, m in self.modalities.items() if m.encoder and n != "text"}
        fused = {n: EncoderSpec(name=c.encoder) for n, c in self.fusion.classifiers.items()}
        return network | fused

    @property
    def tuned(self) -> bool:
        return self.text_encoder is not None and self.settings.tune

    def is_classifier_input(self, modality: str, features: Features) -> bool:
        """Return whether `features` go to the classifier of `modality`, and not to the network."""
        classifier = self.fusion.classifiers.get(modality)
        return classifier is not None and features.encoder == classifier.encoder
