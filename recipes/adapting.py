"""Measure adaptation on a few labelled conversations, over several samples of them.

    python recipes/adapting.py MODEL SIZE [SAMPLE_COUNT]

It reads data/dailydialog/dev.csv. No model is saved, since that corpus's terms forbid commercial
use.
"""

import random
import sys
from dataclasses import replace

import emocue

HELD_OUT_COUNT = 400

name, size, sample_count = sys.argv[1], int(sys.argv[2]), int([*sys.argv, 1][3])
corpus = emocue.load_corpus("data/dailydialog/dev.csv")
# Some dialogues occur twice in the file, and must not fall on both sides.
distinct = {tuple(u.text for u in c.utterances): c for c in corpus.conversations}
conversations = [replace(conversation, split=None) for conversation in distinct.values()]
random.Random(0).shuffle(conversations)
held_out, pool = conversations[:HELD_OUT_COUNT], conversations[HELD_OUT_COUNT:]


def print_scores(title: str, model: emocue.Model) -> None:
    scores = emocue.evaluate(model, held_out).emotion
    print(
        f"{title}: micro-F1 without neutral {scores.micro_f1_without_neutral:.1f}, "
        f"weighted F1 {scores.weighted_f1:.1f}",
        flush=True,
    )


print_scores("Before adapting", emocue.load(name))
for index in range(sample_count):
    sample = pool[index * size : (index + 1) * size]
    print_scores(f"Sample {index} of {size}", emocue.train(sample, settings={"start": name}))
