import numpy as np
import onnx_ir as ir
import pytest

from emocue.infra.int8_graph import calibrate_graph, quantize_graph
from emocue.infra.onnx import create_session
from emocue.infra.quantization import Smoothing, quantize_linear


def build_model(operator, input_type, output_type, weight, bias=None):
    x, y = ir.val("x", input_type, ["rows", len(weight)]), ir.val("y", output_type)
    constants = [ir.val("weight", const_value=ir.tensor(weight))]
    nodes = [ir.node(operator, [x, constants[0]], outputs=[y if bias is None else ir.val("z")])]
    if bias is not None:
        constants.append(ir.val("bias", const_value=ir.tensor(bias)))
        nodes.append(ir.node("Add", [nodes[0].outputs[0], constants[1]], outputs=[y]))
    graph = ir.Graph(
        [x], [y], nodes=nodes, initializers=constants, opset_imports={"": 20}, name="g"
    )
    return ir.Model(graph, ir_version=10)


def run_model(model, x):
    return create_session(ir.to_proto(model).SerializeToString()).run(["y"], {"x": x})[0]


@pytest.mark.parametrize("width", [1, 7, 64, 771])
def test_integer_product_is_exact_on_the_largest_inputs(width):
    rng = np.random.default_rng(width)
    shape = 16, width
    weight = np.vstack([np.ones(shape), -np.ones(shape), rng.standard_t(3, shape)], dtype="f4")
    identity = Smoothing(np.zeros(width, "f4"), np.ones(width, "f4"))
    levels = quantize_linear(weight, None, identity).levels.astype(np.int64)
    assert np.abs(levels[:-1:2] + levels[1::2]).max(initial=0) <= 128
    assert np.abs(levels).max() > 100  # More than 7 bits are used.
    x = np.vstack([np.full(shape, 255), rng.choice([0, 255], shape)]).astype(np.uint8)
    model = build_model("MatMulInteger", ir.DataType.UINT8, ir.DataType.INT32, np.int8(levels))
    assert np.array_equal(run_model(model, x), x @ levels)


def test_quantize_graph_tolerates_outlier_channels_and_refinement_reduces_the_error():
    rng = np.random.default_rng(0)
    weight, bias = rng.standard_normal((96, 40), "f4"), rng.standard_normal(40, "f4")
    x = rng.standard_normal((400, 96), "f4")
    x[:, 3] = x[:, 3] * 5 + 300
    model = build_model("MatMul", ir.DataType.FLOAT, ir.DataType.FLOAT, weight, bias)
    smoothings = calibrate_graph(model, [{"x": x[:200]}])
    expected = x[200:] @ weight + bias
    plain, refined = (
        np.linalg.norm(run_model(quantize_graph(model, smoothings, names), x[200:]) - expected)
        / np.linalg.norm(expected - expected.mean(0))
        for names in ([], ["weight"])
    )
    assert 0 < refined < plain < 0.02
