"""Each network's ONNX graph against its PyTorch module."""

import numpy as np
import onnx_ir as ir
import onnxruntime
import pytest
import torch

from emocue.export.tracing import trace_network
from tests.networks.samples import build_network, generate_batch


def build_graph_inputs(batch):
    present = {f"{name}_present": flags for name, flags in batch.present.items()}
    return {
        k: t.numpy() for k, t in (batch.features | present | {"speaker": batch.speaker}).items()
    }


@pytest.mark.parametrize("name", ["graphsmile", "mmdfn", "m3net", "dialoguecrn", "sacl"])
def test_exported_graph_matches_module_at_any_length(name):
    values = {"propagation_bias": True, "text_batch_norm": True, "depth": 1, "lstm_layers": 1}
    network = (
        build_network(name, ("text", "audio"), window=16, **values).eval().requires_grad_(False)
    )
    graph = trace_network(network, build_graph_inputs(generate_batch([43])[0]), ())
    session = onnxruntime.InferenceSession(ir.to_proto(graph).SerializeToString())
    for length in (1, 7, 50):
        batch, _ = generate_batch([length], absent=0.3, speakers=20)
        batch.present["text"].logical_or_(~batch.present["audio"])
        with torch.no_grad():
            expected = network(batch).emotion
        (actual,) = session.run(["emotion"], build_graph_inputs(batch))
        np.testing.assert_allclose(actual, expected, atol=1e-4)
