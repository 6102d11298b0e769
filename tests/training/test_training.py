from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import emocue
from emocue.core.errors import EmocueWarning, InputError, SettingsError
from emocue.training import freeze_text
from emocue.training.calibration import _fit_class_bias
from emocue.training.presets import PRESETS, resolve_settings
from emocue.training.splits import split_train_dev
from tests import toys

FEATURE_CORPUS = toys.attach_features(toys.build_corpus())


def test_tuned_encoder_learns_keywords(encoder_settings):
    corpus = toys.build_corpus(120)
    rates = {"learning_rate": 5e-3, "encoder_learning_rate": 5e-3}
    settings = (
        encoder_settings | rates | {"epochs": 8, "dropout": 0, "encoder_dropout": 0, "hidden": 64}
    )
    model = emocue.train(corpus, settings=settings)
    assert emocue.evaluate(model, corpus.test).emotion.accuracy > 75  # Chance is 33.
    assert any(w.any() for name, w in model.checkpoint.weights.items() if "lora_B" in name)


def test_frozen_encoder_is_recorded_and_encodes_new_text(encoder_settings):
    corpus = toys.build_corpus(120)
    settings = encoder_settings | {"tune": False, "epochs": 25, "learning_rate": 1e-2}
    model = emocue.train(corpus, settings=settings)
    assert not any(name.startswith("text.") for name in model.checkpoint.weights)
    assert emocue.evaluate(model, corpus.test).emotion.accuracy > 90

    shared = freeze_text(corpus, model.settings)
    assert toys.have_equal_weights(model, emocue.train(shared, settings=settings))


def test_seed_determines_weights(encoder_settings):
    corpus = toys.attach_features(toys.build_corpus(), {"audio": 4})
    settings = encoder_settings | {"restyle": 0.5}
    first = emocue.train(corpus, settings=settings)
    torch.rand(3)
    assert toys.have_equal_weights(first, emocue.train(corpus, settings=settings))
    assert not toys.have_equal_weights(first, emocue.train(corpus, settings=settings | {"seed": 1}))


def test_train_preserves_global_rng_state(small_settings):
    before = torch.get_rng_state()
    emocue.train(FEATURE_CORPUS, settings=small_settings)
    assert torch.equal(before, torch.get_rng_state())


def test_weights_are_independent_of_test_split(small_settings):
    def corrupt_test_split(conversation, utterance):
        corrupted = replace(utterance, emotion="unheard-of", sentiment="?", text="")
        return corrupted if conversation.split == "test" else utterance

    models = [
        emocue.train(corpus, settings=small_settings)
        for corpus in (
            FEATURE_CORPUS,
            toys.map_utterances(FEATURE_CORPUS, corrupt_test_split),
            replace(FEATURE_CORPUS, conversations=FEATURE_CORPUS.train + FEATURE_CORPUS.dev),
        )
    ]
    assert all(toys.have_equal_weights(models[0], other) for other in models[1:])
    assert len({model.checkpoint.config.model_dump_json() for model in models}) == 1


def test_train_selects_best_dev_epoch(small_settings):
    corpus = toys.attach_features(toys.build_corpus(), noise=1.5)
    settings = small_settings | {"epochs": 25, "learning_rate": 0.03, "averaging": 0, "hidden": 64}
    model = emocue.train(corpus, settings=settings)
    scores = [epoch["dev_emotion"] for epoch in model.history]
    assert scores[-1] < max(scores)
    actual = emocue.evaluate(model, corpus.dev).emotion.weighted_f1
    assert actual == pytest.approx(max(scores), abs=0.01)


def test_missing_dev_split_is_held_out_by_conversation():
    corpus = replace(FEATURE_CORPUS, conversations=FEATURE_CORPUS.train + FEATURE_CORPUS.test)
    train, dev = split_train_dev(corpus, 0.25)
    assert len(dev) == 6
    assert sorted(c.id for c in train + dev) == sorted(c.id for c in corpus.train)


def test_train_warns_about_single_conversation(small_settings):
    corpus = replace(FEATURE_CORPUS, conversations=FEATURE_CORPUS.train[:1])
    with pytest.warns(EmocueWarning, match="one labelled conversation"):
        assert emocue.train(corpus, settings=small_settings).history


def test_unlabelled_rows_serve_as_context(small_settings):
    corpus = toys.map_utterances(
        FEATURE_CORPUS, lambda c, u: replace(u, emotion=None) if u is c.utterances[0] else u
    )
    truncated = replace(
        corpus, conversations=tuple(c.slice_rows(slice(1, None)) for c in corpus.conversations)
    )
    model = emocue.train(corpus, settings=small_settings)
    assert model.labels.emotions == ("anger", "joy", "neutral")
    assert not toys.have_equal_weights(model, emocue.train(truncated, settings=small_settings))


def test_unknown_emotion_error_names_sentiments_setting(small_settings):
    corpus = toys.map_utterances(
        FEATURE_CORPUS, lambda c, u: replace(u, emotion="miffed") if u.emotion == "anger" else u
    )
    with pytest.raises(InputError, match='"miffed": "negative"'):
        emocue.train(corpus, settings=small_settings)
    model = emocue.train(corpus, settings=small_settings | {"sentiments": {"Miffed": "negative"}})
    assert model.labels.polarities["miffed"] == ("negative",)


