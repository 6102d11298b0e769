import os
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import emocue
from emocue.core.encoder_spec import EncoderSpec
from emocue.core.errors import EmocueWarning, ModelError
from emocue.core.progress import ignore_progress
from emocue.export import graph_cache
from emocue.export.graph_cache import get_cache_directory, load_graphs
from emocue.export.outline import Outline
from emocue.inference import graph_files
from emocue.inference.checkpoint import OUTLINE, list_bundled_models, read_checkpoint
from emocue.infra import cache
from emocue.pipeline.model import Model
from tests.export.samples import (
    compute_probabilities,
    generate_conversation,
    predict_turns,
    read_report,
    start_core_only_run,
)


@pytest.fixture(autouse=True)
def _use_empty_cache(onnx_model, tmp_path, monkeypatch):
    monkeypatch.setenv("EMOCUE_CACHE", str(tmp_path / "cache"))


def replace_config(checkpoint, **changes):
    return replace(checkpoint, config=checkpoint.config.model_copy(update=changes))


@pytest.mark.parametrize("name", list_bundled_models())
def test_bundled_model_ships_a_current_and_small_outline(name):
    checkpoint = read_checkpoint(list_bundled_models()[name])
    outline = Outline.from_bytes(checkpoint.outline)
    assert outline, f"Run: emocue compile src/emocue/bundled/{name}"
    assert outline.is_compiled_from(checkpoint), f"Run: emocue compile src/emocue/bundled/{name}"
    assert len(checkpoint.outline) < 1_000_000


def test_concurrent_first_runs_need_no_torch_and_assemble_once(
    model_directory, onnx_model, tmp_path
):
    (abandoned := tmp_path / "graphs/.emocue-killed/new").mkdir(parents=True)
    processes = [start_core_only_run(model_directory, tmp_path) for _ in range(2)]
    reports = list(map(read_report, processes))
    assert sorted(report.pop("assembled") for report in reports) == [False, True]
    assert reports == [{"probabilities": predict_turns(onnx_model), "connections": 0}] * 2
    assert not abandoned.exists()


def test_model_without_outline_names_the_install_command(model_directory, tmp_path):
    copy = shutil.copytree(model_directory, tmp_path / "old", ignore=lambda *_: [OUTLINE])
    message = read_report(start_core_only_run(copy, tmp_path))["error"]
    assert "pip install" in message
    assert "[train]" in message
    assert "emocue compile" in message


def test_model_without_outline_borrows_one_of_the_same_structure(
    model_directory, onnx_model, monkeypatch
):
    monkeypatch.setattr(graph_cache, "can_compile", lambda: False)
    monkeypatch.setattr(graph_cache, "list_bundled_models", lambda: {"tiny": model_directory})
    original = onnx_model.checkpoint
    tuned = {k: v * 2 for k, v in original.weights.items() if "lora_B" in k or "heads" in k}
    adapted = replace(original, weights=original.weights | tuned, outline=b"")
    conversations = [generate_conversation(30)]
    got, expected, before = (
        compute_probabilities(model, conversations)
        for model in (Model(adapted, "onnx"), Model(adapted, "torch"), onnx_model)
    )
    assert np.abs(got - expected).max() < 0.05 * np.abs(before - expected).max()

    settings = adapted.config.settings.model_copy(update={"skip": False})
    with pytest.raises(ModelError, match="'train' extra"):
        Model(replace_config(adapted, settings=settings), "onnx").warm()


def test_outline_is_stale_only_after_a_change_to_the_graphs(onnx_model):
    checkpoint = onnx_model.checkpoint
    outline = Outline.from_bytes(checkpoint.outline)

    def is_current(**changes):
        settings = checkpoint.config.settings.model_copy(update=changes)
        return outline.is_compiled_from(replace_config(checkpoint, settings=settings))

    assert is_current(epochs=99, learning_rate=1.0, sentiment_weight=0.9)
    assert not any([is_current(window_tokens=64), is_current(past=1), is_current(shift_weight=0)])
    shifted = {name: values + 1 for name, values in checkpoint.weights.items()}
    assert not outline.is_compiled_from(replace(checkpoint, weights=shifted))


def test_outline_holds_no_weights_or_paths_and_detects_corruption(model_directory):
    with zipfile.ZipFile(model_directory / OUTLINE) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert len(content) < 300_000  # The tiny encoder's weights are 6.5 MB.
    assert b"site-packages" not in content
    data = bytearray((model_directory / OUTLINE).read_bytes())
    data[len(data) // 2] ^= 0x80
    assert Outline.from_bytes(bytes(data)) is None


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        (graph_files.MANIFEST, "truncated"),
        (graph_files.NETWORK, "deleted"),
        (graph_files.NETWORK_WEIGHTS, "flipped"),
        (graph_files.ENCODER_WEIGHTS, "flipped"),
        (graph_files.TOKENIZER, "truncated"),
    ],
)
def test_corrupt_graphs_are_rebuilt(model_directory, onnx_model, name, damage):
    path = emocue.load(model_directory, runtime="onnx").runtime.directory / name
    data = bytearray(original := path.read_bytes())
    data[len(data) // 2] ^= 0x80
    path.write_bytes(data[: len(data) // 3] if damage == "truncated" else data)
    if damage == "deleted":
        path.unlink()
    assert predict_turns(emocue.load(model_directory, runtime="onnx")) == predict_turns(onnx_model)
    assert path.read_bytes() == original


def test_loaded_model_survives_deletion_of_the_cache(model_directory, tmp_path):
    model = emocue.load(model_directory, runtime="onnx")
    model.warm()
    shutil.rmtree(tmp_path / "cache")
    assert all(turn.emotion for turn in model.predict(["What a lovely table."] * 200))


def test_least_recently_used_graphs_are_evicted(onnx_model, monkeypatch):
    size = sum(path.stat().st_size for path in onnx_model.runtime.directory.iterdir())
    monkeypatch.setattr(cache, "MAX_BYTES", 2 * size)
    weights = onnx_model.checkpoint.weights
    a, b, c = (
        replace(onnx_model.checkpoint, weights={**weights, "seen": weights["seen"] + offset})
        for offset in range(3)
    )
    for age, checkpoint in enumerate((a, b)):
        os.utime(load_graphs(checkpoint, ignore_progress).directory, (age, age))
    for checkpoint in (a, c):
        load_graphs(checkpoint, ignore_progress)
    assert [get_cache_directory(one).exists() for one in (a, b, c)] == [True, False, True]


def test_changed_local_encoder_invalidates_graphs_and_outline(onnx_model, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    text = onnx_model.checkpoint.config.modalities["text"]
    text = text.model_copy(update={"encoder": EncoderSpec(name=str(encoder))})
    checkpoint = replace_config(onnx_model.checkpoint, modalities={"text": text})
    outline, before = Outline.from_bytes(checkpoint.outline), get_cache_directory(checkpoint)
    assert outline.is_compiled_from(checkpoint)
    (encoder / "model.safetensors").write_text("other weights")
    assert get_cache_directory(checkpoint) != before
    assert not outline.is_compiled_from(checkpoint)


def test_unwritable_cache_warns_once_and_gives_the_same_result(
    model_directory, onnx_model, tmp_path, monkeypatch
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EMOCUE_CACHE", str(tmp_path / "file"))
    model = emocue.load(model_directory, runtime="onnx")
    with pytest.warns(EmocueWarning, match="EMOCUE_CACHE") as warnings:
        results = [predict_turns(model), predict_turns(model)]
    assert len(warnings) == 1
    assert results == [predict_turns(onnx_model)] * 2
