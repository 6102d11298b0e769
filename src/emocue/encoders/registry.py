"""Encoders by name."""

from collections.abc import Sequence
from pathlib import Path

from emocue.core.encoder_spec import EncoderSpec
from emocue.core.errors import SettingsError
from emocue.encoders.action_units import ActionUnitEncoder
from emocue.encoders.base import Encoder
from emocue.encoders.classifiers import FaceEncoder, SpeechEmotionEncoder
from emocue.encoders.hub_models import (
    DEFAULT_MODELS,
    HubImageEncoder,
    HubSpeechEncoder,
    resolve_hub_model,
)
from emocue.encoders.prosody import ProsodyEncoder

ENCODERS: dict[str, type[Encoder]] = {
    "voice": SpeechEmotionEncoder,
    "face": FaceEncoder,
    "prosody": ProsodyEncoder,
    "openface": ActionUnitEncoder,
}
"""The built-in encoders. Any other name is a hub id or a directory."""


def create_encoder(
    modality: str, spec: EncoderSpec, export_directory: Path | None = None
) -> Encoder:
    """Return the encoder that `spec` describes for `modality`. See `Encoder.__init__`."""
    hub_encoder = HubSpeechEncoder if modality == "audio" else HubImageEncoder
    return ENCODERS.get(spec.name, hub_encoder)(spec, export_directory)


def resolve_encoder(modality: str, name: str | None) -> EncoderSpec:
    """Pin an encoder.

    Args:
        modality: "audio" or "visual".
        name: A key of `ENCODERS`, a hub id or a directory. None is the default for training.
    """
    name = name or DEFAULT_MODELS[modality]
    if name not in ENCODERS:
        return resolve_hub_model(modality, name)
    if (actual := ENCODERS[name].modality) != modality:
        raise SettingsError(f"'{name}' is an encoder for {actual}. Set {actual}_encoder to it.")
    return EncoderSpec(name=name)


def match_encoder_by_columns(modality: str, columns: Sequence[str] | None) -> EncoderSpec | None:
    """Return the built-in encoder of `modality` that gives exactly these `columns`, if any."""
    for name, encoder in ENCODERS.items():
        if encoder.modality == modality and tuple(columns or ()) == encoder.columns:
            return EncoderSpec(name=name)
    return None
