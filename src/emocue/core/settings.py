"""Every setting of a model and of the run that trains it."""

import difflib
import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from emocue.core.conversation import MODALITIES
from emocue.core.errors import SettingsError

Count = Annotated[int, Field(ge=0)]
Size = Annotated[int, Field(ge=1)]
Weight = Annotated[float, Field(ge=0)]
Rate = Annotated[float, Field(gt=0)]
Seed = Annotated[int, Field(ge=0, lt=1 << 64)]
Share = Annotated[float, Field(ge=0, lt=1)]
ModalityName = Literal["text", "audio", "visual"]

_STRUCTURAL = "structural"
_T = TypeVar("_T")
Structural = Annotated[_T, _STRUCTURAL]
"""Marks a setting that the weights depend on, which a run with `start` therefore cannot change."""


class _SettingsGroup(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class GraphSmileSettings(_SettingsGroup):
    past: Structural[Count] = 3
    future: Structural[Count] = 3
    folded: Structural[bool] = True
    residual: Structural[bool] = True
    residual_fc: Structural[bool] = True
    propagation_bias: Structural[bool] = False


class RecurrentSettings(_SettingsGroup):
    """Shared by the networks that have a BiLSTM."""

    window: Structural[Annotated[int, Field(ge=4)]] = 128
    lstm_layers: Structural[Size] = 2


class AngularGraphSettings(_SettingsGroup):
    """Shared by MMGCN, TS-GCL and MM-DFN."""

    omega: Structural[Weight] = 1.0
    kappa: Structural[Share] = 0.1


class TSGCLSettings(_SettingsGroup):
    zeta: Weight = 1.0
    contrastive: bool = True
    two_stage: Structural[bool] = True


class MMDFNSettings(_SettingsGroup):
    speaker_weights: Structural[dict[ModalityName, Weight]] = {}


class M3NetSettings(_SettingsGroup):
    frequency_depth: Structural[Count] = 3


class DialogueCRNSettings(_SettingsGroup):
    situation_steps: Structural[Count] = 2
    speaker_steps: Structural[Count] = 2


class SACLSettings(_SettingsGroup):
    contrastive_weight: Weight = 0.1
    contrastive_temperature: Rate = 0.1
    adversarial_contrastive_weight: Weight = 0.05
    perturbation_norm: Weight = 5.0


class Settings(
    SACLSettings,
    DialogueCRNSettings,
    M3NetSettings,
    MMDFNSettings,
    TSGCLSettings,
    AngularGraphSettings,
    RecurrentSettings,
    GraphSmileSettings,
):
    """All settings, in one namespace. Without a preset, the defaults are adjusted to the data."""

    # Data
    task: Literal["emotion", "sentiment"] = "emotion"
    modalities: Structural[tuple[ModalityName, ...]] = ("text", "audio", "visual")
    sentiments: dict[str, Literal["negative", "neutral", "positive"]] = {}
    languages: tuple[str, ...] = ()
    dev_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.1
    extra_data: dict[str, Size] = {}
    restyle: Share = 0.0
    excerpt_share: Share = 0.0

    # Encoders
    encoder: Structural[str] = "FacebookAI/roberta-base"
    encoder_revision: Structural[str | None] = None
    tune: Structural[bool] = True
    encoder_context: Structural[bool] = True
    window_tokens: Structural[Annotated[int, Field(ge=32)]] = 384
    lora_rank: Structural[Size] = 16
    lora_layers: Structural[Size | None] = None
    encoder_dropout: Share = 0.0
    audio_encoder: Structural[str | None] = None
    visual_encoder: Structural[str | None] = None

    # Network
    network: Structural[str] = "graphsmile"
    hidden: Structural[Size] = 256
    depth: Structural[Count] = 3
    dropout: Share = 0.2
    skip: Structural[bool] = True
    text_batch_norm: Structural[bool] = False
    modality_dropout: Share = 0.0
    options: Structural[dict[str, bool | int | float | str]] = {}

    # Loss
    emotion_weight: Weight = 1.0
    sentiment_weight: Weight = 0.5
    shift_weight: Weight = 0.2
    shift_features: Structural[Literal["difference", "concatenation"]] = "difference"
    segment: Count = 4
    label_smoothing: Share = 0.0
    focal_gamma: Weight = 0.0
    teachers: tuple[str, ...] = ()
    teacher_data: dict[str, Size] = {}
    teacher_weight: Annotated[float, Field(ge=0, le=1)] = 0.7

    # Training
    start: tuple[str, ...] = ()
    keep_labels: bool | None = None
    adaptation_factor: Annotated[float, Field(ge=0, le=1)] | None = None
    seed: Seed = 0
    initial_seed: Seed | None = None
    epochs: Count = 30
    patience: Size | None = None
    keep_epoch: Literal["best", "last"] = "best"
    batch_size: Size = 16
    learning_rate: Rate = 5e-4
    encoder_learning_rate: Rate = 5e-4
    weight_decay: Weight = 1e-3
    amsgrad: bool = False
    schedule: Literal["constant", "linear"] = "constant"
    clip_norm: Rate | None = None
    averaging: Share = 0.0
    favour_rare: bool = False
    precision: Literal["auto", "fp32", "bf16"] = "auto"

    def get_structural_values(self) -> dict[str, Any]:
        """Return the settings that are marked `Structural`."""
        fields = type(self).model_fields
        return {
            name: getattr(self, name) for name in fields if _STRUCTURAL in fields[name].metadata
        }

    @property
    def weights_seed(self) -> int:
        return self.seed if self.initial_seed is None else self.initial_seed

    @field_validator("modalities", "languages", "teachers", mode="before")
    @classmethod
    def _split_names(cls, value: object) -> object:
        if isinstance(value, str):
            return [name.strip() for name in value.split(",") if name.strip()]
        return value

    @field_validator("start", mode="before")
    @classmethod
    def _coerce_start_list(cls, value: object) -> object:
        names = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return [os.fspath(name) if isinstance(name, os.PathLike) else name for name in names]

    @field_validator("languages")
    @classmethod
    def _validate_language_codes(cls, languages: tuple[str, ...]) -> tuple[str, ...]:
        """Language detection returns ISO 639-1 codes, so no other spelling would match."""
        if not all(len(code) == 2 and code.isalpha() for code in languages):
            raise ValueError("give two-letter ISO 639-1 codes, as in en,de")
        return tuple(code.lower() for code in languages)

    @field_validator("modalities")
    @classmethod
    def _sort_modalities(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not names:
            raise ValueError(f"give at least one of {', '.join(MODALITIES)}")
        return tuple(name for name in MODALITIES if name in names)

    @field_validator("sentiments")
    @classmethod
    def _lowercase_emotions(cls, sentiments: dict[str, str]) -> dict[str, str]:
        return {emotion.lower(): sentiment for emotion, sentiment in sentiments.items()}


def validate_settings(values: Mapping[str, Any]) -> Settings:
    """Build settings from `values`, or raise `SettingsError` for the first invalid one."""
    try:
        return Settings(**values)
    except ValidationError as error:
        detail = error.errors()[0]
    key = ".".join(part for part in detail["loc"] if isinstance(part, str))
    if detail["type"] != "extra_forbidden":
        cause = detail["msg"].removeprefix("Value error, ")
        raise SettingsError(f"Setting {key}={detail['input']!r}: {cause}.")
    matches = difflib.get_close_matches(key, Settings.model_fields, n=1)
    remedy = (
        f"Did you mean '{matches[0]}'?"
        if matches
        else f"The settings are {', '.join(Settings.model_fields)}."
    )
    raise SettingsError(f"Unknown setting '{key}'. {remedy}")
