from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import emocue
from emocue.core.errors import EmocueWarning, InputError, SettingsError
from emocue.training.extra_data import sample_extra_data
from tests import toys

CORPUS = toys.attach_features(toys.build_corpus(120), noise=0.3)


@pytest.fixture(scope="module")
def start_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "start"
    emocue.train(CORPUS, settings={"hidden": 16, "depth": 2, "epochs": 20}).save(directory)
    return str(directory)


def test_adapt_learns_new_label_and_keeps_accuracy(start_directory):
    corpus = toys.map_utterances(
        CORPUS, lambda c, u: replace(u, emotion="frustrated") if u.emotion == "anger" else u
    )
    subset = replace(corpus, conversations=corpus.conversations[:6])
    adapted = emocue.train(
        subset, settings={"start": start_directory, "epochs": 1, "keep_labels": False}
    )
    scratch = emocue.train(subset, settings={"hidden": 16, "depth": 2, "epochs": 1})
    assert adapted.labels.emotions == ("frustrated", "joy", "neutral")
    assert emocue.evaluate(adapted, corpus.test).emotion.accuracy > 90
    assert emocue.evaluate(scratch, corpus.test).emotion.accuracy < 70
    assert "was trained on" in " ".join(emocue.evaluate(adapted, corpus.train[-3:]).notes)


def relabel_corpus(names):
    return toys.map_utterances(
        CORPUS, lambda c, u: replace(u, emotion=names.get(u.emotion, u.emotion))
    )


def test_adapt_keeps_emotions_absent_from_data(start_directory):
    adapted = emocue.train(
        relabel_corpus({"anger": None}).train[:12], settings={"start": start_directory, "epochs": 5}
    )
    assert adapted.labels.emotions == ("anger", "joy", "neutral")
    assert emocue.evaluate(adapted, CORPUS.test).emotion.classes["anger"].f1 > 90


def test_adapt_replaces_emotions_with_own_scheme(start_directory):
    corpus = relabel_corpus({"anger": "negative", "joy": "positive"})
    adapted = emocue.train(corpus.train[:12], settings={"start": start_directory, "epochs": 1})
    assert adapted.labels.emotions == ("negative", "neutral", "positive")
    assert emocue.evaluate(adapted, corpus.test).emotion.accuracy > 90


def test_adapt_predicts_new_emotion_from_30_examples(start_directory):
    corpus = relabel_corpus({"neutral": "confusion"})
    subset = corpus.train[:18]
    assert 20 < sum(u.emotion == "confusion" for c in subset for u in c.utterances) < 40
    adapted = emocue.train(subset, settings={"start": start_directory, "epochs": 1})
    assert adapted.labels.emotions == ("anger", "confusion", "joy", "neutral")
    assert emocue.evaluate(adapted, corpus.test).emotion.classes["confusion"].f1 > 85


def test_adaptation_factor_interpolates_weights(start_directory):
    start, half, full = (
        emocue.train(
            CORPUS, settings={"start": start_directory, "epochs": 1, "adaptation_factor": factor}
        ).checkpoint.weights["network.theta_h.weight"]
        for factor in (0, 0.5, 1)
    )
    assert not np.allclose(start, full)
    assert np.allclose(half, (start + full) / 2, atol=1e-6)


def test_adapt_discards_harmful_fine_tuning(start_directory):
    settings = {"start": start_directory, "epochs": 3, "learning_rate": 1.0}
    adapted = emocue.train(CORPUS.train[:12], settings=settings)
    before, after = (
        emocue.evaluate(m, CORPUS.test).emotion.accuracy for m in (start_directory, adapted)
    )
    assert after >= before
    assert "Cross-validation" in adapted.checkpoint.card


def test_adapt_rejects_structural_setting(start_directory):
    with pytest.raises(SettingsError, match="hidden=16"):
        emocue.train(CORPUS, settings={"start": start_directory, "hidden": 32})


def test_zero_epochs_only_recalibrate(start_directory):
    before = emocue.load(start_directory).checkpoint
    noisy = toys.attach_features(toys.build_corpus(120), noise=3.0)
    after = emocue.train(noisy, settings={"start": start_directory, "epochs": 0})
    assert [epoch["epoch"] for epoch in after.history] == [0]
    assert after.checkpoint.config.calibration.temperature > before.config.calibration.temperature
    for name, values in before.weights.items():
        assert name == "seen" or np.array_equal(after.checkpoint.weights[name], values)
    with pytest.raises(SettingsError, match="nothing is learnt"):
        emocue.train(noisy, settings={"epochs": 0})


