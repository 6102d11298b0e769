import csv
import re
import shutil
from collections import Counter

import numpy as np
import pytest
from typer.testing import CliRunner

import emocue
from emocue.cli import app
from emocue.core.errors import EmocueWarning, SettingsError
from emocue.core.progress import ignore_progress
from emocue.studies.evaluation_sets import EvaluationSet
from emocue.studies.running import run_study
from emocue.studies.study import read_study
from emocue.studies.trial import Trial, TrialData, run_trial
from emocue.torch_backend.classifier import TorchRuntime
from emocue.training import presets
from tests import toys
from tests.corpora.files import pickle_fields, write_pickle
from tests.studies.data import write_corpus, write_study

GRID_STUDY = """
seeds = 2
baseline = "Full, depth=1"
best_test_epoch = true
[variants]
Full = {}
"=Same" = { residual = true }
[grid]
depth = [1, 2]
[evaluations.voice]
modalities = ["audio"]
"""


def run_tiny_study(directory, text="", progress=ignore_progress, **changes):
    study = read_study(write_study(directory, text), **{"confusion": False, **changes})
    (result,) = run_study(study, directory / "out", progress=progress)
    return result


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def directory(tmp_path):
    write_corpus(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    write_corpus(directory)
    return directory, run_tiny_study(directory, GRID_STUDY)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def test_study_score_matches_standalone_training(finished):
    directory, result = finished
    study = read_study(directory / "tiny.toml")
    corpus = emocue.load_corpus(study.data[0], features=study.features)
    model = emocue.train(corpus, settings={**study.settings, "seed": 1})
    row = read_csv(result.directory / "runs.csv")[1]
    for evaluation, options in {
        "dev": {"split": "dev"},
        "test": {},
        "voice": {"modalities": "audio"},
    }.items():
        expected = emocue.evaluate(model, corpus, **options).emotion.weighted_f1
        assert float(row[f"{evaluation}_emotion_weighted_f1"]) == pytest.approx(expected)


def test_tables_summarise_runs(finished):
    result = finished[1]
    summary, runs = (
        read_csv(result.directory / "results.csv"),
        read_csv(result.directory / "runs.csv"),
    )
    scores = [float(row["test_emotion_weighted_f1"]) for row in runs[:2]]
    assert float(summary[0]["Emotion: Test WF1"]) == pytest.approx(np.mean(scores))
    assert float(summary[0]["Emotion: Test WF1 (deviation)"]) == pytest.approx(
        np.std(scores, ddof=1)
    )
    assert float(summary[0]["Emotion: Best-test-epoch WF1"]) >= np.mean(scores) - 1e-9
    assert [bool(row["Emotion: p"]) for row in summary] == [False, True, False, True]
    assert summary[2]["Variant"] == "'=Same, depth=1"
    assert f"{np.mean(scores):.2f} ±" in (result.directory / "results.md").read_text("utf-8")
    assert (result.directory / "figures" / "sweep-depth.png").is_file()


def test_variants_with_the_same_settings_are_trained_once(finished):
    assert (finished[1].trained_count, sum(len(row.runs) for row in finished[1].rows)) == (4, 8)


def test_only_missing_and_damaged_runs_are_trained_again(finished, copy):
    first, second = sorted((copy / "out" / "runs").iterdir())[:2]
    shutil.rmtree(first)
    (second / "result.json").write_text("{")
    with pytest.warns(EmocueWarning, match="trained again"):
        resumed = run_tiny_study(copy, GRID_STUDY)
    assert resumed.trained_count == 2
    for before, after in zip(finished[1].rows, resumed.rows, strict=True):
        assert [r.result.scores for r in before.runs] == [r.result.scores for r in after.runs]


def test_runs_are_reused_until_data_changes(copy):
    assert run_tiny_study(copy, seeds=1, name="other").trained_count == 0
    write_corpus(copy, seed=1)
    assert run_tiny_study(copy, seeds=1, name="other").trained_count == 1


def test_changed_test_labels_invalidate_scores(copy):
    before = run_tiny_study(copy, seeds=1)
    table = copy / "talks.csv"
    rows = table.read_text().splitlines()
    table.write_text("\n".join(r.replace(",joy", ",anger") if ",test," in r else r for r in rows))
    after = run_tiny_study(copy, seeds=1)
    assert "joy" in before.scores(before.rows[0], "test", "emotion")[0].classes
    assert after.scores(after.rows[0], "test", "emotion")[0].classes["anger"].support > (
        before.scores(before.rows[0], "test", "emotion")[0].classes["anger"].support
    )


def test_saved_models_of_dev_only_study_score_test_later(directory):
    chosen = run_tiny_study(
        directory, seeds=1, dev_only=True, keep_models=True, best_test_epoch=True
    )
    (kept,) = chosen.rows[0].runs
    assert list(kept.result.scores) == ["dev"]
    assert not kept.result.best_epoch_f1
    assert emocue.load(kept.directory / "model").settings.hidden == 8

    tasks = set()
    tested = run_tiny_study(
        directory, seeds=1, tsne=True, confusion=True, progress=lambda t, *_: tasks.add(t)
    )
    assert not any(task.startswith("Training") for task in tasks)
    assert tested.scores(tested.rows[0], "test", "emotion")
    figures = sorted(path.name for path in (tested.directory / "figures").iterdir())
    assert figures == ["confusion-1-tiny.png", "tsne-1-tiny.png"]


def test_invalid_variant_fails_before_first_run(directory):
    with pytest.raises(SettingsError, match=r"Variant 'B'.*Did you mean 'depth'"):
        run_tiny_study(directory, "[variants]\nA = {}\nB = { dept = 2 }")
    assert not (directory / "out").exists()


def test_failed_run_does_not_stop_others(directory):
    result = run_tiny_study(
        directory, '[variants]\nFace = { modalities = ["visual"] }\nFull = {}', seeds=1
    )
    assert [len(row.runs) for row in result.rows] == [0, 1]
    assert result.failures[0].startswith("Face, seed 0: ")
    assert read_csv(result.directory / "results.csv")[0]["Emotion: Test WF1"] == ""


def test_peak_memory_is_measured_per_run(directory):
    result = run_tiny_study(directory, "[variants]\nWide = { hidden = 1500 }\nNarrow = {}", seeds=1)
    wide, narrow = (row.runs[0].result.peak_mb for row in result.rows)
    assert wide > narrow + 50


def test_frozen_encoder_runs_once_for_all_runs(directory, tiny_encoder):
    unread = shutil.copytree(
        tiny_encoder, directory / "encoder"
    )  # No other test has cached its rows.
    study = read_study(
        write_study(directory, '[evaluations]\nbare.style = "bare"\nvoice.modalities = ["audio"]'),
        seeds=2,
        settings={"encoder": str(unread), "tune": False},
    ).model_copy(update={"features": {"audio": directory / "audio.npy"}, "confusion": False})
    steps = []
    (result,) = run_study(study, directory / "out", progress=lambda *step: steps.append(step))
    for evaluation in ("bare", "voice"):
        assert len(result.scores(result.rows[0], evaluation, "emotion")) == 2
    passes = sum(task == "Encoding text" and done == total for task, done, total in steps)
    assert passes == len(["train", "dev", "test", "bare"])


def test_invalid_frozen_encoder_fails_only_its_runs(directory):
    variants = f"[variants]\nLost = {{ encoder = '{directory}' }}\nVoice.modalities = ['audio']"
    study = read_study(write_study(directory, variants), seeds=1, settings={"tune": False})
    changes = {"features": {"audio": directory / "audio.npy"}, "confusion": False}
    (result,) = run_study(study.model_copy(update=changes), directory / "out")
    assert [len(row.runs) for row in result.rows] == [0, 1]
    assert "not a text encoder" in result.failures[0]


def test_tuned_encoder_runs_once_for_modality_subsets(tmp_path, tiny_encoder, monkeypatch):
    corpus = toys.attach_features(toys.build_corpus(12), {"audio": 4})
    values = {"encoder": str(tiny_encoder), "epochs": 1, "hidden": 8}
    settings = presets.resolve_settings(corpus, None, values)
    trial = Trial("run", settings, tmp_path, keys={}, keep_model=True)
    sets = {
        "test": EvaluationSet.from_conversations(corpus.test),
        "words": EvaluationSet.from_conversations(corpus.test, ("text",)),
    }
    reads, read = [], TorchRuntime.encode_text

    def count_rows(runtime, windows, rows):
        if type(runtime) is TorchRuntime:  # Training scores dev with a subclass.
            reads.append(rows)
        return read(runtime, windows, rows)

    monkeypatch.setenv("EMOCUE_RUNTIME", "torch")
    monkeypatch.setattr(TorchRuntime, "encode_text", count_rows)
    result = run_trial(trial, TrialData(corpus, sets))
    assert reads == [sum(map(len, split)) for split in (corpus.dev, corpus.test)]
    alone = emocue.evaluate(trial.model_directory, corpus, modalities="text")
    assert result.scores[sets["words"].key]["emotion"] == alone.emotion


def test_cli_runs_paper_study_on_feature_pickle(tmp_path, pytestconfig):
    data = write_pickle(tmp_path / "features.pkl", pickle_fields(12, range(6)))
    study = pytestconfig.rootpath / "studies" / "graphsmile.toml"
    arguments = [study, "--data", data, "-o", tmp_path, "--seeds", "3,4"]
    arguments += ["--set", "epochs=1", "--set", "hidden=8"]
    result = CliRunner().invoke(app, ["study", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    assert "Best-test-epoch WF1" in result.stdout
    assert [r["seed"] for r in read_csv(tmp_path / "graphsmile-iemocap6" / "runs.csv")] == [
        "3",
        "4",
    ]


def test_cross_validation_scores_every_labelled_turn_once(directory):
    text = '[evaluations.voice]\nmodalities = ["audio"]'
    result = run_tiny_study(directory, text, seeds=1, folds=3, best_test_epoch=True)
    corpus = emocue.load_corpus(directory / "talks.csv")
    expected = Counter(u.emotion for c in corpus.conversations for u in c.utterances if u.emotion)
    for evaluation in ("test", "voice"):
        pooled = result.scores(result.rows[0], evaluation, "emotion")[0]
        assert {name: scores.support for name, scores in pooled.classes.items()} == expected
    assert [row["fold"] for row in read_csv(result.directory / "runs.csv")] == ["1", "2", "3"]
    assert "3 folds by conversation" in (result.directory / "results.md").read_text("utf-8")
    assert run_tiny_study(directory, text, seeds=1, folds=3).trained_count == 0


@pytest.mark.filterwarnings("ignore:The model gives every dev turn")
def test_warnings_appear_beside_scores_also_for_reused_runs(directory):
    # Features that never vary leave the model only the class priors.
    rows = np.load(directory / "audio.npy")
    np.save(directory / "audio.npy", np.zeros_like(rows))
    text = '[variants]\nConstant = { modalities = ["audio"], network = "linear" }'
    for trained_count in (1, 0):
        result = run_tiny_study(directory, text, seeds=1)
        assert result.trained_count == trained_count
        page = (result.directory / "results.md").read_text("utf-8")
        assert re.search(r"\| Constant .*\| \(1\) in 1 of 1 runs; \(2\)", page)
        assert "(1) The model gives every dev turn the same emotion" in page
        assert "for every test turn" in read_csv(result.directory / "runs.csv")[0]["warnings"]
        (summary,) = read_csv(result.directory / "results.csv")
        assert "for every test turn" in summary["Emotion: Warnings"]
