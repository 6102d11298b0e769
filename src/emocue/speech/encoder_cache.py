"""The voice and speaker encoders' ONNX files, which are built from whisper-base at first use."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file

from emocue.core.errors import require_extra
from emocue.infra import cache
from emocue.infra.atomic import write_atomically
from emocue.infra.fingerprints import hash_chunks
from emocue.infra.hub import locate_model

if TYPE_CHECKING:
    import onnx_ir

logger = logging.getLogger(__name__)

type Weights = Mapping[str, NDArray[np.float32]]

BASE_MODEL = "openai/whisper-base"
BASE_MODEL_FILES = ("config.json", "model.safetensors")
GRAPH_VERSION = b"2"
"""Part of the cache key. Increment it when `voice_graph` or `speaker_graph` changes its graph."""


def load_whisper_weights() -> Weights:
    """Return the weights of `BASE_MODEL`'s encoder. The first call downloads them."""
    prefix = "model.encoder."
    with safe_open(
        locate_model(BASE_MODEL, files=BASE_MODEL_FILES) / BASE_MODEL_FILES[-1], "np"
    ) as file:
        names = [name for name in file.offset_keys() if name.startswith(prefix)]
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}


def get_or_build_graph(bundled_path: Path, build_graph: Callable[[Weights], onnx_ir.Model]) -> Path:
    """Return the path of a self-contained ONNX file in the cache, building it on a miss.

    Args:
        bundled_path: The encoder's own weights.
        build_graph: Builds the model from those weights and Whisper's.
    """
    key = hash_chunks([GRAPH_VERSION, bundled_path.read_bytes()])
    path = cache.get_directory("voice") / f"{key}.onnx"
    if path.exists():
        cache.mark_used(path)
        return path
    require_extra("media", "onnx_ir")
    import onnx_ir

    logger.info("Building %s from %s and %s.", path, BASE_MODEL, bundled_path.name)
    model = build_graph({**load_whisper_weights(), **load_file(bundled_path)})
    with write_atomically(path) as temporary:
        onnx_ir.save(model, temporary, format="protobuf")
    cache.evict_entries(path)
    return path
