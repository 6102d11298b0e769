"""Small synthetic corpora that a model learns in seconds, and helpers to run the CLI."""

import csv
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np

from emocue.core.conversation import Conversation, Corpus, Features, Utterance

WORDS = {
    "anger": ["furious", "outrage", "hate"],
    "joy": ["wonderful", "lovely", "hooray"],
    "neutral": ["table", "Tuesday", "paper"],
}
SPLITS = ["train"] * 4 + ["dev", "test"]


def build_corpus(count=36, seed=0):
    """Return `count` conversations. A keyword in each utterance determines its emotion."""
    rng = random.Random(seed)

    def build_utterance(turn):
        emotion = rng.choice(list(WORDS))
        text = f"That is {rng.choice(WORDS[emotion])}, I {rng.choice(['say', 'think'])}."
        return Utterance(text, ["Ann", "Bo"][turn % 2], emotion=emotion)

    return Corpus(
        "toy",
        tuple(
            Conversation(
                str(n), tuple(map(build_utterance, range(rng.randint(3, 7)))), SPLITS[n % 6]
            )
            for n in range(count)
        ),
    )


def attach_features(corpus, widths=None, noise=0.5, seed=0):
    """Attach features whose first three columns are the one-hot emotion plus `noise`."""
    rng = np.random.default_rng(seed)

    def build_features(conversation, width):
        values = rng.normal(0, noise, (len(conversation), width)).astype(np.float32)
        values[:, :3] += [[u.emotion == e for e in WORDS] for u in conversation.utterances]
        return Features(values, np.ones(len(conversation), dtype=bool))

    widths = widths or {"text": 6, "audio": 4}
    conversations = (
        replace(c, features={name: build_features(c, width) for name, width in widths.items()})
        for c in corpus.conversations
    )
    return replace(corpus, conversations=tuple(conversations))


def map_utterances(corpus, transform):
    """Replace each utterance with `transform(conversation, utterance)`."""
    conversations = (
        replace(c, utterances=tuple(transform(c, u) for u in c.utterances))
        for c in corpus.conversations
    )
    return replace(corpus, conversations=tuple(conversations))


def write_table(corpus, path):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["conversation", "split", "speaker", "text", "emotion"])
        for c in corpus.conversations:
            writer.writerows([c.id, c.split, u.speaker, u.text, u.emotion] for u in c.utterances)
    return path


def write_features(corpus, modality, path):
    np.save(path, np.concatenate([c.features[modality].values for c in corpus.conversations]))
    return path


def have_equal_weights(a, b):
    a, b = a.checkpoint.weights, b.checkpoint.weights
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)


def build_command(*arguments):
    return [sys.executable, "-m", "emocue", *map(str, arguments)]


def run_cli(*arguments, **options):
    return subprocess.run(
        build_command(*arguments), capture_output=True, encoding="utf-8", **options
    )
