"""A model's ONNX graphs without their weights, stored as outline.zip in its directory."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from emocue.inference.checkpoint import Checkpoint
from emocue.inference.graph_files import EncoderManifest
from emocue.infra import hub
from emocue.infra.fingerprints import hash_chunks, hash_file

type Precision = Literal["int8", "fp32"]

SMOOTHING, TOKENIZER_PATCH = "smoothing.safetensors", "tokenizer-patch.json"
_INDEX = "index.json"
_INPUT_SETTINGS = {
    "audio_encoder", "encoder", "encoder_revision", "lora_layers", "lora_rank", "modalities",
    "visual_encoder",
}  # fmt: skip
"""Structural settings that affect the graphs only through the inputs and the merged weights."""


class TensorSlot(BaseModel, frozen=True):
    """Where a graph expects a tensor in its external data file."""

    offset: int
    dtype: str
    shape: tuple[int, ...]


class OutlineIndex(BaseModel, frozen=True):
    format_version: Literal[1] = 1
    structure: dict[str, Any]
    """From `describe_structure`."""
    weights_digest: str
    """Of the weights with which the graphs were calibrated and checked."""
    is_reusable: bool
    """Whether every trained weight is external, so that other weights can be filled in."""
    reach: int
    slots: dict[str, dict[str, TensorSlot]]
    """For each graph file, its tensors by name."""
    encoder: EncoderManifest | None = None
    pretrained_keys: dict[str, str] = {}
    """Each encoder parameter's key in the pretrained model's safetensors files."""
    groups: dict[str, str] = {}
    """For the weight of each linear layer, the group whose smoothing it uses in int8."""


@dataclass(frozen=True)
class Outline:
    index: OutlineIndex
    files: Mapping[str, bytes]

    @classmethod
    def from_bytes(cls, data: bytes) -> Outline | None:
        """Parse outline.zip. Return None if `data` is empty, corrupt or of another format."""
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
            return cls(OutlineIndex.model_validate_json(files.pop(_INDEX)), files)
        except zipfile.BadZipFile, zlib.error, KeyError, ValueError:
            return None

    def to_bytes(self) -> bytes:
        """Serialise as outline.zip. Equal outlines give equal bytes."""
        files = {_INDEX: self.index.model_dump_json().encode(), **self.files}
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, data in files.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 9)
        return buffer.getvalue()

    def fits_structure(self, checkpoint: Checkpoint) -> bool:
        """Return whether `checkpoint` differs from the compiled model in its weights at most."""
        structure = describe_structure(checkpoint)
        # A setting that a later release adds has a default that keeps the earlier behaviour.
        return all(
            structure.get(key, value) == value for key, value in self.index.structure.items()
        )

    def is_compiled_from(self, checkpoint: Checkpoint) -> bool:
        """Return whether the outline was compiled from this structure and these weights."""
        is_same_weights = self.index.weights_digest == hash_weights(checkpoint)
        return is_same_weights and self.fits_structure(checkpoint)


def get_encoder_filename(precision: Precision) -> str:
    """Return the name of the encoder's graph within an outline."""
    return f"encoder-{precision}.onnx"


def describe_structure(checkpoint: Checkpoint) -> dict[str, Any]:
    """Return all that determines the graphs apart from the trained weights, as JSON values."""
    config = checkpoint.config
    names = config.settings.get_structural_values().keys() - _INPUT_SETTINGS
    settings = config.settings.model_dump(mode="json", include=names)
    for name in ("emotion_weight", "sentiment_weight", "shift_weight"):
        settings[name] = bool(getattr(config.settings, name))  # A head without a loss is unused.
    network = sorted(name for name in checkpoint.weights if name.startswith("network."))
    return settings | {
        "labels": [list(sentiments) for sentiments in config.labels.values()],
        "inputs": list(config.modalities),
        "shapes": {name: list(checkpoint.weights[name].shape) for name in network},
        "text_encoder": _identify_text_encoder(checkpoint),
    }


def hash_weights(checkpoint: Checkpoint) -> str:
    """Return a digest of the network's and the adapter's weights."""
    names = sorted(name for name in checkpoint.weights if name.startswith(("network.", "text.")))
    return hash_chunks(name.encode() + checkpoint.weights[name].tobytes() for name in names)


def _identify_text_encoder(checkpoint: Checkpoint) -> list[str | None] | None:
    """A revision pins a hub model, but the files of a local one can change."""
    if not (spec := checkpoint.config.text_encoder):
        return None
    if not (directory := Path(spec.name).expanduser()).is_dir():
        return [spec.name, spec.revision]
    return [hash_file(path) for path in hub.list_weight_files(directory)]
