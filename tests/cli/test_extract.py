import pytest
import typer
from typer.testing import CliRunner

import emocue
from emocue.cli.extract import extract
from emocue.core.errors import InputError, SettingsError
from emocue.encoders import audio_slicing
from tests.encoders.clips import voice, write_wav


def run_extract(*arguments):
    app = typer.Typer()
    app.command()(extract)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def table(tmp_path):
    rows = ["conversation,media,emotion"]
    for n in range(6):
        write_wav(tmp_path / f"{n}.wav", voice(0.3 + n / 10, 120 + 20 * n))
        rows.append(f"{n},{n}.wav,{'joy' if n % 2 else 'sadness'}")
    (tmp_path / "clips.csv").write_text("\n".join(rows))
    return tmp_path / "clips.csv"


def test_train_and_predict_reuse_extracted_store(tmp_path, table, monkeypatch):
    store = tmp_path / "store"
    result = run_extract(table, "-o", store, "--set", "audio_encoder=prosody")
    assert "audio (prosody): 6 of 6 utterances" in result.stderr

    monkeypatch.setattr(audio_slicing, "slice_clips", None)
    settings = {"audio_encoder": "prosody", "epochs": 1, "hidden": 8}
    model = emocue.train(emocue.load_corpus(table), settings=settings, store=store)
    assert [turn.modalities for turn in model.predict(table, store=store)] == [("audio",)] * 6

    model.save(tmp_path / "model")
    assert "6 of 6" in run_extract(table, "-o", store, "--model", tmp_path / "model").stderr


def test_extract_explains_empty_result(tmp_path, table):
    with pytest.raises(SettingsError, match="nothing to extract"):
        run_extract(table, "-o", tmp_path / "store", "--set", "modalities=visual")
    table.write_text("text,emotion\nHello.,joy\n")
    with pytest.raises(InputError, match="'media' column"):
        run_extract(table, "-o", tmp_path / "store")
    assert not (tmp_path / "store").exists()
