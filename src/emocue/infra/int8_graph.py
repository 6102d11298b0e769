"""Rewriting the linear layers of an fp32 ONNX graph in int8. It needs onnx-ir, but no torch.

A linear layer is a MatMul by a constant matrix, optionally followed by an Add of a constant vector.
Layers that share an input form a group, which is named after the weight of its first layer.
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from emocue.infra.onnx import create_session
from emocue.infra.quantization import (
    Floats,
    QuantizedLinear,
    Smoothing,
    estimate_error,
    fit_smoothing,
    quantize_linear,
)

_CONTRIB_DOMAIN = "com.microsoft"
_ZERO, _ONE, _EPSILON, _LEVEL_COUNT = np.array([0, 1, 1e-12, 255], dtype=np.float32)
_RESIDUAL_STEP, _RESIDUAL_ZERO_POINT = np.float32(1 / 254), np.uint8(128)
_LAST_AXIS, _PAD_ONE_COLUMN = np.array([-1]), np.array([0, 0, 0, 1])


class Linear(NamedTuple):
    """A MatMul node and, if it has a bias, its Add node."""

    nodes: list[ir.Node]
    input: ir.Value
    weight: ir.Value
    """[K, O]"""
    bias: ir.Value | None

    @property
    def name(self) -> str:
        return str(self.weight.name)


class GraphBuilder:
    """`builder.Add(x, array)` inserts a node before `anchor`. An array becomes an initializer."""

    anchor: ir.Node

    def __init__(self, graph: ir.Graph, prefix: str) -> None:
        self.graph = graph
        self._names = (f"{prefix}{index}" for index in count())
        self._constants: dict[int, tuple[Any, ir.Value]] = {}

    def __getattr__(self, operator: str) -> Callable[..., ir.Value]:
        def insert_node(*inputs: Any, domain: str = "", **attributes: Any) -> ir.Value:
            values = [x if isinstance(x, ir.Value) else self._add_constant(x) for x in inputs]
            output = ir.Value(name=next(self._names))
            node = ir.node(operator, values, attributes, domain=domain, outputs=[output])
            self.graph.insert_before(self.anchor, node)
            return output

        return insert_node

    def add_initializer(
        self, name: str, dtype: ir.DataType, shape: Iterable[Any], compute: Callable[[], Any]
    ) -> ir.Value:
        """Return the initializer `name`. `compute` gives its array only when that is needed."""
        if name not in self.graph.initializers:
            tensor = ir.LazyTensor(lambda: ir.tensor(compute()), dtype, ir.Shape(shape), name=name)
            self.graph.register_initializer(ir.val(name, dtype, tensor.shape, const_value=tensor))
        return self.graph.initializers[name]

    def replace_nodes(self, nodes: list[ir.Node], output: ir.Value) -> None:
        """Remove a chain of `nodes` and their unused initializers, in favour of `output`."""
        old = nodes[-1].outputs[0]
        output.shape, output.type = old.shape, old.type
        if old.is_graph_output():
            output.name, old.name = old.name, next(self._names)
        old.replace_all_uses_with(output, replace_graph_outputs=True)
        inputs = {value for node in nodes for value in node.inputs if value is not None}
        self.graph.remove(nodes, safe=True)
        for value in inputs:
            if value.is_initializer() and not value.uses():
                del self.graph.initializers[str(value.name)]

    def _add_constant(self, array: Any) -> ir.Value:
        if id(array) not in self._constants:
            value = ir.val(next(self._names), const_value=ir.tensor(np.asarray(array)))
            self.graph.register_initializer(value)
            self._constants[id(array)] = array, value
        return self._constants[id(array)][1]


def find_linear_groups(graph: ir.Graph) -> list[list[Linear]]:
    """Return the groups in graph order. A group recurs in a model that shares its layers."""
    groups = defaultdict(list)
    for node in graph:
        if node.op_type == "MatMul" and _is_constant(weight := node.inputs[1], rank=2):
            assert node.inputs[0] is not None
            assert weight is not None
            layer = Linear([node], node.inputs[0], weight, None)
            match node.outputs[0].consumers():
                case [add] if add.op_type == "Add" and _is_constant(add.inputs[1], rank=1):
                    layer = layer._replace(nodes=[node, add], bias=add.inputs[1])
            groups[layer.input].append(layer)
    return list(groups.values())


def calibrate_graph(
    model: ir.Model, feeds: Iterable[Mapping[str, NDArray[Any]]]
) -> dict[str, Smoothing]:
    """Run an fp32 model on typical inputs, and fit the smoothing of each group.

    Args:
        model: It is not modified.
        feeds: The inputs of each run, by name. About a thousand rows in all are enough.

    Returns:
        Each group's smoothing, in increasing order of the error that int8 causes in the group.
    """
    model = model.clone()
    groups = find_linear_groups(model.graph)
    for layer, *_ in groups:
        layer.input.dtype = ir.DataType.FLOAT
        if not layer.input.is_graph_output():
            model.graph.outputs.append(layer.input)
    samples = defaultdict(list)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        ir.save(model, path := Path(directory, "model.onnx"), external_data="model.data")
        session = create_session(path)
        for feed in feeds:
            inputs = session.run([group[0].input.name for group in groups], feed)
            for group, values in zip(groups, inputs, strict=True):
                samples[group[0].name].append(values.reshape(-1, values.shape[-1]))
    smoothings, errors = {}, {}
    for name, group in {group[0].name: group for group in groups}.items():
        weight = np.concatenate([_read_constant(layer.weight).T for layer in group])
        sample = np.concatenate(samples.pop(name))
        smoothings[name] = fit_smoothing(weight, sample)
        errors[name] = estimate_error(weight, sample, smoothings[name])
    return {name: smoothings[name] for name in sorted(errors, key=errors.__getitem__)}


def quantize_graph(
    model: ir.Model, smoothings: Mapping[str, Smoothing], refined: Collection[str] = ()
) -> ir.Model:
    """Return a copy of `model` in which the groups named in `smoothings` compute in int8.

    A new initializer is named `WEIGHT:FIELD`, for a field of `Smoothing` or `QuantizedLinear`.

    Args:
        model: An fp32 model of opset 18 or later.
        smoothings: From `calibrate_graph`. Other groups stay in fp32.
        refined: Groups that multiply the rounding residual of their input as well, which doubles
            their work and removes nearly all of the input's error.
    """
    model = model.clone()
    builder = GraphBuilder(model.graph, "int8_")
    for group in find_linear_groups(model.graph):
        if (name := group[0].name) in smoothings:
            builder.anchor = group[0].nodes[0]
            outputs = _insert_int8_group(builder, group, smoothings[name], name in refined)
            for layer, output in zip(group, outputs, strict=True):
                builder.replace_nodes(layer.nodes, output)
    for node in model.graph:
        if node.op_type == "Gelu":  # Twice as fast, and within 0.0005.
            node.attributes["approximate"] = ir.AttrString("approximate", "tanh")
    model.opset_imports[_CONTRIB_DOMAIN] = 1
    return model


def _insert_int8_group(
    op: GraphBuilder, group: list[Linear], smoothing: Smoothing, refined: bool
) -> list[ir.Value]:
    """Give each row its own step and zero point, so that no row's outlier coarsens another."""
    center, gain = (
        op.add_initializer(f"{group[0].name}:{field}", ir.DataType.FLOAT, array.shape, array.copy)
        for field, array in smoothing._asdict().items()
    )
    output_shape = op.Concat(op.Shape(group[0].input, end=-1), _LAST_AXIS, axis=0)
    x = op.Mul(op.Sub(op.Flatten(group[0].input, axis=-1), center), gain)  # [T, K]
    low = op.Min(op.ReduceMin(x, _LAST_AXIS), _ZERO)  # [T, 1]
    step = op.Div(op.Sub(op.Max(op.ReduceMax(x, _LAST_AXIS), _EPSILON), low), _LEVEL_COUNT)
    lowest_level = op.Round(op.Div(low, step))
    zero_point = op.Cast(op.Neg(lowest_level), to=ir.DataType.UINT8)
    grid = op.Reshape(step, _LAST_AXIS), op.Reshape(zero_point, _LAST_AXIS)
    quantized = op.QuantizeLinear(x, *grid, axis=0)
    if refined:
        residual = op.Div(op.Sub(x, op.DequantizeLinear(quantized, *grid, axis=0)), step)
        residual = op.QuantizeLinear(residual, _RESIDUAL_STEP, _RESIDUAL_ZERO_POINT)
        residual_step = op.Mul(step, _RESIDUAL_STEP)
    # The integer product takes no zero point for each row, so that is added along with the bias.
    coefficients = op.Pad(op.Mul(lowest_level, step), _PAD_ONE_COLUMN, _ONE)  # [T, 2]

    outputs = []
    for layer in group:
        levels, scales, offsets = _add_quantized_weights(op, layer, smoothing)
        y = op.MatMulIntegerToFloat(quantized, levels, step, scales, domain=_CONTRIB_DOMAIN)
        if refined:
            operands = residual, levels, residual_step, scales, _RESIDUAL_ZERO_POINT
            y = op.Add(y, op.MatMulIntegerToFloat(*operands, domain=_CONTRIB_DOMAIN))
        outputs.append(op.Reshape(op.Gemm(coefficients, offsets, y), output_shape))
    return outputs


def _add_quantized_weights(op: GraphBuilder, layer: Linear, smoothing: Smoothing) -> list[ir.Value]:
    @cache
    def quantize_layer() -> QuantizedLinear:
        bias = None if layer.bias is None else _read_constant(layer.bias)
        return quantize_linear(_read_constant(layer.weight).T, bias, smoothing)

    def get_field(field: str) -> Any:
        return getattr(quantize_layer(), field)

    assert layer.weight.const_value is not None
    inputs, outputs = layer.weight.const_value.shape
    return [
        op.add_initializer(f"{layer.name}:{field}", dtype, shape, partial(get_field, field))
        for field, dtype, shape in [
            ("levels", ir.DataType.INT8, [inputs, outputs]),
            ("scales", ir.DataType.FLOAT, [outputs]),
            ("offsets", ir.DataType.FLOAT, [2, outputs]),
        ]
    ]


def _is_constant(value: ir.Value | None, rank: int) -> bool:
    return value is not None and (t := value.const_value) is not None and len(t.shape) == rank


def _read_constant(value: ir.Value) -> Floats:
    assert value.const_value is not None
    return np.asarray(value.const_value.numpy(), dtype=np.float32)
