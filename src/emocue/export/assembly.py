"""Filling an outline with weights, in NumPy alone."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from emocue.core.errors import ModelError
from emocue.export.encoder_weights import EncoderWeights, PretrainedWeights
from emocue.export.outline import (
    SMOOTHING,
    TOKENIZER_PATCH,
    Outline,
    Precision,
    TensorSlot,
    get_encoder_filename,
)
from emocue.export.tokenizer_patch import apply_tokenizer_patch
from emocue.inference import graph_files
from emocue.inference.checkpoint import Checkpoint
from emocue.inference.onnx_runtime import map_in_threads
from emocue.infra import hub
from emocue.infra.quantization import Smoothing, quantize_linear

type _Fields = Mapping[str, NDArray[Any]]
"""The tensors that derive from one parameter, by the FIELD of their names, `PARAMETER[:FIELD]`."""

_WRITE_CHUNK_ROWS = 8192
"""A table is converted this many rows at a time, so that it is never copied whole."""


def assemble_graphs(
    outline: Outline, checkpoint: Checkpoint, directory: Path, precision: Precision | None
) -> None:
    """Write runnable graphs and their manifest.

    Args:
        outline: It must fit the structure of `checkpoint`.
        checkpoint: Provides the network's weights and the adapter, and names the text encoder.
        directory: An existing directory.
        precision: Which graph of the text encoder to write, or None to leave the encoder out.
    """
    assemble_network(outline, checkpoint, directory)
    encoder = outline.index.encoder if precision else None
    if encoder and precision:
        assemble_encoder(outline, checkpoint, directory, precision)
    manifest = graph_files.Manifest(reach=outline.index.reach, encoder=encoder)
    graph_files.write_manifest(directory, manifest)


def assemble_network(outline: Outline, checkpoint: Checkpoint, directory: Path) -> None:
    """Write the network's graph and weights. The arguments are those of `assemble_graphs`."""
    (directory / graph_files.NETWORK).write_bytes(outline.files[graph_files.NETWORK])
    _write_tensors(
        directory / graph_files.NETWORK_WEIGHTS,
        outline.index.slots[graph_files.NETWORK],
        lambda name, fields: {"": checkpoint.weights[name]},
    )


def assemble_encoder(
    outline: Outline, checkpoint: Checkpoint, directory: Path, precision: Precision
) -> None:
    """Write the encoder's graph, weights and tokenizer, with the arguments of `assemble_graphs`."""
    spec, index = checkpoint.config.text_encoder, outline.index
    assert spec is not None
    source = hub.locate_model(spec.name, spec.revision)
    weights = EncoderWeights(PretrainedWeights(source), index.pretrained_keys, checkpoint.weights)
    smoothings = safetensors.numpy.load(outline.files[SMOOTHING])

    def compute_fields(name: str, fields: list[str]) -> _Fields:
        values = weights.read_parameter(name)
        if "levels" in fields:
            smoothing = Smoothing(*smoothings[index.groups[name]].astype(np.float32))
            quantized = quantize_linear(values, weights.read_bias(name), smoothing)
            return quantized._asdict() | smoothing._asdict()
        return {"": values.T if name in index.groups else values, "float16": values}

    filename = get_encoder_filename(precision)
    (directory / graph_files.ENCODER).write_bytes(outline.files[filename])
    tokenizer = apply_tokenizer_patch(outline.files[TOKENIZER_PATCH], source)
    (directory / graph_files.TOKENIZER).write_bytes(tokenizer)
    _write_tensors(directory / graph_files.ENCODER_WEIGHTS, index.slots[filename], compute_fields)


def _write_tensors(
    path: Path, slots: Mapping[str, TensorSlot], compute_fields: Callable[[str, list[str]], _Fields]
) -> None:
    parameters: dict[str, dict[str, TensorSlot]] = defaultdict(dict)
    for name, slot in slots.items():
        parameter, _, field = name.partition(":")
        parameters[parameter][field] = slot

    def write_parameter(name: str) -> None:
        arrays = compute_fields(name, list(parameters[name]))
        with path.open("r+b") as file:
            for field, slot in parameters[name].items():
                if (array := np.atleast_1d(arrays[field])).shape != (slot.shape or (1,)):
                    raise ModelError(f"The weight {name} does not have the shape {slot.shape}.")
                file.seek(slot.offset)
                for start in range(0, len(array), _WRITE_CHUNK_ROWS):
                    chunk = array[start : start + _WRITE_CHUNK_ROWS]
                    file.write(np.ascontiguousarray(chunk, slot.dtype).data)

    path.unlink(missing_ok=True)  # A session may have the old file mapped.
    path.touch()
    map_in_threads(write_parameter, list(parameters))