def test_train_accepts_sentiment_only_labels(small_settings):
    names = {"anger": "negative", "joy": "positive", "neutral": "neutral"}
    corpus = toys.map_utterances(
        FEATURE_CORPUS, lambda c, u: replace(u, emotion=None, sentiment=names[u.emotion])
    )
    model = emocue.train(corpus, settings=small_settings | {"epochs": 30, "task": "sentiment"})
    assert emocue.evaluate(model, corpus.test).sentiment.accuracy > 70


def test_train_rejects_unlabelled_data(small_settings):
    with pytest.raises(InputError, match="no training row has a label"):
        emocue.train(toys.map_utterances(FEATURE_CORPUS, lambda c, u: replace(u, emotion=None)))


def test_train_handles_nan_absent_rows_and_constant_columns(small_settings):
    corpus = toys.attach_features(toys.build_corpus(120))
    for conversation in corpus.conversations:
        audio = conversation.features["audio"]
        audio.values[:, 3], audio.values[1, 0], audio.present[0] = 7, np.nan, False
    model = emocue.train(corpus, settings=small_settings | {"epochs": 10})
    assert emocue.evaluate(model, corpus.test).emotion.accuracy > 70
    assert [turn.modalities for turn in model.predict(corpus.test[0])[:2]] == [
        ("text",),
        ("text", "audio"),
    ]


def test_train_warns_about_constant_prediction(small_settings):
    corpus = toys.attach_features(toys.build_corpus(120), {"audio": 4})
    zeroed = [
        replace(c, features={"audio": replace(f := c.features["audio"], values=0 * f.values)})
        for c in corpus.conversations
    ]
    settings = small_settings | {"modalities": "audio", "network": "linear", "epochs": 1}
    with pytest.warns(emocue.EmocueWarning, match="the same emotion"):
        emocue.train(replace(corpus, conversations=tuple(zeroed)), settings=settings)


def test_confidence_is_calibrated_on_dev(small_settings):
    corpus = toys.attach_features(toys.build_corpus(900), noise=1.0)
    model = emocue.train(corpus, settings=small_settings | {"label_smoothing": 0.5, "epochs": 8})
    turns = model.predict(corpus.test)
    accuracy = np.mean([turn.emotion == turn.utterance.emotion for turn in turns])
    assert model.checkpoint.config.calibration.temperature < 0.7
    assert np.mean([turn.confidence for turn in turns]) == pytest.approx(accuracy, abs=0.05)


@pytest.mark.parametrize("offset", [-0.2, 0.2])
def test_class_bias_cancels_prior_offset(offset):
    rng, shares = np.random.default_rng(0), np.array([0.8, 0.15, 0.05])
    targets = rng.choice(3, 4000, p=shares)
    logits = 1.5 * (1.5 * np.eye(3)[targets] + rng.normal(size=(4000, 3))) + np.log(shares)
    train, log_ratios = [SimpleNamespace(emotion=targets)], np.log(shares[0] / shares)
    baseline = _fit_class_bias(logits, targets, train)
    assert baseline[2] > 0
    assert _fit_class_bias(logits + offset * log_ratios, targets, train) == pytest.approx(
        baseline - offset * log_ratios, abs=0.2
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_settings_override_preset(preset):
    assert (
        resolve_settings(FEATURE_CORPUS, preset, {"epochs": 1}).epochs
        == 1
        < resolve_settings(FEATURE_CORPUS, preset).epochs
    )


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        (None, {"epoch": 3}, "Did you mean 'epochs'"),
        (None, {"epochs": 0}, "epochs=0"),
        (None, {"network": "bert"}, "Unknown network 'bert'"),
        (None, {"modalities": "text,smell"}, "modalities"),
        (None, {"modalities": ""}, "at least one"),
        (None, {"languages": "English"}, "two-letter"),
        (None, {"seed": 2**64}, "seed="),
        (["base"], {}, "Unknown preset"),
        (None, {"emotion_weight": 0}, "main task"),
        ("meld", {}, "graphsmile-meld"),
    ],
)
def test_invalid_setting_is_named(preset, settings, message):
    with pytest.raises(SettingsError, match=message):
        resolve_settings(FEATURE_CORPUS, preset, settings)


def test_language_codes_are_case_insensitive():
    assert resolve_settings(FEATURE_CORPUS, None, {"languages": "EN, de,"}).languages == (
        "en",
        "de",
    )


def test_train_rejects_single_class(small_settings):
    corpus = toys.map_utterances(FEATURE_CORPUS, lambda c, u: replace(u, emotion="joy"))
    with pytest.raises(InputError, match="every label is 'joy'"):
        emocue.train(corpus, settings=small_settings)


def test_train_warns_about_dev_only_emotion(small_settings):
    corpus = toys.map_utterances(
        FEATURE_CORPUS, lambda c, u: replace(u, emotion="fear") if c.id == "4" else u
    )
    with pytest.warns(EmocueWarning, match="only dev rows have the emotion 'fear'"):
        emocue.train(corpus, settings=small_settings)


def test_split_warns_about_sentiment_only_conversations():
    corpus = toys.map_utterances(
        FEATURE_CORPUS,
        lambda c, u: replace(u, emotion=None, sentiment="neutral") if c.id == "0" else u,
    )
    with pytest.warns(EmocueWarning, match=r"no emotion are left out \(1\)"):
        split_train_dev(corpus, 0.1)


def test_divergence_in_last_step_raises(small_settings):
    with pytest.raises(SettingsError, match="diverged"):
        emocue.train(
            FEATURE_CORPUS,
            settings=small_settings | {"epochs": 1, "batch_size": 99, "learning_rate": 1e30},
        )
