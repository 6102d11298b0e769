"""Build the voice encoder's ONNX graph from whisper-base and the bundled weights, without torch."""

import numpy as np
import onnx_ir as ir

from emocue.infra.int8_graph import GraphBuilder
from emocue.speech.encoder_cache import Weights
from emocue.speech.mel import MEL_BIN_COUNT

WIDTH, HEAD_COUNT = 512, 8
FIRST_POOLED_LAYER = 1
"""The index of the first Whisper layer whose output is pooled."""


class EncoderBuilder(GraphBuilder):
    """Builds a graph from the input `log_mel`, `[1, mel bins, frames]`, to one embedding."""

    def __init__(self) -> None:
        self.log_mel = ir.val("log_mel", ir.DataType.FLOAT, [1, MEL_BIN_COUNT, "frames"])
        output = ir.val("embedding", ir.DataType.FLOAT, [1, "width"])
        self.anchor = ir.node("Identity", [self.log_mel], outputs=[output])
        graph = ir.Graph(
            [self.log_mel], [output], nodes=[self.anchor], opset_imports={"": 21}, name="encoder"
        )
        super().__init__(graph, "value_")

    def build_model(self, features: list[ir.Value], weights: Weights) -> ir.Model:
        """Return the model that concatenates `features`, and projects them if `weights` can."""
        output = self.Concat(*features, axis=1)
        if "output.weight" in weights:
            output = self.Gemm(output, weights["output.weight"], weights["output.bias"], transB=1)
        self.anchor.replace_input_with(0, output)
        return ir.Model(self.graph, ir_version=10)


def build_voice_graph(weights: Weights, layer_count: int | None = None) -> ir.Model:
    """Return the graph that runs Whisper's first layers on an unpadded clip and pools them.

    Args:
        weights: Whisper's encoder, and the projection `output`. Without that, the graph returns
            the concatenated means of the normalised layers, as the recipe needs.
        layer_count: How many layers run. The default is as many as the projection reads.
    """
    graph = EncoderBuilder()
    layer_count = layer_count or FIRST_POOLED_LAYER + weights["output.weight"].shape[1] // WIDTH

    def project(name: str, hidden: ir.Value) -> ir.Value:
        product = graph.MatMul(hidden, weights[f"{name}.weight"].T)
        return graph.Add(product, weights[f"{name}.bias"]) if f"{name}.bias" in weights else product

    def normalize(name: str, hidden: ir.Value) -> ir.Value:
        return graph.LayerNormalization(hidden, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def attend(name: str, hidden: ir.Value) -> ir.Value:
        query, key, value = (
            graph.Transpose(
                graph.Reshape(project(f"{name}.{part}_proj", hidden), [0, HEAD_COUNT, -1]),
                perm=order,
            )
            for part, order in (("q", [1, 0, 2]), ("k", [1, 2, 0]), ("v", [1, 0, 2]))
        )
        scores = graph.Mul(graph.MatMul(query, key), np.float32((WIDTH / HEAD_COUNT) ** -0.5))
        attended = graph.Transpose(graph.MatMul(graph.Softmax(scores), value), perm=[1, 0, 2])
        return project(f"{name}.out_proj", graph.Reshape(attended, [0, -1]))

    hidden = graph.log_mel
    for name, stride in (("conv1", 1), ("conv2", 2)):
        kernel, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        hidden = graph.Gelu(graph.Conv(hidden, kernel, bias, strides=[stride], pads=[1, 1]))
    hidden = graph.Transpose(graph.Squeeze(hidden, [0]))  # [frames, width] from here on.
    positions = graph.Slice(weights["embed_positions.weight"], [0], graph.Shape(hidden, end=1))
    hidden = graph.Add(hidden, positions)
    means = []
    for index in range(layer_count):
        layer = f"layers.{index}"
        update = attend(f"{layer}.self_attn", normalize(f"{layer}.self_attn_layer_norm", hidden))
        hidden = graph.Add(hidden, update)
        expanded = project(f"{layer}.fc1", normalize(f"{layer}.final_layer_norm", hidden))
        hidden = graph.Add(hidden, project(f"{layer}.fc2", graph.Gelu(expanded)))
        if index >= FIRST_POOLED_LAYER:
            normalized = graph.LayerNormalization(hidden, np.ones(WIDTH, np.float32))
            means.append(graph.ReduceMean(normalized, [0]))
    return graph.build_model(means, weights)
