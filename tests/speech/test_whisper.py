import json
import re
import shutil

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from emocue.core.errors import ModelError
from emocue.infra.hub import locate_model
from emocue.speech.alignment import decode_tokens
from emocue.speech.whisper import FULL_CONTEXT, Whisper
from emocue.speech.whisper_files import locate_whisper
from tests.media.signals import read_audio


@pytest.fixture(scope="module")
def german(shared):
    return read_audio(shared / "data/emodb/03a02Nc.opus")


def check_transcribes_german(whisper, samples):
    encoding = whisper.encode_window(samples, whisper.context)
    assert whisper.detect_language(encoding)["de"] > 0.8
    [hypothesis] = whisper.decode_batch([encoding], "de")
    assert "abgeben" in decode_tokens(hypothesis.tokens)
    assert len(hypothesis.token_times) == len(hypothesis.tokens) + 1


def test_decode_batch_matches_faster_whisper(shared, tmp_path):
    from faster_whisper import WhisperModel

    directory = shutil.copytree(locate_whisper("tiny"), tmp_path / "model")
    shutil.copy(locate_model("openai/whisper-tiny") / "tokenizer.json", directory)
    samples = read_audio(shared / "data/calls/sample.flac")[230_000:285_000]
    whisper = Whisper(str(directory))
    [hypothesis] = whisper.decode_batch([whisper.encode_window(samples, FULL_CONTEXT)], "en")
    peer = WhisperModel(str(directory), "cpu", compute_type="int8")
    [segment], _ = peer.transcribe(samples, "en", beam_size=1, without_timestamps=True)
    assert "originally from Chicago" in segment.text
    actual, expected = decode_tokens(hypothesis.tokens), segment.text
    assert re.findall(r"\w+", actual)[-4:] == re.findall(r"\w+", expected)[-4:]


def test_whisper_converts_fine_tuned_checkpoint_without_lang_to_id(tmp_path, german, monkeypatch):
    """Such checkpoints may also have bfloat16 weights and no tokenizer.json."""
    source = locate_model("openai/whisper-tiny")
    for name in ("config.json", "vocab.json", "merges.txt", "added_tokens.json"):
        shutil.copy(source / name, tmp_path)
    weights = load_file(source / "model.safetensors")
    weights = {key: np.asarray(value, ml_dtypes.bfloat16) for key, value in weights.items()}
    save_file(weights, tmp_path / "model.safetensors")
    monkeypatch.setenv("EMOCUE_CACHE", str(tmp_path / "cache"))
    check_transcribes_german(Whisper(str(tmp_path)), german)


def test_whisper_loads_ctranslate2_directory_without_lang_ids(tmp_path, german):
    directory = shutil.copytree(locate_whisper("tiny"), tmp_path / "model")
    config = json.loads((directory / "config.json").read_text())
    (directory / "config.json").write_text(json.dumps(config | {"lang_ids": []}))
    vocabulary = json.loads((directory / "vocabulary.json").read_text())
    (directory / "vocabulary.json").unlink()
    (directory / "vocabulary.txt").write_text("\n".join(vocabulary) + "\n", "utf-8")
    check_transcribes_german(Whisper(str(directory)), german)


@pytest.mark.parametrize("config", [None, "{", '{"model_type": "bert"}', "{}"])
def test_whisper_rejects_other_directory(tmp_path, config):
    if config:
        (tmp_path / "config.json").write_text(config)
    with pytest.raises(ModelError, match="cannot be loaded as Whisper"):
        Whisper(str(tmp_path))
