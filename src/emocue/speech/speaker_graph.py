"""The speaker encoder's ONNX graph: two sets of pooled statistics, and a linear projection."""

import numpy as np
import onnx_ir as ir
from scipy.fft import dct

from emocue.speech.encoder_cache import Weights
from emocue.speech.mel import MEL_BIN_COUNT
from emocue.speech.voice_graph import EncoderBuilder

DCT = dct(np.eye(MEL_BIN_COUNT, dtype=np.float32), norm="ortho")
PHONETIC_COUNT, DELTA_COUNT, CEPSTRUM_COUNT = 12, 6, 48
POSTERIOR_SCALE, RELEVANCE = np.float32(0.6), np.float32(0.03)
"""They soften the mixture's posteriors, and shrink the offset of a component with few frames."""
SPEECH_LEVEL, SPEECH_SLOPE = np.float32(0.65), np.float32(10)
"""A frame's pooling weight is a sigmoid of its loudest mel bin, centred on `SPEECH_LEVEL`."""


def add_frames(graph: EncoderBuilder) -> ir.Value:
    """Return every second frame, as `[frames, mel bins]`."""
    return graph.Slice(graph.Transpose(graph.Squeeze(graph.log_mel, [0])), [0], [2**31], [0], [2])


def add_phonetic_features(graph: EncoderBuilder, frames: ir.Value) -> ir.Value:
    """Return the input of the Gaussian mixture: mean-normalised cepstra, deltas and squares."""
    cepstra = graph.MatMul(frames, DCT[:, :PHONETIC_COUNT])
    mean = graph.Mul(
        graph.ReduceMean(cepstra, [0]), np.sign(np.arange(PHONETIC_COUNT, dtype=np.float32))
    )
    later, earlier = (
        graph.Slice(cepstra, [start, 0], [end, DELTA_COUNT]) for start, end in ((2, 2**31), (0, -2))
    )
    deltas = graph.Pad(graph.Sub(later, earlier), [1, 0, 1, 0])
    features = graph.Concat(graph.Sub(cepstra, mean), deltas, axis=1)
    return graph.Concat(features, graph.Mul(features, features), axis=1)


def _add_supervector(graph: EncoderBuilder, frames: ir.Value, weights: Weights) -> ir.Value:
    """Return each mixture component's MAP-adapted offset of the mean cepstrum, concatenated."""
    features = add_phonetic_features(graph, frames)
    logits = graph.Gemm(features, weights["mixture.weight"], weights["mixture.bias"])
    posteriors = graph.Transpose(graph.Softmax(graph.Mul(logits, POSTERIOR_SCALE)))
    counts = graph.ReduceSum(posteriors, [1])
    sums = graph.MatMul(posteriors, graph.MatMul(frames, DCT[:, :CEPSTRUM_COUNT]))
    offsets = graph.Sub(sums, graph.Mul(counts, weights["mixture.mean"]))
    prior_count = graph.Mul(graph.ReduceSum(counts), RELEVANCE)
    return graph.Reshape(graph.Div(offsets, graph.Add(counts, prior_count)), [1, -1])


def _add_stem_statistics(
    graph: EncoderBuilder, frames: ir.Value, weights: Weights
) -> list[ir.Value]:
    """Return the mean and standard deviation of each of Whisper's two convolutions."""
    level = graph.Sub(graph.ReduceMax(frames, [1]), SPEECH_LEVEL)
    speech = graph.Sigmoid(graph.Mul(level, SPEECH_SLOPE))
    speech = graph.Div(speech, graph.ReduceSum(speech))
    hidden, statistics = graph.log_mel, []
    for name, stride in (("conv1", 1), ("conv2", 2)):
        kernel, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        hidden = graph.Conv(hidden, kernel, bias, strides=[stride], pads=[1, 1])
        hidden = graph.Gelu(hidden, approximate="tanh")
        sampled = graph.Slice(hidden, [0], [2**31], [2], [3 - stride])
        mean, square = (graph.MatMul(x, speech) for x in (sampled, graph.Mul(sampled, sampled)))
        variance = graph.Max(graph.Sub(square, graph.Mul(mean, mean)), np.float32(1e-6))
        statistics += [graph.Flatten(mean), graph.Flatten(graph.Sqrt(variance))]
    return statistics


def build_speaker_graph(weights: Weights) -> ir.Model:
    """Return the graph that pools a clip's statistics and projects them.

    Args:
        weights: Whisper's encoder, the Gaussian `mixture`, and the projection `output`. Without
            that, the graph returns the statistics, as the recipe needs.
    """
    graph = EncoderBuilder()
    frames = add_frames(graph)
    supervector = _add_supervector(graph, frames, weights)
    return graph.build_model([supervector, *_add_stem_statistics(graph, frames, weights)], weights)
