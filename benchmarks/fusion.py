"""What the voice and the face do to the default model's labels.

    python -m benchmarks.fusion DATA [voice] [gain] [face] [adaptation]

DATA holds meld/ (tables, audio/, video/), faces/ and emodb/. The default is `gain face`; `voice`
and `adaptation` encode several hundred clips each, once, into the cache's feature store.
"""

import csv
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import emocue
from emocue.core.conversation import Clip, Conversation, Utterance
from emocue.evaluation.metrics import compute_weighted_f1
from emocue.infra import cache
from emocue.media.audio import read_blocks
from tests.encoders.clips import write_wav

EMODB_TEST_SPEAKERS = {"14", "15", "16"}


def load_meld_clips(data, pattern):
    """Return the conversations that have files matching `pattern`, with those files as media."""
    conversations = []
    for conversation in emocue.load_corpus(data / "meld").conversations:
        stem = f"{conversation.split}/dia{conversation.id}_utt"
        utterances = []
        for utterance in conversation.utterances:
            path = data / "meld" / pattern.format(stem + utterance.extra["Utterance_ID"])
            utterances.append(replace(utterance, media=Clip(path) if path.exists() else None))
        if any(utterance.media for utterance in utterances):
            conversations.append(replace(conversation, utterances=tuple(utterances)))
    return conversations


def predict_turns(model, conversations, modalities):
    result = model.predict(
        conversations, modalities=modalities, store=cache.get_directory("features")
    )
    return [turn for turn in result if turn.utterance.media]


def compare_modalities(model, conversations, selections):
    """Print the F1 of each selection, and the labels that it corrects and spoils of the text's."""
    baseline = predict_turns(model, conversations, "text")
    expected = np.array([turn.utterance.emotion for turn in baseline])
    was_correct = expected == [turn.emotion for turn in baseline]
    for modalities in ("text", *selections):
        actual = [
            turn.emotion or "none" for turn in predict_turns(model, conversations, modalities)
        ]
        is_correct = expected == actual
        print(
            f"  {modalities:18} weighted F1 {compute_weighted_f1(expected.tolist(), actual):5.1f} "
            f"on {len(actual)} clips; corrected {(is_correct & ~was_correct).sum()}, "
            f"spoiled {(~is_correct & was_correct).sum()}"
        )


def measure_voice(model, data):
    conversations = load_meld_clips(data, "audio/{}.opus")
    for split, note in [("train", " (the text model was trained on these lines)"), ("dev", "")]:
        print(f"MELD {split} clips{note}")
        selected = [c for c in conversations if c.split == split]
        compare_modalities(model, selected, ["text,audio", "audio"])


def measure_gain(model, data):
    conversations = [c for c in load_meld_clips(data, "audio/{}.opus") if c.split == "dev"]
    results = []
    with tempfile.TemporaryDirectory() as directory:

        def apply_gain(utterance, decibels):
            if not utterance.media:
                return utterance
            samples = np.concatenate(list(read_blocks(utterance.media.path)))
            samples *= 10 ** (decibels / 20) / np.abs(samples).max()
            path = Path(directory, f"{decibels}{utterance.media.path.stem}.wav")
            return replace(utterance, media=Clip(write_wav(path, samples)))

        for decibels in (-3, -18):
            scaled = [
                replace(c, utterances=tuple(apply_gain(u, decibels) for u in c.utterances))
                for c in conversations
            ]
            turns = predict_turns(model, scaled, "text,audio")
            results.append([list(turn.probabilities.values()) for turn in turns])
    change = np.ptp(results, axis=0).max()
    print(f"15 dB of gain on {len(results[0])} clips moves a probability by at most {change:.4f}")


def measure_face(model, data):
    print("MELD dev videos")
    selections = ["text,visual", "text,audio", "text,audio,visual", "visual"]
    compare_modalities(model, load_meld_clips(data, "video/{}.mp4"), selections)
    print("CREMA-D videos under their own neutral words, without the voice")
    for path in sorted(data.glob("faces/*.flv")):
        utterance = Utterance("Don't forget a jacket.", media=Clip(path))
        (turn,) = predict_turns(model, [Conversation("face", (utterance,))], "text,visual")
        print(f"  {path.name}: {turn.emotion} {turn.confidence:.2f}")


def measure_adaptation(model, data):
    """The voice encoder was trained on EmoDB, but not on its boredom, so this shows a new label."""
    with (data / "emodb/labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    train, test = [], []
    for speaker in sorted({row["speaker"] for row in rows}):
        utterances = (
            Utterance(
                "", speaker, emotion=row["emotion"], media=Clip(data / "emodb" / row["media"])
            )
            for row in rows
            if row["speaker"] == speaker
        )
        split = test if speaker in EMODB_TEST_SPEAKERS else train
        split.append(Conversation(speaker, tuple(utterances)))
    adapted = emocue.train(train, settings={"start": "base"})
    for name, candidate in [("base", model), ("adapted", adapted)]:
        turns = predict_turns(candidate, test, "audio")
        f1 = compute_weighted_f1([t.utterance.emotion for t in turns], [t.emotion for t in turns])
        print(f"EmoDB, {len(turns)} clips of three speakers, {name}: weighted F1 {f1:.1f}")


if __name__ == "__main__":
    for part in sys.argv[2:] or ["gain", "face"]:
        globals()[f"measure_{part}"](emocue.load("base"), Path(sys.argv[1]))
