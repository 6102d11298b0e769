from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import emocue
from emocue.core.errors import SettingsError
from emocue.core.progress import ignore_progress
from emocue.export.graph_cache import get_cache_directory, load_graphs
from emocue.inference import onnx_runtime
from emocue.inference.onnx_runtime import OnnxRuntime
from emocue.infra.onnx import has_cuda_provider
from emocue.pipeline.model import Model
from emocue.torch_backend.classifier import TorchRuntime
from tests.export.samples import compute_probabilities, generate_conversation

CONVERSATIONS = [generate_conversation(turn_count) for turn_count in (1, 2, 9, 70, 600)]


@pytest.fixture(scope="module")
def measure_error(model_directory):
    """Returns a runtime's largest deviation from fp32 PyTorch, relative to the spread."""
    reference = emocue.load(model_directory, runtime="torch")
    assert isinstance(reference.runtime, TorchRuntime)
    expected = compute_probabilities(reference, CONVERSATIONS)

    def measure_runtime(runtime):
        got = compute_probabilities(Model(reference.checkpoint, runtime), CONVERSATIONS)
        return np.abs(got - expected).max() / expected.std(0).mean()

    return measure_runtime


def test_int8_graphs_agree_with_torch_at_every_length(onnx_model, measure_error):
    assert onnx_model.runtime.manifest.encoder.fp32_products == 0
    assert measure_error(onnx_model.runtime) < 0.05


def test_fp32_graphs_agree_with_torch_on_the_cpu(onnx_model, measure_error):
    load_graphs(onnx_model.checkpoint, ignore_progress, "fp32")
    assert measure_error(OnnxRuntime(get_cache_directory(onnx_model.checkpoint, "fp32"))) < 0.005


@pytest.mark.skipif(not has_cuda_provider(), reason="needs a GPU and onnxruntime-gpu")
def test_auto_runtime_uses_the_cuda_provider(model_directory, measure_error):
    runtime = emocue.load(model_directory, runtime="auto").runtime
    assert runtime.cuda
    assert measure_error(runtime) < 0.05


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_torch_runtime_in_bf16_agrees_with_fp32_on_the_gpu(onnx_model, measure_error):
    runtime = TorchRuntime.load(onnx_model.checkpoint, bf16=True)
    assert runtime.classifier.device.type == "cuda"
    assert measure_error(runtime) < 0.2


def test_result_depends_on_neither_batch_nor_thread_count(onnx_model, monkeypatch):
    monkeypatch.setattr(onnx_runtime, "count_usable_cores", lambda: 1)
    separate = [compute_probabilities(onnx_model, [one]) for one in CONVERSATIONS]
    monkeypatch.setattr(onnx_runtime, "count_usable_cores", lambda: 3)
    assert np.array_equal(
        compute_probabilities(onnx_model, CONVERSATIONS), np.concatenate(separate)
    )
    assert np.array_equal(compute_probabilities(onnx_model, CONVERSATIONS[2:3]), separate[2])
    with ThreadPoolExecutor(6) as pool:
        concurrent = pool.map(lambda c: compute_probabilities(onnx_model, [c]), CONVERSATIONS * 3)
    assert all(map(np.array_equal, concurrent, separate * 3, strict=True))


def test_turn_without_text_gets_no_label(onnx_model):
    assert [turn.emotion is None for turn in onnx_model.predict(["", "Hello.", " "])] == [1, 0, 1]


def test_runtime_argument_overrides_the_environment(model_directory, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("EMOCUE_RUNTIME", "torch")
    assert isinstance(emocue.load(model_directory).runtime, TorchRuntime)
    assert isinstance(emocue.load(model_directory, runtime="auto").runtime, OnnxRuntime)
    monkeypatch.setenv("EMOCUE_RUNTIME", "fast")
    with pytest.raises(SettingsError, match=r"EMOCUE_RUNTIME='fast'.*auto, onnx, torch"):
        emocue.load(model_directory)
