"""Tracing PyTorch modules into ONNX graphs whose weights keep their parameter names."""

import io
import logging
import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import redirect_stderr
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from numpy.typing import NDArray
from onnx_ir.passes.common import ClearMetadataAndDocStringPass, RemoveUnusedOpsetsPass
from torch import Tensor, nn

from emocue.export.encoder_weights import EncoderWeights
from emocue.infra.int8_graph import GraphBuilder
from emocue.networks.base import Network
from emocue.networks.batch import Batch
from emocue.torch_backend.text_encoder import TextEncoder

OPSET = 20
_PLACEHOLDER_DOMAIN = "emocue"
_MIN_FLOAT16_TABLE_SIZE = 1 << 20
"""An embedding table with this many values is stored in float16."""


def trace_network(
    network: Network, example: Mapping[str, NDArray[Any]], parameters: Collection[str]
) -> ir.Model:
    """Return the graph of one conversation.

    Args:
        network: The module to trace.
        example: Inputs of a typical conversation, by the names that the graph's inputs get.
        parameters: The `network.*` weights that must remain initializers of the same name.
    """
    inputs = {name: torch.from_numpy(values) for name, values in example.items()}
    module = _ConversationModule(network, list(inputs))
    outputs = ["emotion", "sentiment", "shift"]
    return _trace_module(module, inputs, [["rows"]] * len(inputs), outputs, parameters)


def trace_encoder(text: TextEncoder, weights: EncoderWeights) -> ir.Model:
    """Return the fp32 graph of one window.

    Args:
        text: The module to trace, with its adapter merged. It is unusable afterwards.
        weights: Its parameters. Those that it has remain initializers of the same name; the weight
            of a linear layer is transposed to [K, O].
    """
    text.transformer.set_attn_implementation("eager")
    module = _WindowModule(text)
    for name, layer in list(module.named_modules()):
        # A subclass may compute something else, so it is traced like any other module.
        if type(layer) is nn.Linear and all(
            key in weights.keys for key, _ in layer.named_parameters(name)
        ):
            module.set_submodule(name, _LinearPlaceholder(name, layer))
    inputs = {"ids": torch.arange(5, 28), "pooling": torch.ones(3, 23)}
    axes = [["tokens"], ["rows", "tokens"]]
    model = _trace_module(module, inputs, axes, ["features"], weights.keys)
    builder = GraphBuilder(model.graph, "fp32_")
    for node in list(model.graph):
        builder.anchor = node
        if node.domain == _PLACEHOLDER_DOMAIN:
            _replace_placeholder(builder, node, weights)
        elif node.op_type == "Gather":
            _halve_table(builder, node, weights)
    return RemoveUnusedOpsetsPass()(model).model


class _ConversationModule(nn.Module):
    def __init__(self, network: Network, input_names: Sequence[str]) -> None:
        super().__init__()
        self.network, self.input_names = network, input_names

    def forward(self, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.input_names, tensors, strict=True))
        speaker = inputs["speaker"]
        batch = Batch(
            {name: inputs[name] for name in self.network.modalities},
            {name: inputs[f"{name}_present"] for name in self.network.modalities},
            conversation=torch.zeros_like(speaker),
            position=torch.arange(speaker.shape[0]),
            speaker=speaker,
        )
        return tuple(self.network(batch)[:3])


class _WindowModule(nn.Module):
    def __init__(self, text: TextEncoder) -> None:
        super().__init__()
        self.text = text

    def forward(self, tensors: Sequence[Tensor]) -> Tensor:
        ids, pooling = tensors
        return pooling @ self.text.encode_tokens(ids[None])[0]


class _LinearPlaceholder(nn.Module):
    """Keeps a layer's weights out of the exporter, which would copy, fuse and rename them."""

    def __init__(self, name: str, layer: nn.Linear) -> None:
        super().__init__()
        self.name, self.shape = name, [layer.in_features, layer.out_features]
        self.weight = torch.empty(0)  # Some encoders read a layer's dtype from it.

    def forward(self, x: Tensor) -> Tensor:
        return torch.onnx.ops.symbolic(
            f"{_PLACEHOLDER_DOMAIN}::Linear",
            [x],
            {"layer": self.name, "shape": self.shape},
            dtype=x.dtype,
            shape=[*x.shape[:-1], self.shape[1]],
            version=1,
        )


def _replace_placeholder(op: GraphBuilder, node: ir.Node, weights: EncoderWeights) -> None:
    layer, shape = node.attributes["layer"].as_string(), node.attributes["shape"].as_ints()
    weight, bias, dtype = f"{layer}.weight", f"{layer}.bias", ir.DataType.FLOAT
    matrix = op.add_initializer(weight, dtype, shape, lambda: weights.read_parameter(weight).T)
    output = op.MatMul(node.inputs[0], matrix)
    if bias in weights.keys:
        read_bias = partial(weights.read_parameter, bias)
        output = op.Add(output, op.add_initializer(bias, dtype, shape[1:], read_bias))
    op.replace_nodes([node], output)


def _halve_table(op: GraphBuilder, gather: ir.Node, weights: EncoderWeights) -> None:
    """In float32, the vocabulary's embeddings would be larger than all the int8 layers."""
    table, indices = gather.inputs
    if table is None or (name := str(table.name)) not in weights.keys or not table.const_value:
        return
    if table.const_value.size >= _MIN_FLOAT16_TABLE_SIZE:
        halved = op.add_initializer(
            f"{name}:float16",
            ir.DataType.FLOAT16,
            table.const_value.shape,
            lambda: weights.read_parameter(name).astype(np.float16),
        )
        rows = op.Gather(halved, indices, axis=gather.attributes.get_int("axis", 0))
        op.replace_nodes([gather], op.Cast(rows, to=ir.DataType.FLOAT))


def _trace_module(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    axes: list[list[str]],
    outputs: list[str],
    parameters: Collection[str],
) -> ir.Model:
    """`axes` names the leading, variable-length axes of each input."""
    level = logging.root.manager.disable
    # The exporter warns, logs and prints about its internals.
    with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
        logging.disable(logging.CRITICAL)
        try:
            program = torch.onnx.export(
                module.eval(),
                (list(inputs.values()),),
                dynamic_shapes=([dict(enumerate(names)) for names in axes],),
                input_names=list(inputs),
                output_names=outputs,
                opset_version=OPSET,
                dynamo=True,
                optimize=False,
                verbose=False,
            )
            assert program is not None
            _optimize_without_folding(program, parameters)
        finally:
            logging.disable(level)
    # Each node has a stack trace, with this machine's paths in it.
    return ClearMetadataAndDocStringPass()(program.model).model


def _optimize_without_folding(program: Any, parameters: Collection[str]) -> None:
    """As graph inputs, `parameters` cannot be folded into constants or merged with equal ones."""
    graph, tensors = program.model.graph, {}
    for name in graph.initializers.keys() & set(parameters):
        value = graph.initializers.pop(name)
        tensors[name], value.const_value = value.const_value, None
        graph.inputs.append(value)
    program.optimize()
    graph = program.model.graph
    for value in sorted((v for v in graph.inputs if v.name in tensors), key=lambda v: v.name):
        graph.inputs.remove(value)
        if value.uses():
            value.const_value = tensors[value.name]
            graph.register_initializer(value)
