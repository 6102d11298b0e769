"""The files of a model's runnable graphs, which are the same in the cache and in an export."""

import zlib
from pathlib import Path

from pydantic import BaseModel

from emocue.core.errors import ModelError

FORMAT_VERSION = 2
MANIFEST, TOKENIZER = "graphs.json", "tokenizer.json"
NETWORK, NETWORK_WEIGHTS = "network.onnx", "network.data"
ENCODER, ENCODER_WEIGHTS = "encoder.onnx", "encoder.data"
OVERFLOW_PROBE = "overflow.onnx"
"""Only in format 1, whose int8 weights can saturate the kernel of a processor without VNNI."""
VOICE_ENCODER = "voice.onnx"
"""Only in the export of a model that fuses the voice classifier."""
GRAPH_FILES = (
    MANIFEST, NETWORK, NETWORK_WEIGHTS, ENCODER, ENCODER_WEIGHTS, TOKENIZER, OVERFLOW_PROBE,
    VOICE_ENCODER,
)  # fmt: skip


class NotExportableError(ModelError):
    """The model runs in PyTorch, but cannot be converted to an equivalent graph."""


class EncoderManifest(BaseModel, frozen=True):
    """How to build the encoder's input, and the precision of its linear layers."""

    window_tokens: int
    context: bool
    int8_products: int
    refined_products: int = 0
    fp32_products: int
    error: float
    """The features' distance from PyTorch's on the sample text, relative to their spread."""


class _Versioned(BaseModel, frozen=True):
    """The only field that every release's manifest has."""

    format_version: int = FORMAT_VERSION


class Manifest(_Versioned, frozen=True):
    reach: int
    encoder: EncoderManifest | None
    crc32: dict[str, int] = {}


def is_export(directory: Path) -> bool:
    """Return whether a model directory holds runnable graphs, or did before it lost a file."""
    return any((directory / name).exists() for name in (MANIFEST, NETWORK))


def write_manifest(directory: Path, manifest: Manifest) -> None:
    """Write `manifest` into `directory`, with the checksums of the graph files there."""
    paths = [directory / name for name in GRAPH_FILES if name != MANIFEST]
    checksums = {path.name: _compute_checksum(path) for path in paths if path.exists()}
    document = manifest.model_copy(update={"crc32": checksums}).model_dump_json(indent=2)
    (directory / MANIFEST).write_text(document + "\n", encoding="utf-8")


def read_verified_manifest(directory: Path) -> Manifest:
    """Return the manifest of `directory`, or raise ModelError if a file is missing or corrupt."""
    name = MANIFEST
    try:
        data = (directory / MANIFEST).read_bytes()
        if (version := _Versioned.model_validate_json(data).format_version) > FORMAT_VERSION:
            raise ModelError(
                f"{directory}: these graphs have format {version}, and this emocue reads up to "
                f"format {FORMAT_VERSION}. Upgrade emocue, or export the model again."
            )
        manifest = Manifest.model_validate_json(data)
        for name in filter(manifest.crc32.__contains__, GRAPH_FILES):
            if _compute_checksum(directory / name) != manifest.crc32[name]:
                raise ValueError("checksum mismatch")
    except (OSError, ValueError) as error:
        cause = str(error.strerror).lower() if isinstance(error, OSError) else "it is corrupt"
        raise ModelError(
            f"{directory / name}: {cause}. Copy the directory again, or export the model again."
        ) from error
    return manifest


def _compute_checksum(path: Path) -> int:
    """CRC-32 is enough to detect corruption, and fast enough to compute at every start."""
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 18):
            checksum = zlib.crc32(block, checksum)
    return checksum
