"""The Python API accepts the usual argument types, and names an argument of a wrong type."""

import numpy as np
import pandas
import pytest

import emocue
from emocue.inference.checkpoint import save_checkpoint
from emocue.training import freeze_text
from tests import toys

SMALL = {"hidden": 8, "epochs": 1}
CORPUS = toys.attach_features(toys.build_corpus(12))


@pytest.fixture(scope="module")
def model():
    return emocue.train(CORPUS, settings=SMALL)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return toys.write_table(toys.build_corpus(12), tmp_path_factory.mktemp("table") / "data.csv")


@pytest.fixture(scope="module")
def frozen(table, tiny_encoder):
    return emocue.train(str(table), settings={**SMALL, "encoder": str(tiny_encoder), "tune": False})


def test_train_and_evaluate_accept_paths(frozen, table, tmp_path, monkeypatch):
    monkeypatch.setenv("EMOCUE_RUNTIME", "torch")
    save_checkpoint(frozen.checkpoint, tmp_path / "model")  # `save` would also compile it.
    loaded, corpus = emocue.load(tmp_path / "model"), emocue.load_corpus(table)
    named = emocue.evaluate(str(tmp_path / "model"), table)
    assert named.to_dict() == emocue.evaluate(loaded, corpus.test).to_dict()
    assert len(loaded.embed(table)[1]) == sum(map(len, corpus.conversations))


def test_train_and_evaluate_accept_conversations(model):
    assert toys.have_equal_weights(emocue.train(iter(CORPUS.conversations), settings=SMALL), model)
    [first, *_] = CORPUS.test
    assert emocue.evaluate(model, first).emotion.count == len(first)
    assert emocue.evaluate(model, CORPUS.conversations).emotion.count == sum(
        map(len, CORPUS.conversations)
    )
    assert [len(result) for result in model.predict_many(first)] == [len(first)]


def test_train_accepts_a_dataframe(frozen, table):
    frame = pandas.read_csv(table)
    assert toys.have_equal_weights(
        emocue.train(frame, settings=frozen.settings.model_dump()), frozen
    )


def test_precomputed_text_features_need_no_encoder(frozen, table, monkeypatch):
    corpus = freeze_text(emocue.load_corpus(table), frozen.settings)
    from_words = emocue.Model(frozen.checkpoint, "torch").embed(table)
    monkeypatch.setattr("emocue.torch_backend.text_encoder.TextEncoder", None)
    monkeypatch.setattr("emocue.pipeline.runtime_selection.load_graphs", None)
    fresh = emocue.Model(frozen.checkpoint, "auto")
    assert all(turn.emotion for turn in fresh.predict(corpus.test))
    assert np.allclose(fresh.embed(corpus.conversations)[1], from_words[1], atol=0.05)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda m: emocue.load(5), "`name`"),
        (lambda m: emocue.load(runtime=1), "`runtime`"),
        (lambda m: emocue.train(None), "not labelled data"),
        (lambda m: emocue.train([("Ann", "Hi.", "joy")]), "not labelled data"),
        (lambda m: emocue.train([]), "the data"),
        (lambda m: emocue.train("missing.csv"), "missing.csv"),
        (lambda m: emocue.train(CORPUS, settings="epochs=1"), "`settings`"),
        (lambda m: emocue.train(CORPUS, preset=1), "preset"),
        (lambda m: emocue.train(CORPUS, progress=True), "`progress`"),
        (lambda m: emocue.evaluate(CORPUS, m), "`model`"),
        (lambda m: emocue.evaluate(m, []), "no labelled row"),
        (lambda m: emocue.evaluate(m, m.predict(CORPUS.test)), "not labelled data"),
        (lambda m: emocue.evaluate(m, CORPUS, modalities=1), "`modalities`"),
        (lambda m: emocue.evaluate(m, CORPUS, split=1), "split"),
        (lambda m: m.predict(CORPUS), "Corpus"),
        (lambda m: m.predict(["Hi."], media=1), "`media`"),
        (lambda m: m.predict(["Hi."], features="voice.npy"), "`features`"),
        (lambda m: m.predict(["Hi."], features={"audio": np.ones((1, 4))}), "`features`"),
        (lambda m: m.predict(["Hi."], columns=["Body"]), "`columns`"),
        (lambda m: m.predict(["Hi."], speakers=["Ann", "Bo"]), "`speakers`"),
        (lambda m: m.predict(["Hi."], progress=None), "`progress`"),
        (lambda m: list(m.predict_many(1)), "int"),
        (lambda m: list(m.predict_many([["Hi."]], explian=True)), "`explian`"),
        (lambda m: list(m.predict_many([["Hi."]], ray=True)), "`ray`"),
        (lambda m: m.embed([]), "nothing to embed"),
        (lambda m: m.save(None), "`path`"),
        (lambda m: m.export(None), "`path`"),
        (lambda m: m.live().push(("Ann", "Hi.")), "tuple"),
        (lambda m: m.live().push("Hi.", audio=np.zeros(9)), "`audio`"),
        (lambda m: m.live().push("Hi.", features=[1, 2]), "`features`"),
        (lambda m: emocue.read(5), "`source`"),
        (lambda m: emocue.read("a.csv", columns=["Body"]), "`columns`"),
        (lambda m: emocue.load_corpus(None), "`path`"),
        (lambda m: emocue.load_corpus("a.csv", features="voice.npy"), "`features`"),
        (lambda m: emocue.Result(()).save(None), "`path`"),
    ],
)
def test_argument_of_wrong_type_is_named(model, call, expected):
    with pytest.raises(emocue.EmocueError, match=expected):
        call(model)
