"""Fit the voice's fusion weights in the bundled models on dev speakers, and score test speakers.

Run it again after the text weights or the voice weights change. Embeddings are stored, so that a
second run takes seconds.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, product
from pathlib import Path

import numpy as np
import pandas as pd
from conversations import list_speaker_clips, read_calls
from corpora import HARPER_VALLEY

import emocue
from emocue.core.conversation import Clip, Conversation, Utterance
from emocue.encoders.classifiers import select_classifiers
from emocue.encoders.extraction import extract_model_features
from emocue.inference.checkpoint import BUNDLED
from emocue.inference.config import ModelConfig
from emocue.inference.fusion import Evidence, compute_evidence, fuse_emotions
from emocue.media.rttm import read_turns

NEUTRAL_SENTENCES = (
    "The meeting is on Tuesday.",
    "I put the keys on the table.",
    "The train leaves at ten past four.",
    "She is waiting in the next room.",
    "There are two boxes by the window.",
    "He said that he would call in the morning.",
    "The report has twelve pages.",
    "We take the second road on the left.",
)
NEGATIVE = ("anger", "disgust", "fear", "sadness")
GROUPS_PER_SPEAKER = {"crema": 7, "ased": 2}
CALL_COUNT = 15
MIN_NEUTRAL_KEPT, MAX_NEGATIVE_IN_CALLS = 0.93, 0.015
"""The constraints on dev, which leave a margin for other corpora."""
WEIGHTS, BIASES = (1.0,), np.arange(-1, 4.1, 0.25)


def build_acted(root: Path, corpus: str, split: str) -> Iterator[Conversation]:
    """Yield one speaker's neutral sentences: up to four calm ones and two with emotion."""
    rng = np.random.default_rng(0)
    for clips in list_speaker_clips(root, corpus, split):
        calm = [clip for clip in clips if clip.label == "neutral"][:6]
        emotional = [clip for clip in rng.permutation(clips) if clip.label != "neutral"]
        for index in range(min(GROUPS_PER_SPEAKER[corpus], len(emotional) // 2) if calm else 0):
            group = [*rng.permutation(calm)[:4], *emotional[2 * index : 2 * index + 2]]
            pairs = zip(rng.permutation(NEUTRAL_SENTENCES), rng.permutation(group), strict=False)
            utterances = tuple(
                Utterance(str(text), "A", emotion=clip.label, media=Clip(clip.paths[0]))
                for text, clip in pairs
            )
            yield Conversation(f"{corpus}/{clips[0].speaker}/{index}", utterances)


def build_calls(root: Path, split: str) -> Iterator[Conversation]:
    """Yield calm phone calls with their human transcripts, each turn from its speaker's side."""
    for call, _, roles in islice(read_calls(root, split), CALL_COUNT):
        utterances = []
        for segment in sorted(chain(*roles.values()), key=lambda s: s["offset_ms"]):
            role, start = segment["speaker_role"], segment["start_ms"] / 1000
            path = root / HARPER_VALLEY / "audio" / role / f"{call}.wav"
            clip = Clip(path, start, start + segment["span"].seconds)
            utterances.append(Utterance(segment["human_transcript"], role, media=clip))
        yield Conversation(f"harper_valley/{call}", tuple(utterances))


def build_annotated(directory: Path) -> Iterator[Conversation]:
    """Yield the RTTM turns of calm recordings, with neutral sentences as their words."""
    for path in sorted([*directory.glob("*.flac"), *directory.glob("*.wav")]):
        rttm = next(each for each in directory.glob("*.rttm") if path.stem.startswith(each.stem))
        turns = [(span, name) for name, spans in read_turns(rttm, path).items() for span in spans]
        turns = sorted(turns, key=lambda turn: turn[0].start)[:16]
        utterances = tuple(
            Utterance(text, name, media=Clip(path, span.start, span.end))
            for text, (span, name) in zip(NEUTRAL_SENTENCES * 2, turns, strict=False)
        )
        yield Conversation(f"{directory.name}/{path.stem}", utterances)


def score_labels(conversations: Sequence[Conversation], predicted: Sequence[str]) -> pd.DataFrame:
    """Return each corpus's recalls, and the share of its calm turns that come out negative."""
    rows = [
        (c.id.split("/")[0], u.emotion or "neutral") for c in conversations for u in c.utterances
    ]
    table = pd.DataFrame(rows, columns=["corpus", "label"]).assign(predicted=predicted)
    table["is_correct"] = table["predicted"] == table["label"]
    scores = table.pivot_table("is_correct", "corpus", "label")
    scores["emotions"] = scores.drop(columns="neutral").mean(axis=1)
    calm = table[table["label"] == "neutral"]
    scores["negative"] = calm["predicted"].isin(NEGATIVE).groupby(calm["corpus"]).mean()
    return scores


def fit_weights(model: emocue.Model, conversations: Sequence[Conversation]) -> dict:
    """Return the weight and bias with the best mean recall that keep calm speech neutral."""
    config, labels = model.checkpoint.config, np.array(list(model.checkpoint.config.labels))
    turns = model.predict(
        [replace(each, features={}) for each in conversations], modalities=["text"]
    )
    probabilities = np.array([[turn.probabilities[label] for label in labels] for turn in turns])
    classifiers = select_classifiers(config, ["audio"])
    parts = [
        compute_evidence(each, model.checkpoint, classifiers)["audio"] for each in conversations
    ]
    present, is_learnt, log_odds = zip(*parts, strict=True)
    evidence = {"audio": Evidence(np.concatenate(present), is_learnt[0], np.concatenate(log_odds))}
    text_scores = score_labels(conversations, labels[probabilities.argmax(axis=1)])

    def rank_block(block: dict) -> float:
        values = config.model_dump()
        values["fusion"]["classifiers"]["audio"] |= block
        fused = fuse_emotions(probabilities, evidence, ModelConfig(**values))
        scores = score_labels(conversations, labels[fused.argmax(axis=1)])
        acted, added = scores.loc[list(GROUPS_PER_SPEAKER)], (scores - text_scores)["negative"]
        excess = (
            MIN_NEUTRAL_KEPT - acted["neutral"].min(),
            added["harper_valley"] - MAX_NEGATIVE_IN_CALLS,
        )
        return acted["emotions"].mean() - 10 * max(0, *excess)

    emotions = classifiers["audio"].emotions[1:]
    blocks = [
        {"weight": weight, "bias": dict.fromkeys(emotions, float(bias))}
        for weight, bias in product(WEIGHTS, BIASES)
    ]
    return max(blocks, key=rank_block)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources_directory", type=Path)
    parser.add_argument("annotated", type=Path, nargs="*", help="directories of audio and RTTM")
    parser.add_argument("--score-only", action="store_true", help="keep the present weights")
    arguments = parser.parse_args()
    root, model = arguments.sources_directory, emocue.load("base")

    def load_split(split: str, *others: Conversation) -> list[Conversation]:
        acted = [each for corpus in GROUPS_PER_SPEAKER for each in build_acted(root, corpus, split)]
        conversations = [*acted, *build_calls(root, split), *others]
        config = model.checkpoint.config
        return extract_model_features(conversations, config, ["audio"], store=root / "store")

    if not arguments.score_only:
        print(block := fit_weights(model, load_split("dev")))
        for path in BUNDLED.glob("*/config.json"):
            values = json.loads(path.read_text())
            values["fusion"]["classifiers"]["audio"] |= block
            path.write_text(json.dumps(values, indent=2) + "\n")
        model = emocue.load("base")
    test = load_split(
        "test", *(each for path in arguments.annotated for each in build_annotated(path))
    )
    predicted = [turn.emotion for turn in model.predict(test)]
    print((100 * score_labels(test, predicted)).round(1).to_string())


if __name__ == "__main__":
    main()
