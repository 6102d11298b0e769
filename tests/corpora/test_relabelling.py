"""Label spellings, `label_map`, and the labels of a result table."""

import csv
import json

import pytest
from typer.testing import CliRunner

import emocue
from emocue import corpora
from emocue.core.errors import EmocueWarning, InputError
from emocue.corpora.relabelling import check_label_origin, relabel_corpus

pytestmark = pytest.mark.filterwarnings("error::emocue.core.errors.EmocueWarning")
TEXTS = ["I hate this, it is outrageous!", "The bus leaves at nine.", "This is wonderful news!"]


@pytest.fixture
def write_table(tmp_path):
    def write_labels(labels):
        rows = (f'"{TEXTS[index % 3]}",{label}\n' for index, label in enumerate(labels))
        (path := tmp_path / "data.csv").write_text("text,emotion\n" + "".join(rows))
        return path

    return write_labels


def list_emotions(corpus):
    return [u.emotion for c in corpus.conversations for u in c.utterances]


def test_load_corpus_unifies_spellings_but_not_classes(write_table):
    labels = ["Angry", "Happiness", "sad", "happy", "excited", "Excitement", "excited", "annoyed"]
    expected = ["anger", "joy", "sadness", "joy", "excited", "excited", "excited", "annoyed"]
    assert list_emotions(corpora.load_corpus(write_table(labels))) == expected


def test_label_map_matches_any_spelling_and_overrides_unification(write_table):
    path = write_table(["Frustrated", "happy", "joy", "xxx"])
    label_map = {"frustration": "anger", "happy": "happy", "joy": "joy", "XXX": ""}
    corpus = corpora.load_corpus(path, label_map=label_map)
    assert list_emotions(corpus) == ["anger", "happy", "joy", None]
    with pytest.warns(EmocueWarning, match="no label 'frustartion'"):
        corpora.load_corpus(path, label_map={"frustartion": "anger"})


def test_labels_take_spellings_of_model(write_table):
    corpus = corpora.load_corpus(write_table(["joy", "anger"]))
    assert list_emotions(relabel_corpus(corpus, spellings=["happy", "angry"])) == ["happy", "angry"]


def test_evaluate_ignores_spelling(base, write_table):
    expected = emocue.evaluate(base, write_table(["anger", "neutral", "joy"])).to_dict()
    path = write_table(["Angry", "calm", "Happiness"])
    assert emocue.evaluate(base, path, label_map={"calm": "neutral"}).to_dict() == expected


def test_check_command_applies_label_map(write_table):
    from emocue.cli import app

    path = write_table(["Angry", "frustration", "meh"])
    arguments = ["check", str(path), "--json", "--label-map", "frustration=anger,meh=neutral"]
    report = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert report["splits"]["train"]["emotions"] == {"anger": 2, "neutral": 1}


@pytest.fixture
def save_result(base, write_table, tmp_path):
    """Predict on a table with `labels`, correct the saved result's first row, and reverse it."""

    def save_corrected(labels, correction=None):
        base.predict(write_table(labels)).save(path := tmp_path / "result.csv")
        rows = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
        rows[0]["emotion"] = correction or rows[0]["emotion"]
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(reversed(rows))
        return path

    return save_corrected


def test_evaluate_on_result_uses_input_labels(base, save_result, write_table):
    labels = ["fear", "neutral", "sadness"]
    expected = emocue.evaluate(base, write_table(labels)).to_dict()
    path = save_result(labels)
    assert list_emotions(corpora.load_corpus(path)) == labels
    assert emocue.evaluate(base, path).to_dict() == expected | {"data": "result.csv"}


@pytest.mark.parametrize("correction", [None, "fear"])
def test_evaluate_rejects_result_without_input_labels(base, save_result, correction):
    path = save_result(["", "", ""], correction)
    with pytest.raises(InputError, match="scored against itself"):
        emocue.evaluate(base, path)
    emocue.evaluate(base, corpora.load_corpus(path, columns={"emotion": "emotion"}))


def test_corrected_result_trains_on_emotion_column(save_result):
    corpus = corpora.load_corpus(save_result(["", "", ""], "fear"))
    check_label_origin(corpus, is_evaluation=False)
    assert list_emotions(corpus) == ["fear", "neutral", "joy"]


def test_uncorrected_result_trains_with_warning(save_result):
    with pytest.warns(EmocueWarning, match="a model's predictions"):
        check_label_origin(corpora.load_corpus(save_result(["", "", ""])), is_evaluation=False)


def test_correction_fills_missing_input_label(save_result):
    corpus = corpora.load_corpus(save_result(["", "", "sadness"], "fear"))
    assert list_emotions(corpus) == ["fear", None, "sadness"]


def test_correction_that_contradicts_input_label_requires_column(save_result):
    path = save_result(["sadness", "neutral", "fear"], "fear")
    with pytest.raises(InputError, match="contradict"):
        emocue.train(path)
    for column, first in [("emotion", "fear"), ("input_emotion", "sadness")]:
        corpus = corpora.load_corpus(path, columns={"emotion": column})
        check_label_origin(corpus, is_evaluation=True)
        assert list_emotions(corpus)[0] == first
