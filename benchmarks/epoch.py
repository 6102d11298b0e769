"""Time a training epoch at the papers' shapes, beside the tests' reference implementations.

    python -m benchmarks.epoch [--meld train_sent_emo.csv] [--iemocap lengths.json] [--whole]

Features are random, at the widths of the published pickles. Dialogue lengths are read from the
given files (the JSON is {"train": [26, 30, ...]}), or else drawn with the corpus's mean and
standard deviation. The references run in fp32 through the same loop; the dense GraphSmile is not
folded. On a CPU, an epoch is extrapolated from about 1,500 utterances unless --whole is given.
"""

import argparse
import csv
import json
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from emocue import networks
from emocue.core.conversation import Conversation, Corpus, Features, Utterance
from emocue.core.labels import USUAL_SENTIMENTS, Labels
from emocue.core.progress import ignore_progress
from emocue.torch_backend import hardware
from emocue.torch_backend.classifier import Classifier
from emocue.training import features, presets
from emocue.training.examples import BatchSampler, build_training_example
from emocue.training.initialization import initialize_checkpoint
from emocue.training.loop import Trainer
from tests.networks.dense_graphsmile import DenseGraphSmile
from tests.networks.padded_tsgcl import PaddedTSGCL

SAMPLE_UTTERANCES = 1500
REFERENCES = {"graphsmile": {"network": "dense", "folded": False}, "tsgcl": {"network": "padded"}}


@dataclass(frozen=True)
class CorpusShape:
    widths: dict[str, int]
    emotions: tuple[str, ...]
    speaker_count: int
    lengths: Sequence[int]


def load_shapes(meld: Path | None, iemocap: Path | None) -> dict[str, CorpusShape]:
    def draw_lengths(count: int, mean: float, deviation: float) -> list[int]:
        random = np.random.default_rng(0)
        lengths = random.gamma((mean / deviation) ** 2, deviation**2 / mean, count)
        return lengths.round().clip(1).astype(int).tolist()

    short, long = draw_lengths(1038, 9.6, 5.8), draw_lengths(108, 48, 16)
    if meld:
        with meld.open(encoding="utf-8", newline="") as table:
            short = list(Counter(row["Dialogue_ID"] for row in csv.DictReader(table)).values())
    if iemocap:
        long = json.loads(iemocap.read_text(encoding="utf-8"))["train"]
    meld_emotions = ("neutral", "surprise", "fear", "sadness", "joy", "disgust", "anger")
    iemocap_emotions = ("happy", "sad", "neutral", "angry", "excited", "frustrated")
    return {
        "meld": CorpusShape({"text": 1024, "audio": 300, "visual": 342}, meld_emotions, 9, short),
        "iemocap6": CorpusShape(
            {"text": 1024, "audio": 1582, "visual": 342}, iemocap_emotions, 2, long
        ),
    }


def generate_conversations(shape: CorpusShape) -> list[Conversation]:
    random = np.random.default_rng(0)

    def generate_utterance() -> Utterance:
        emotion = shape.emotions[random.integers(len(shape.emotions))]
        speaker = str(random.integers(shape.speaker_count))
        return Utterance(speaker=speaker, emotion=emotion, sentiment=USUAL_SENTIMENTS[emotion][0])

    def generate_features(length: int, width: int) -> Features:
        return Features(random.standard_normal((length, width), np.float32), np.ones(length, bool))

    return [
        Conversation(
            str(index),
            tuple(generate_utterance() for _ in range(length)),
            features={m: generate_features(length, width) for m, width in shape.widths.items()},
        )
        for index, length in enumerate(shape.lengths)
    ]


def build_trainer(data: Sequence[Conversation], preset: str, overrides: dict[str, Any]) -> Trainer:
    settings = presets.resolve_settings(Corpus("random", tuple(data)), preset, overrides)
    labels = Labels.from_utterances((u for c in data for u in c.utterances), {})
    modalities = features.describe_modalities(data, settings, {})
    checkpoint = initialize_checkpoint(data, labels, modalities, settings, None)
    examples = [build_training_example(conversation, checkpoint) for conversation in data]
    sampler = BatchSampler(examples, [[]] * settings.epochs, settings)
    return Trainer(Classifier(checkpoint), sampler, settings)


def time_epoch(trainer: Trainer) -> float:
    """Return the seconds of an epoch, after a warm-up that compiles kernels."""
    seconds = []
    for epoch in range(4 if hardware.get_device().type == "cuda" else 2):
        start_time = time.perf_counter()
        trainer.train_epoch(epoch, ignore_progress)  # It waits for the device at its end.
        seconds.append(time.perf_counter() - start_time)
    return float(np.median(seconds[len(seconds) // 2 :]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--meld", type=Path)
    parser.add_argument("--iemocap", type=Path)
    parser.add_argument("--network", choices=list(REFERENCES))
    parser.add_argument("--whole", action="store_true")
    arguments = parser.parse_args()
    networks.register("dense", DenseGraphSmile)
    networks.register("padded", PaddedTSGCL)
    device = hardware.get_device()
    variants: dict[str, dict[str, Any]] = {"fp32": {}}
    if hardware.has_bf16(device):
        variants["bf16"] = {"precision": "bf16"}
    print(f"{device}, {torch.get_num_threads()} threads")
    for corpus, shape in load_shapes(arguments.meld, arguments.iemocap).items():
        lengths = shape.lengths
        if device.type == "cpu" and not arguments.whole:
            lengths = lengths[: 16 * round(SAMPLE_UTTERANCES / np.mean(lengths) / 16)]
        data = generate_conversations(replace(shape, lengths=lengths))
        for network in [arguments.network] if arguments.network else REFERENCES:
            preset, times = f"{network}-{corpus}", []
            for name, values in {"reference": REFERENCES[network], **variants}.items():
                trainer = build_trainer(data, preset, {"precision": "fp32", **values})
                times.append(time_epoch(trainer) * sum(shape.lengths) / sum(lengths))
                print(f"{preset:22}{name:12}{times[-1]:8.3f} s {times[0] / times[-1]:5.1f}x")


if __name__ == "__main__":
    main()
