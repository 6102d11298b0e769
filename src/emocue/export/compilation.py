"""Compiling a checkpoint into an outline, which is checked against the PyTorch modules."""

import logging
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
import safetensors.numpy
import torch

from emocue.core.errors import EmocueError
from emocue.export import tracing
from emocue.export.assembly import assemble_encoder, assemble_network
from emocue.export.encoder_weights import EncoderWeights, PretrainedWeights
from emocue.export.outline import (
    SMOOTHING,
    TOKENIZER_PATCH,
    Outline,
    OutlineIndex,
    TensorSlot,
    describe_structure,
    get_encoder_filename,
    hash_weights,
)
from emocue.export.tokenizer_patch import compute_tokenizer_patch
from emocue.inference import graph_files
from emocue.inference.batching import CollatedBatch, Example, collate_examples, number_speakers
from emocue.inference.checkpoint import Checkpoint
from emocue.inference.inputs import get_input_width, standardise_features
from emocue.inference.onnx_runtime import build_network_inputs
from emocue.infra import hub
from emocue.infra.int8_graph import calibrate_graph, find_linear_groups, quantize_graph
from emocue.infra.onnx import create_session
from emocue.text.windows import Window, Windower
from emocue.torch_backend.classifier import Classifier, TorchRuntime
from emocue.torch_backend.text_encoder import TextEncoder

logger = logging.getLogger(__name__)

MAX_FEATURE_ERROR = 0.07
"""The largest error of the int8 encoder's features, relative to their spread."""
_PRECISION_PLANS = ((1, 1), (0.75, 1), (0, 1), (0, 0.75), (0, 0.5), (0, 0))
"""Tried in order: the fraction of groups in plain int8, and the fraction in plain or refined int8.
The rest stay in fp32. The groups with the largest int8 error are the first to leave it."""
_NETWORK_CHECK_LENGTHS = (1, 2, 29, 300)
_NETWORK_TOLERANCE = 1e-3
_HELD_OUT_CONVERSATIONS = 2
_TENSOR_ALIGNMENT_BYTES = 64


@torch.no_grad()
def compile_outline(checkpoint: Checkpoint, report: Callable[[float], None]) -> Outline:
    """Trace, calibrate and check the graphs of `checkpoint`.

    Args:
        checkpoint: The model.
        report: Called with the fraction of the work that is done.

    Raises:
        NotExportableError: If a graph cannot be traced, or differs from PyTorch.
    """
    classifier, settings = Classifier.for_inference(checkpoint), checkpoint.config.settings
    report(0.25)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with _convert_export_errors(checkpoint, f"network '{settings.network}'"):
            outline = _compile_network(checkpoint, classifier, Path(scratch))
        report(0.4)
        if text := classifier.text:
            with _convert_export_errors(checkpoint, f"encoder '{settings.encoder}'"):
                outline = _compile_encoder(outline, checkpoint, text, Path(scratch), report)
    return outline


@contextmanager
def _convert_export_errors(checkpoint: Checkpoint, part: str) -> Iterator[None]:
    try:
        yield
    except OSError, EmocueError:
        raise
    except Exception as error:  # The exporter and onnxruntime share no narrower class.
        cause = error.__cause__ or error
        reason = str(cause).strip().partition("\n")[0][:200] or type(cause).__name__
        raise graph_files.NotExportableError(
            f"{checkpoint.name}: its {part} cannot be converted to an ONNX graph ({reason})."
        ) from error


