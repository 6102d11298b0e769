import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import emocue
from emocue.core.conversation import Features
from emocue.core.errors import EmocueWarning, InputError, ModelError, OutputError
from emocue.inference import runtime
from tests import toys

CORPUS = toys.attach_features(toys.build_corpus())
RELEASED = Path(__file__).parent / "released"


@pytest.fixture(scope="module")
def model():
    return emocue.train(CORPUS, settings={"hidden": 16, "epochs": 2, "folded": False})


@pytest.fixture
def directory(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def test_saved_model_predicts_like_the_trained_model(model, directory):
    loaded = emocue.load(directory)
    for got, expected in zip(loaded.predict(CORPUS.test), model.predict(CORPUS.test), strict=True):
        assert got.probabilities == pytest.approx(expected.probabilities, abs=1e-5)
    assert loaded.history == model.history
    names = {path.name for path in directory.iterdir()}
    assert names == {
        "config.json",
        "weights.safetensors",
        "README.md",
        "history.csv",
        "outline.zip",
    }


@pytest.mark.parametrize("directory", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_released_format_gives_its_stored_probabilities(directory):
    """These directories are never regenerated: later releases must open them as they are."""
    turns = emocue.load(directory / "model").predict(
        directory / "input.csv", features={m: directory / f"{m}.npy" for m in ("text", "audio")}
    )
    expected = json.loads((directory / "probabilities.json").read_text())
    assert [turn.probabilities for turn in turns] == [pytest.approx(p, abs=1e-4) for p in expected]


def test_chunked_conversation_scores_like_the_whole(model, monkeypatch):
    utterances = sum((c.utterances for c in CORPUS.conversations), ())
    [long] = toys.attach_features(
        replace(CORPUS, conversations=(replace(CORPUS.test[0], utterances=utterances),))
    ).conversations
    whole = model.predict(long)
    monkeypatch.setattr(runtime, "CHUNK_ROWS", 20)
    for a, b in zip(whole, model.predict(long), strict=True):
        assert b.probabilities == pytest.approx(a.probabilities, abs=1e-5)
        assert b.shift_probability == pytest.approx(a.shift_probability, abs=1e-5)


def edit_config(change):
    def apply_change(directory):
        config = json.loads((directory / "config.json").read_text())
        change(config)
        (directory / "config.json").write_text(json.dumps(config))

    return apply_change


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no such model directory"),
        (lambda f: (f / "config.json").unlink(), "config.json: no such file"),
        (lambda f: (f / "config.json").write_text("{"), "config.json: it is corrupt"),
        (lambda f: (f / "config.json").write_text("[]"), "config.json: it is corrupt"),
        (lambda f: (f / "weights.safetensors").unlink(), "weights.safetensors: no such file"),
        (lambda f: (f / "weights.safetensors").write_bytes(b"x"), "checksum"),
        (edit_config(lambda c: c.pop("labels")), "labels: field required"),
        (edit_config(lambda c: c.update(format_version=99)), "newer emocue"),
        (edit_config(lambda c: c["settings"].update(hidden=8)), "do not fit"),
    ],
)
def test_corrupt_directory_error_names_the_cause(directory, damage, message):
    damage(directory)
    with pytest.raises(ModelError, match=message):
        emocue.load(directory).predict(CORPUS.test)


def test_save_overwrites_only_a_model_and_only_on_request(model, directory):
    with pytest.raises(OutputError, match="overwrite=True"):
        model.save(directory)
    model.save(directory, overwrite=True)
    (directory / "notes.txt").write_text("mine")
    with pytest.raises(OutputError, match="not just a model"):
        model.save(directory, overwrite=True)
    assert [path.name for path in directory.parent.iterdir()] == ["model"]


def test_named_feature_columns_are_matched_by_name():
    def name_columns(conversation, order):
        audio = conversation.features["audio"]
        columns = tuple("abcd"[i] for i in order)
        features = {"audio": Features(audio.values[:, order], audio.present, columns)}
        return replace(conversation, features=features)

    corpus = replace(
        CORPUS, conversations=tuple(name_columns(c, [0, 1, 2, 3]) for c in CORPUS.train)
    )
    model = emocue.train(corpus, settings={"hidden": 8, "epochs": 1, "modalities": "audio"})
    one = CORPUS.test[0]
    assert list(model.predict(name_columns(one, [3, 1, 0, 2]))) == list(model.predict(one))
    with pytest.raises(InputError, match="lack 1 of the 4 columns"):
        model.predict(name_columns(one, [0, 1, 2]))


def test_missing_or_narrow_features_are_refused(model):
    one = CORPUS.test[0]
    narrow = Features(np.zeros((len(one), 2), np.float32), np.ones(len(one), bool))
    with pytest.raises(InputError, match="2 wide"):
        model.predict(replace(one, features={"audio": narrow}))
    with pytest.raises(InputError, match=r"features.*text"):
        model.predict(["Hello."])


def test_interrupted_overwrite_keeps_the_old_model(model, directory, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(directory, overwrite=True)
    assert toys.have_equal_weights(emocue.load(directory), model)
    assert list(directory.parent.iterdir()) == [directory]


def test_overwrite_keeps_private_permissions(model, directory):
    directory.chmod(0o700)
    model.save(directory, overwrite=True)
    assert directory.stat().st_mode & 0o777 == 0o700


def test_save_refuses_the_working_directory(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OutputError, match="working directory"):
        model.save(".")


def test_save_and_load_expand_the_home_directory(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    model.save("~/mine")
    assert toys.have_equal_weights(emocue.load("~/mine"), model)


def test_load_warns_when_a_directory_has_a_bundled_name(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("base")
    with pytest.warns(EmocueWarning, match=r"\./base"):
        emocue.load("base")
    assert toys.have_equal_weights(emocue.load("./base"), model)
