import shutil
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import emocue
from emocue import networks
from emocue.core.errors import EmocueWarning, ModelError, OutputError
from emocue.export.outline import Outline
from emocue.inference import graph_files
from emocue.inference.onnx_runtime import OnnxRuntime
from emocue.infra.onnx import create_session
from emocue.networks.base import Network
from emocue.networks.heads import Heads
from emocue.torch_backend.classifier import TorchRuntime
from tests import toys
from tests.export.samples import (
    TURNS,
    compute_probabilities,
    predict_turns,
    read_report,
    start_core_only_run,
    train_small_model,
)


class RunningMean(Network):
    def __init__(self, widths, labels, settings):
        super().__init__(widths, labels, settings)
        self.layer = nn.Linear(widths["text"], 8)
        self.heads = Heads(8, labels, settings)

    def encode(self, batch):
        return self.layer(batch.features["text"]).cumsum(0) / (batch.position[:, None] + 1)


class Untraceable(RunningMean):
    def encode(self, batch):
        return super().encode(batch) * (2 if batch.speaker.any() else 1)


@pytest.fixture
def exported(onnx_model, tmp_path):
    onnx_model.export(tmp_path / "exported")
    return tmp_path / "exported"


def test_export_needs_no_torch_encoder_cache_or_network(
    onnx_model, exported, tiny_encoder, tmp_path
):
    moved = exported.rename(tmp_path / "moved")
    hidden = tiny_encoder.rename(tmp_path / "hidden")
    try:
        report = read_report(start_core_only_run(moved, tmp_path / "cache"))
    finally:
        hidden.rename(tiny_encoder)
    expected = predict_turns(onnx_model)
    assert report == {"probabilities": expected, "assembled": False, "connections": 0}
    assert not (tmp_path / "cache").exists()


def test_format_1_export_gives_its_stored_probabilities(tmp_path):
    fixture = Path(__file__).with_name("export-format-1")
    emocue.load(fixture / "model").export(tmp_path / "copy")
    for directory in (fixture / "model", tmp_path / "copy"):
        result = emocue.load(directory).predict(TURNS)
        got = [list(turn.probabilities.values()) for turn in result]
        assert np.allclose(got, np.loadtxt(fixture / "probabilities.txt"), atol=1e-3)


def test_export_command_overwrites_only_on_request(model_directory, onnx_model, tmp_path):
    arguments = ["export", "--model", model_directory, "-o", tmp_path / "out"]
    statuses = [toys.run_cli(*arguments, *flags).returncode for flags in ([], [], ["--overwrite"])]
    assert statuses == [0, 2, 0]
    emocue.load(tmp_path / "out").export(tmp_path / "again")
    assert predict_turns(emocue.load(tmp_path / "again")) == predict_turns(onnx_model)
    with pytest.raises(OutputError, match="not just a model"):
        onnx_model.export(tmp_path, overwrite=True)


def test_compile_command_lets_a_format_1_model_run_without_torch(tmp_path):
    released = Path(__file__).parents[1] / "inference/released/format-1/model"
    process = toys.run_cli("compile", directory := shutil.copytree(released, tmp_path / "model"))
    assert (process.returncode, process.stdout) == (0, "")
    model = emocue.load(directory, runtime="auto")
    assert Outline.from_bytes(model.checkpoint.outline).is_compiled_from(model.checkpoint)
    assert isinstance(model.runtime, OnnxRuntime)


@pytest.mark.parametrize(
    "name", ["graphs.json", "network.onnx", "network.data", "encoder.data", "tokenizer.json"]
)
def test_incomplete_export_names_the_missing_file(exported, name):
    (exported / name).unlink()
    with pytest.raises(ModelError, match=f"{name}: no such file.*export the model again"):
        emocue.load(exported).warm()


def test_export_of_a_newer_format_asks_for_an_upgrade(exported):
    (exported / graph_files.MANIFEST).write_text('{"format_version": 99}')
    with pytest.raises(ModelError, match=r"format 99.*Upgrade"):
        emocue.load(exported).warm()


@pytest.mark.parametrize(
    ("name", "inputs", "outputs"),
    [
        ("encoder.onnx", ["ids", "pooling"], ["features"]),
        ("network.onnx", ["text", "text_present", "speaker"], ["emotion", "sentiment", "shift"]),
    ],
)
def test_graphs_have_the_documented_inputs_and_outputs(exported, name, inputs, outputs):
    session = create_session(exported / name)
    assert [value.name for value in session.get_inputs()] == inputs
    assert [value.name for value in session.get_outputs()] == outputs


def test_saved_custom_network_runs_without_being_registered(tmp_path, monkeypatch):
    corpus = toys.attach_features(toys.build_corpus())
    with monkeypatch.context() as patch:
        patch.setitem(networks._NETWORKS, "running_mean", RunningMean)
        model = train_small_model(corpus, network="running_mean")
        expected = np.concatenate([compute_probabilities(model, [one]) for one in corpus.test])
        model.export(tmp_path / "exported")
        model.save(tmp_path / "saved")
    assert isinstance(model.runtime, TorchRuntime)
    for name in ("exported", "saved"):
        got = compute_probabilities(emocue.load(tmp_path / name), corpus.test)
        assert np.allclose(got, expected, atol=1e-5)


def test_untraceable_network_is_saved_and_runs_in_torch(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setitem(networks._NETWORKS, "untraceable", Untraceable)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    model = train_small_model(toys.build_corpus(), network="untraceable", encoder=str(tiny_encoder))
    with pytest.warns(EmocueWarning, match="'untraceable' cannot be converted.*It is saved"):
        model.save(tmp_path / "saved")
    with pytest.warns(EmocueWarning, match="'untraceable' cannot be converted.*Using PyTorch"):
        assert emocue.load(tmp_path / "saved").predict(["Hooray!"])[0].emotion