def _compile_network(checkpoint: Checkpoint, classifier: Classifier, scratch: Path) -> Outline:
    # `for_inference` may derive new weights, which then stay in the graph.
    state = classifier.network.state_dict(prefix="network.")
    weights = {name: tensor.numpy() for name, tensor in state.items() if tensor.is_floating_point()}
    stored = {
        name
        for name in weights.keys() & checkpoint.weights.keys()
        if np.array_equal(weights[name], checkpoint.weights[name])
    }
    example = build_network_inputs(_generate_conversation(checkpoint, 11))
    model = tracing.trace_network(classifier.network, example, stored)
    graph, slots = _strip_weights(model, stored, graph_files.NETWORK_WEIGHTS)
    index = OutlineIndex(
        structure=describe_structure(checkpoint),
        weights_digest=hash_weights(checkpoint),
        is_reusable=stored == state.keys(),
        reach=classifier.network.reach,
        slots={graph_files.NETWORK: slots},
    )
    outline = Outline(index, {graph_files.NETWORK: graph})

    # The exporter can silently take the example's length for a constant.
    assemble_network(outline, checkpoint, scratch)
    session = create_session(scratch / graph_files.NETWORK, threads=1)
    for rows in _NETWORK_CHECK_LENGTHS:
        packed = _generate_conversation(checkpoint, rows)
        outputs = session.run(None, build_network_inputs(packed))
        references = TorchRuntime(classifier, 1).run_network(packed)
        for got, expected in zip(outputs, references, strict=True):
            if got.shape != expected.shape or not np.allclose(got, expected, 0, _NETWORK_TOLERANCE):
                raise ValueError(f"it differs from PyTorch on a conversation of length {rows}")
    return outline


def _generate_conversation(checkpoint: Checkpoint, rows: int) -> CollatedBatch:
    random, names = np.random.default_rng(rows), checkpoint.config.modalities
    features = {
        m: random.standard_normal((rows, get_input_width(checkpoint, m)), np.float32) for m in names
    }
    present = {m: (random.random(rows) < 0.7) | (i == 0) for i, m in enumerate(names)}
    speakers = number_speakers(random.integers(4, size=rows).tolist())
    example = Example(np.arange(rows), [""] * rows, speakers, features, present)
    return collate_examples([example], None)


def _compile_encoder(
    outline: Outline,
    checkpoint: Checkpoint,
    text: TextEncoder,
    scratch: Path,
    report: Callable[[float], None],
) -> Outline:
    """Add the encoder to `outline`, under the first precision plan that is accurate enough."""
    weights = _match_pretrained_weights(checkpoint, text)
    calibration_windows, check_windows = _build_sample_windows(text.windower)
    measure_error = _create_error_measure(checkpoint, text, check_windows)
    report(0.5)
    model = tracing.trace_encoder(text, weights)
    report(0.75)
    smoothings = calibrate_graph(model, map(_build_encoder_inputs, calibration_windows))
    report(0.9)

    groups = {one.name: group[0].name for group in find_linear_groups(model.graph) for one in group}
    groups = {layer: group for layer, group in groups.items() if layer in weights.keys}
    ranked = [name for name in smoothings if name in groups]
    stored = {name: np.stack(smoothings[name]).astype(np.float16) for name in ranked}
    patch = compute_tokenizer_patch(text.windower.tokenizer, weights.pretrained.directory)
    files = {**outline.files, SMOOTHING: safetensors.numpy.save(stored), TOKENIZER_PATCH: patch}
    slots = dict(outline.index.slots)
    fields: dict[str, Any] = {"slots": slots, "pretrained_keys": weights.keys, "groups": groups}
    outline = Outline(outline.index.model_copy(update=fields), files)

    def add_graph(filename: str, graph: ir.Model) -> None:
        stripped = _strip_weights(graph, weights.keys, graph_files.ENCODER_WEIGHTS)
        files[filename], slots[filename] = stripped

    add_graph(get_encoder_filename("fp32"), model)
    for plain_fraction, int8_fraction in _PRECISION_PLANS:
        int8 = {name: smoothings[name] for name in ranked[: int(int8_fraction * len(ranked))]}
        refined = list(int8)[int(plain_fraction * len(ranked)) :]
        add_graph(get_encoder_filename("int8"), quantize_graph(model, int8, refined))
        assemble_encoder(outline, checkpoint, scratch, "int8")
        error = measure_error(create_session(scratch / graph_files.ENCODER))
        logger.info("%d int8 groups, %d refined: error %.4f.", len(int8), len(refined), error)
        if error <= MAX_FEATURE_ERROR:
            manifest = graph_files.EncoderManifest(
                window_tokens=text.size,
                context=text.windower.context,
                int8_products=sum(group in int8 for group in groups.values()),
                refined_products=sum(group in refined for group in groups.values()),
                fp32_products=sum(group not in int8 for group in groups.values()),
                error=round(error, 4),
            )
            return Outline(outline.index.model_copy(update={"encoder": manifest}), files)
    raise ValueError(f"even in fp32, its features differ from PyTorch's by {error:.0%}")


