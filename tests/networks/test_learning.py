"""Networks through `train`. Settings are the defaults, but for a cap on the epochs."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import emocue
from emocue import networks
from emocue.core.conversation import Corpus
from tests.networks import corpora
from tests.networks.corpora import build_corpus, compute_accuracy
from tests.networks.samples import NETWORKS


def train_network(corpus, network, epochs, **settings):
    return emocue.train(corpus, settings={"network": network, "epochs": epochs, **settings})


@pytest.mark.parametrize("network", NETWORKS)
def test_only_contextual_networks_learn_contextual_labels(network):
    corpus = build_corpus(corpora.generate_contextual, 60)
    score = compute_accuracy(train_network(corpus, network, 4), corpus.test)
    assert score < 0.5 if network in ("utterance", "linear") else score > 0.9


@pytest.mark.parametrize(("network", "epochs"), [("graphsmile", 35), ("tsgcl", 20)])
def test_networks_learn_cross_modal_labels(network, epochs):
    corpus = build_corpus(corpora.generate_cross_modal, 150)
    assert compute_accuracy(train_network(corpus, network, epochs), corpus.test) > 0.9


@pytest.mark.parametrize("modality", ["text", "audio"])
def test_single_modality_cannot_learn_cross_modal_labels(modality):
    corpus = build_corpus(corpora.generate_cross_modal, 150)
    assert (
        compute_accuracy(train_network(corpus, "graphsmile", 5, modalities=[modality]), corpus.test)
        < 0.65
    )


def build_single_utterances():
    return build_corpus(lambda random: corpora.generate_plain(random, 1), 120, dev=30)


def build_forty_speakers():
    def number_speakers(conversation):
        numbered = enumerate(conversation.utterances)
        return replace(conversation, utterances=[replace(u, speaker=str(i)) for i, u in numbered])

    corpus = build_corpus(lambda random: corpora.generate_plain(random, 40), 12, dev=2, test=2)
    return Corpus("crowded", tuple(map(number_speakers, corpus.conversations)))


def build_dev_without_sadness():
    corpus = build_corpus(lambda random: corpora.generate_plain(random, 3), 60, dev=30)
    dev = tuple(c for c in corpus.dev if all(u.emotion != "sadness" for u in c.utterances))
    return Corpus("imbalanced", corpus.train + dev + corpus.test)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(
    "generate", [build_single_utterances, build_forty_speakers, build_dev_without_sadness]
)
def test_degenerate_corpora_train_without_nan(generate, network):
    corpus = generate()
    model = train_network(corpus, network, 3)
    assert np.isfinite([list(epoch.values()) for epoch in model.history]).all()
    assert model.history[-1]["loss"] < model.history[0]["loss"]
    turns = [turn for p in model.predict_conversations(corpus.test) for turn in p.turns]
    assert np.isfinite([list(turn.probabilities.values()) for turn in turns]).all()


@pytest.mark.parametrize("network", ["graphsmile", "tsgcl"])
def test_training_with_sentiment_as_only_task(network):
    corpus = build_corpus(corpora.generate_plain, 60)
    model = train_network(corpus, network, 8, task="sentiment", emotion_weight=0)
    assert compute_accuracy(model, corpus.test, "sentiment") > 0.9


def test_documented_custom_network_trains_saves_and_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "_NETWORKS", dict(networks._NETWORKS))
    page = (Path(__file__).parents[2] / "docs/networks.md").read_text(encoding="utf-8")
    corpus = build_corpus(corpora.generate_contextual, 60)
    names = {"corpus": corpus, "__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    names["model"].save(tmp_path / "model")
    assert compute_accuracy(emocue.load(tmp_path / "model"), corpus.test) > 0.9