def test_averaging_requires_same_initial_weights(start_directory, tmp_path):
    settings = {"hidden": 16, "depth": 2, "epochs": 20, "seed": 1}
    sibling = emocue.train(CORPUS, settings=settings | {"initial_seed": 0})
    sibling.save(tmp_path / "sibling")
    mean = emocue.train(
        CORPUS, settings={"start": [start_directory, tmp_path / "sibling"], "epochs": 0}
    )
    name = "network.theta_h.weight"
    first, second = (m.checkpoint.weights[name] for m in (emocue.load(start_directory), sibling))
    assert not np.allclose(first, second)
    assert np.allclose(mean.checkpoint.weights[name], (first + second) / 2)
    assert emocue.evaluate(mean, CORPUS.test).emotion.accuracy > 90

    emocue.train(CORPUS, settings=settings | {"epochs": 1}).save(tmp_path / "unrelated")
    with pytest.raises(SettingsError, match="same initial_seed"):
        emocue.train(CORPUS, settings={"start": [start_directory, tmp_path / "unrelated"]})


def test_unlabelled_text_is_valid_only_as_teacher_data(encoder_settings, tmp_path):
    settings, corpus = encoder_settings | {"tune": False, "epochs": 1}, toys.build_corpus()
    emocue.train(corpus, settings=settings).save(tmp_path / "teacher")
    settings["teachers"] = [str(tmp_path / "teacher")]
    unlabelled = toys.map_utterances(toys.build_corpus(120), lambda c, u: replace(u, emotion=None))
    extra = {str(toys.write_table(unlabelled, tmp_path / "extra.csv")): 30}
    plain, distilled = (
        emocue.train(corpus, settings=settings | overrides).history[0]["loss"]
        for overrides in ({}, {"teacher_data": extra})
    )
    assert plain != distilled
    with pytest.raises(InputError, match="teacher_data"):
        emocue.train(corpus, settings=settings | {"extra_data": extra})


def test_teacher_overrides_wrong_labels(start_directory):
    swap = {"anger": "joy", "joy": "anger", "neutral": "neutral"}
    mislabelled = toys.map_utterances(
        CORPUS, lambda c, u: replace(u, emotion=swap[u.emotion]) if c.split == "train" else u
    )
    settings = {"hidden": 16, "epochs": 15, "teachers": [start_directory], "teacher_weight": 1.0}
    student = emocue.train(mislabelled, settings=settings | {"sentiment_weight": 0})
    assert emocue.evaluate(student, CORPUS.test).emotion.accuracy > 90


def test_extra_data_is_resampled_each_epoch(tmp_path):
    table = toys.write_table(toys.build_corpus(120), tmp_path / "extra.csv")
    first, second = sample_extra_data({str(table): 50}, 2, toys.WORDS)
    assert {c.split for c in first + second} == {"train"}
    assert not {c.id for c in first} & {c.id for c in second}
    assert 50 <= sum(map(len, first)) < 57


def test_adapt_requires_precomputed_text_features_of_start(start_directory):
    with pytest.raises(InputError, match=r'`features={"text": "FILE"}`'):
        emocue.train(toys.build_corpus(), settings={"start": start_directory})
    audio_only = toys.attach_features(toys.build_corpus(), {"audio": 4}, noise=0.3)
    adapted = emocue.train(audio_only, settings={"start": start_directory, "epochs": 1})
    assert adapted.predict(audio_only.test)[0].modalities == ("audio",)


def test_adapt_warns_about_unused_modality(start_directory):
    corpus = toys.attach_features(toys.build_corpus(), {"audio": 4, "visual": 3})
    with pytest.warns(EmocueWarning, match="no visual input"):
        emocue.train(corpus, settings={"start": start_directory, "epochs": 1})


def test_adapt_uses_recorded_frozen_encoder(encoder_settings, tmp_path, monkeypatch):
    encoder = Path(encoder_settings["encoder"])
    monkeypatch.chdir(encoder.parent)
    first = emocue.train(
        toys.build_corpus(), settings=encoder_settings | {"tune": False, "encoder": encoder.name}
    )
    first.save(tmp_path / "first")
    monkeypatch.chdir(tmp_path)
    adapted = emocue.train(toys.build_corpus(), settings={"start": "first", "epochs": 1})
    assert adapted.checkpoint.config.text_encoder == first.checkpoint.config.text_encoder


def test_adapt_warns_about_dev_overlap_with_training_data(start_directory):
    unsplit = replace(CORPUS, conversations=CORPUS.train[:10])
    with pytest.warns(EmocueWarning, match="1 of the 1 dev conversations"):
        emocue.train(unsplit, settings={"start": start_directory, "epochs": 1})


def test_extra_data_uses_label_spellings_of_model(tmp_path):
    table = toys.write_table(CORPUS, tmp_path / "extra.csv")
    emotions = {"angry", "happy", "neutral"}
    [sample] = sample_extra_data({str(table): 50}, 1, emotions)
    assert {u.emotion for c in sample for u in c.utterances} == emotions