def _match_pretrained_weights(checkpoint: Checkpoint, text: TextEncoder) -> EncoderWeights:
    """Find each parameter in the pretrained files. One that is not there stays in the graph."""
    spec = checkpoint.config.text_encoder
    assert spec is not None
    pretrained = PretrainedWeights(hub.locate_model(spec.name, spec.revision))
    keys = {
        name: key
        for name, tensor in text.named_parameters("text", remove_duplicate=False)
        if (key := pretrained.find_key(name, tuple(tensor.shape)))
    }
    return EncoderWeights(pretrained, keys, checkpoint.weights)


def _create_error_measure(
    checkpoint: Checkpoint, text: TextEncoder, windows: Sequence[Window]
) -> Callable[[Any], float]:
    """Return a function that compares an encoder session's features with those of `text`."""
    feeds = [_build_encoder_inputs(window) for window in windows]
    features = [
        feed["pooling"] @ text.encode_tokens(torch.tensor(feed["ids"])[None])[0].numpy()
        for feed in feeds
    ]
    expected = standardise_features(np.concatenate(features), "text", checkpoint.weights)

    def measure_error(session: Any) -> float:
        got = np.concatenate([session.run(None, feed)[0] for feed in feeds])
        difference = standardise_features(got, "text", checkpoint.weights) - expected
        return float(np.linalg.norm(difference) / np.linalg.norm(expected - expected.mean(0)))

    return measure_error


def _build_encoder_inputs(window: Window) -> dict[str, Any]:
    return {"ids": window.ids, "pooling": window.build_pooling_matrix()[1]}


def _build_sample_windows(windower: Windower) -> tuple[list[Window], list[Window]]:
    """Return windows for calibration, and held-out ones on which to check the graph."""

    def build_windows(lines: Sequence[str]) -> list[Window]:
        speakers, texts = zip(*(line.split(": ", 1) for line in lines), strict=True)
        return windower(texts, number_speakers(speakers).tolist())

    sample = resources.files(__package__).joinpath("sample.txt").read_text(encoding="utf-8")
    conversations = [block.splitlines() for block in sample.split("\n\n")]
    split = len(conversations) - _HELD_OUT_CONVERSATIONS
    calibration = [window for lines in conversations[:split] for window in build_windows(lines)]
    held_out = [line for lines in conversations[split:] for line in lines]
    # Repeated, the text fills a window: some encoders take another code path on long inputs.
    full = build_windows(held_out * 2)[:1] if windower.context else []
    return calibration, full + build_windows(conversations[-1] if full else held_out)


def _strip_weights(
    model: ir.Model, parameters: Collection[str], data_filename: str
) -> tuple[bytes, dict[str, TensorSlot]]:
    """Serialise `model`, with the tensors that derive from `parameters` as external data."""
    model, slots, offset = model.clone(), {}, 0
    for name, value in model.graph.initializers.items():
        if name.partition(":")[0] in parameters and (tensor := value.const_value) is not None:
            dtype, shape = tensor.dtype, tuple(tensor.shape.numpy())
            slots[name] = TensorSlot(offset=offset, dtype=dtype.numpy().name, shape=shape)
            value.const_value = ir.ExternalTensor(
                data_filename, offset, tensor.nbytes, dtype, shape=ir.Shape(shape), name=name
            )
            offset += -(-tensor.nbytes // _TENSOR_ALIGNMENT_BYTES) * _TENSOR_ALIGNMENT_BYTES
    return ir.to_proto(model).SerializeToString(), slots
