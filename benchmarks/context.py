"""How much each network gains from context, on synthetic long dialogues with default settings.

    python -m benchmarks.context MELD_DIRECTORY [--encoder NAME] [--network NAME...] [--seeds N]

Two speakers each keep an emotion for several turns. A turn's features are the frozen embedding of
a random MELD utterance with that emotion, from the same split. The scores show whether a network
can use context; they say nothing of its accuracy on real dialogues.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

import emocue
from emocue.core.conversation import Conversation, Corpus, Features, Utterance
from emocue.core.settings import Settings
from emocue.training import freeze_text

NETWORKS = ("utterance", "graphsmile", "dialoguecrn", "sacl", "mmdfn", "m3net")
DIALOGUE_COUNTS = {"train": 108, "dev": 12, "test": 31}
"""IEMOCAP's counts. Its dialogues also have about 50 turns."""
TURN_COUNT = 50
EMOTION_CHANGE_PROBABILITY = 0.25
SPEAKER_CHANGE_PROBABILITY = 0.7


def build_long_dialogues(source: Corpus) -> Corpus:
    """Resample the text features of `source` into dialogues in which emotions persist."""
    random, conversations = np.random.default_rng(0), []
    for split, dialogue_count in DIALOGUE_COUNTS.items():
        pools = defaultdict(list)
        for conversation in source.split(split):
            rows = conversation.features["text"].values
            for utterance, row in zip(conversation.utterances, rows, strict=True):
                pools[utterance.emotion].append(row)
        emotions = sorted(pools)
        for _ in range(dialogue_count):
            speaker, current, utterances = 0, random.choice(emotions, 2).tolist(), []
            for _ in range(TURN_COUNT):
                speaker ^= random.random() < SPEAKER_CHANGE_PROBABILITY
                if random.random() < EMOTION_CHANGE_PROBABILITY:
                    current[speaker] = emotions[random.integers(len(emotions))]
                utterances.append(Utterance(speaker="AB"[speaker], emotion=current[speaker]))
            rows = [pools[u.emotion][random.integers(len(pools[u.emotion]))] for u in utterances]
            text = Features(np.stack(rows), np.ones(TURN_COUNT, bool))
            name = str(len(conversations))
            conversations.append(
                Conversation(name, tuple(utterances), split, features={"text": text})
            )
    return Corpus("synthetic", tuple(conversations))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("meld", type=Path)
    parser.add_argument("--encoder", default="FacebookAI/roberta-base")
    parser.add_argument("--network", nargs="+", default=NETWORKS)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    settings = Settings(encoder=arguments.encoder, tune=False, encoder_context=False)
    corpus = build_long_dialogues(freeze_text(emocue.load_corpus(arguments.meld), settings))
    for network in arguments.network:
        models = (
            emocue.train(corpus, settings={"network": network, "seed": seed})
            for seed in range(arguments.seeds)
        )
        scores = [emocue.evaluate(model, corpus).emotion.weighted_f1 for model in models]
        print(f"{network:12} weighted F1 {np.mean(scores):.1f}", flush=True)


if __name__ == "__main__":
    main()
