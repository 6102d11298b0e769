"""Every Python name that the first release documented, called as that release documented it."""

import io
import json
from dataclasses import is_dataclass

import numpy as np
import pytest
import torch

import emocue
from emocue import networks, writers
from emocue.batch import predict_files
from emocue.core.encoder_spec import EncoderSpec
from emocue.corpora import check
from emocue.corpora.loading import LOADERS
from emocue.encoders.extraction import extract
from emocue.evaluation.metrics import score
from emocue.media.recording import pair, transcribe
from emocue.networks.base import Network
from emocue.networks.batch import Batch
from emocue.networks.heads import Heads
from emocue.studies.running import run_study
from emocue.studies.study import read_study
from emocue.writers.evaluation import save as save_evaluation
from emocue.writers.report import render
from tests import toys
from tests.batch.samples import write_recorded_call
from tests.encoders.clips import write_wav
from tests.studies.data import write_corpus, write_study

TURNS = [("Ann", "You came!"), ("Bo", "I had to.")]
FIRST_COLUMNS = "conversation index speaker start end text emotion confidence sentiment shift"


@pytest.fixture(scope="module")
def result(base):
    return base.predict(TURNS, explain=True)


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    write_corpus(directory := tmp_path_factory.mktemp("contract"))
    return directory


@pytest.fixture(scope="module")
def corpus(data_directory):
    [table] = data_directory.glob("*.csv")
    features = {name: data_directory / f"{name}.npy" for name in ("text", "audio")}
    return emocue.load_corpus(table, features=features, columns=None, layout=None)


class Previous(Network):
    reach = 1

    def __init__(self, widths, labels, settings):
        super().__init__(widths, labels, settings)
        self.layer = torch.nn.Linear(2 * sum(widths.values()), settings.hidden)
        self.heads = Heads(settings.hidden, labels, settings)
        assert settings.options["layers"] == 1

    def encode(self, batch):
        assert isinstance(batch, Batch)
        assert len(batch.conversation) == len(batch.speaker) == len(batch.present["text"])
        own = torch.cat([batch.features[name] for name in self.modalities], dim=1)
        before = own.roll(1, 0) * (batch.position > 0)[:, None]
        return self.layer(torch.cat([own, before], dim=1)).relu()

    def loss(self, *arguments, **keywords):
        Previous.loss_was_called = True
        return super().loss(*arguments, **keywords)


def test_result_and_turn_attributes(result, tmp_path):
    turn = result[1]
    assert isinstance(result, emocue.Result)
    assert (len(result), turn.speaker, turn.text) == (2, *TURNS[1])
    assert turn.confidence == turn.probabilities[turn.emotion]
    assert turn.shift == (turn.sentiment != result[0].sentiment)
    assert turn.without["context"].keys() == turn.probabilities.keys()
    assert turn.emotion in str(result)
    assert "<iframe" in result._repr_html_()
    assert {*FIRST_COLUMNS.split(), "shift_probability", "modalities", "p_joy"} <= set(
        result.to_pandas()
    )
    for suffix in ("html", "xlsx", "csv", "jsonl"):
        result.save(str(tmp_path / f"call.{suffix}"))
    assert len(list(tmp_path.iterdir())) == 4


def test_predict_sources_and_keywords(base, tmp_path):
    base.warm()
    names = ["media", "features", "modalities", "columns", "speakers", "rttm", "whisper", "store"]
    tasks = []
    result = base.predict(
        [{"speaker": "Ann", "text": "Hi."}],
        explain=False,
        progress=lambda task, done, total: tasks.append(task),
        **dict.fromkeys(names),
    )
    assert (result[0].speaker, bool(tasks)) == ("Ann", True)
    (tmp_path / "a.csv").write_text("Said\nHello there.\n")
    conversations = emocue.read(tmp_path / "a.csv", columns={"text": "Said"})
    results = base.predict_many([conversations, ["Hello.", "Oh no."]], ray=None)
    assert list(map(len, results)) == [1, 2]
    with pytest.raises(emocue.EmocueError):
        base.predict(tmp_path / "missing.txt")
    assert issubclass(emocue.EmocueWarning, Warning)


