"""Encoders that run a speech or image model from the hub in PyTorch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from emocue.core.encoder_spec import EncoderSpec
from emocue.core.errors import ModelError, SettingsError, require_extra
from emocue.encoders.base import Encoder, Row
from emocue.infra import hub
from emocue.speech.samples import SAMPLE_RATE, Samples
from emocue.vision.face_tracking import find_speaking_face
from emocue.vision.images import FramePair, crop_box

DEFAULT_MODELS = {"audio": "openai/whisper-small", "visual": "facebook/dinov2-small"}
TARGET_RMS = 0.05
"""Every chunk is scaled to this level, so that the gain has no effect."""
MAX_LAYER_COUNT = 5
FACES_PER_CHUNK = 4
CROP_PIXELS = 224
CROP_SCALE = 1.3
"""The side of a crop, relative to the detector's box."""


class HubSpeechEncoder(Encoder):
    """The means over time of a speech model's middle layers."""

    modality, input_type = "audio", "samples"

    def encode(self, chunk: Samples) -> tuple[int, Row]:
        require_extra("train", "torch", "transformers")
        from emocue.torch_backend.media_encoders import embed_audio

        layers = [int(layer) for layer in str(self.spec.options["layers"]).split(",")]
        normalized = (chunk - chunk.mean()) * (TARGET_RMS / chunk.std())
        return len(chunk), embed_audio(self.spec, layers, normalized, SAMPLE_RATE)


class HubImageEncoder(Encoder):
    """The mean of an image model's last layer over crops of the speaking face."""

    modality, input_type, version = "visual", "frames", 2

    def encode(self, chunk: Sequence[FramePair]) -> tuple[int, Row] | None:
        if not (faces := find_speaking_face(chunk, FACES_PER_CHUNK)):
            return None
        require_extra("train", "torch", "transformers")
        from emocue.torch_backend.media_encoders import embed_images

        crops = [crop_box(image, box, CROP_PIXELS, CROP_SCALE) for image, box in faces]
        return len(crops), embed_images(self.spec, crops)


def resolve_hub_model(modality: str, name: str) -> EncoderSpec:
    """Locate a model, and pin its revision and layers.

    Args:
        modality: "audio" or "visual".
        name: A hub id or a directory.

    Raises:
        SettingsError: If its configuration files describe a model of another modality.
    """
    directory = hub.locate_model(name)
    preprocessor = _read_config(directory / "preprocessor_config.json")
    config = _read_config(directory / "config.json")
    depth = config.get("encoder_layers") or config.get("num_hidden_layers")
    if modality == "audio":
        is_supported = preprocessor.get("sampling_rate") == SAMPLE_RATE and depth
    else:
        is_supported = "image_mean" in preprocessor
    if not is_supported:
        kind = "a model of 16 kHz speech" if modality == "audio" else "an image model"
        raise SettingsError(
            f"Setting {modality}_encoder={name!r}: according to its config.json and "
            f"preprocessor_config.json, this is not {kind}. Try {DEFAULT_MODELS[modality]}."
        )
    return EncoderSpec(
        name=str(directory) if Path(name).expanduser().is_dir() else name,
        revision=hub.get_revision(directory),
        options={"layers": _select_middle_layers(depth or 0)} if modality == "audio" else {},
    )


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"{path}: it is damaged. Save or download the model again.") from error


def _select_middle_layers(depth: int) -> str:
    """The upper layers of a speech recognizer encode the words and discard the prosody."""
    layers = np.linspace(max(depth // 3, 1), max(2 * depth // 3, 1), MAX_LAYER_COUNT)
    return ",".join(map(str, np.unique(layers.round().astype(int))))
