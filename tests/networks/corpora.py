"""Synthetic corpora whose labels each follow from one cue. They do not measure accuracy."""

import numpy as np

from emocue.core.conversation import Conversation, Corpus, Features, Utterance

EMOTIONS = ("anger", "joy", "neutral", "sadness")
WIDTH = 8


def build_corpus(generate, train, dev=10, test=30):
    """`generate(random)` gives one conversation's emotions and its features by modality."""
    random, conversations = np.random.default_rng(0), []
    for split in ["train"] * train + ["dev"] * dev + ["test"] * test:
        emotions, features = generate(random)
        utterances = [Utterance(speaker="AB"[i % 2], emotion=e) for i, e in enumerate(emotions)]
        present = np.ones(len(emotions), dtype=bool)
        given = {name: Features(x.astype(np.float32), present) for name, x in features.items()}
        conversations.append(
            Conversation(str(len(conversations)), tuple(utterances), split, features=given)
        )
    return Corpus("synthetic", tuple(conversations))


def encode_classes(random, classes):
    """Features from which the classes can be read."""
    return np.eye(WIDTH)[classes] + 0.1 * random.normal(size=(len(classes), WIDTH))


def generate_plain(random, length=6):
    classes = random.integers(len(EMOTIONS), size=length)
    return [EMOTIONS[c] for c in classes], {"text": encode_classes(random, classes)}


def generate_contextual(random):
    """Every other turn shows the mood. Only those between, which show nothing, are labelled."""
    mood = random.integers(len(EMOTIONS))
    return [None, EMOTIONS[mood]] * 4, {"text": encode_classes(random, [mood, WIDTH - 1] * 4)}


def generate_cross_modal(random):
    """Joy where the words and the voice agree, anger where they do not. Neither suffices."""
    words, voice = random.integers(2, size=(2, 4))
    emotions = ["joy" if agree else "anger" for agree in words == voice]
    return emotions, {"text": encode_classes(random, words), "audio": encode_classes(random, voice)}


def compute_accuracy(model, conversations, task="emotion"):
    turns = [t for p in model.predict_conversations(conversations) for t in p.turns]
    truth = {"emotion": lambda u: u.emotion, "sentiment": model.labels.get_sentiment}[task]
    return np.mean([getattr(t, task) == truth(t.utterance) for t in turns if t.utterance.emotion])