def test_live_and_predict_files(base, tmp_path):
    recording = write_recorded_call(tmp_path)
    live = base.live()
    live.push("We have cancelled your booking.", speaker="Bo")
    assert live.push("That's not fair.", speaker="Ann", audio=str(recording)).shift is not None
    predict_files(str(tmp_path), str(tmp_path / "all.csv"), model=base, ray=None)
    assert "I love it!" in (tmp_path / "all.csv").read_text(encoding="utf-8")


def test_writers(result, tmp_path):
    writers.save(iter([result.predictions]), tmp_path / "all.jsonl")
    writers.dump([result.predictions], stream := io.StringIO(), "jsonl")
    assert stream.getvalue() == (tmp_path / "all.jsonl").read_text(encoding="utf-8") != ""
    assert {"table", "csv", "jsonl", "xlsx", "vtt", "html"} <= writers.FORMATS.keys()
    assert "<title>Mine" in render([result.predictions], title="Mine", folder=tmp_path)


def test_recording_and_extraction(tmp_path):
    recording = write_recorded_call(tmp_path)
    paired = pair(emocue.read(tmp_path / "call.vtt")[0], recording)
    [measured] = extract([paired], {"audio": EncoderSpec(name="prosody")}, ray=None)
    assert measured.features["audio"].present.tolist() == [True, True]
    silence = write_wav(tmp_path / "silence.wav", np.zeros(16_000))
    with pytest.warns(emocue.EmocueWarning, match="no speech"):
        assert len(transcribe(str(silence))) == 0


def test_corpus(corpus):
    assert list(map(len, (corpus.train, corpus.dev, corpus.test))) == [24, 6, 6]
    assert is_dataclass(report := check(corpus))
    assert list(report.splits) == ["train", "dev", "test"]
    for loader in LOADERS.values():
        assert all(hasattr(loader, name) for name in ("LAYOUTS", "recognises", "load"))


def test_own_network_trains_saves_exports_and_evaluates(corpus, tmp_path):
    networks.register("previous", Previous)
    settings = {"network": "previous", "epochs": 1, "hidden": 8, "options": {"layers": 1}}
    trained = emocue.train(corpus, preset=None, settings=settings)
    assert Previous.loss_was_called
    trained.save(str(tmp_path / "model"))
    model = emocue.load(str(tmp_path / "model"), runtime="torch")
    assert toys.have_equal_weights(model, trained)
    model.export(str(tmp_path / "shipped"))
    assert emocue.load(str(tmp_path / "shipped")).predict(corpus.test)[0].emotion

    evaluation = emocue.evaluate(model, corpus.test)
    low, high = evaluation.emotion.interval
    assert low <= evaluation.emotion.weighted_f1 <= high
    assert 0 <= evaluation.emotion.classes["joy"].recall <= 100
    assert isinstance(evaluation.notes, tuple)
    rescored = score(model.predict(corpus.test).predictions, model.labels)
    assert rescored.emotion.weighted_f1 == evaluation.emotion.weighted_f1
    save_evaluation(evaluation, tmp_path / "scores.json")
    assert json.loads((tmp_path / "scores.json").read_text()).keys() == evaluation.to_dict().keys()
    inputs, outputs = model.embed(corpus.test)
    assert len(inputs) == len(outputs) == evaluation.emotion.count
    assert isinstance(outputs, np.ndarray)


def test_study(data_directory, tmp_path):
    study = read_study(str(write_study(data_directory, "confusion = false")), seeds=1)
    (outcome,) = run_study(study, str(tmp_path / "runs"), ray=None)
    (row,) = outcome.rows
    assert row.variant.name
    (scores,) = outcome.scores(row, "test", "emotion").values()
    assert 0 < scores.weighted_f1 <= 100
