"""Synthetic predictions, so that writers and summaries can be tested without a model."""

import random
from dataclasses import replace

from emocue.core.conversation import Conversation, Utterance
from emocue.core.labels import Labels
from emocue.core.prediction import Prediction, SpeakerShiftTracker, Turn

EMOTIONS = ("anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise")
SENTIMENTS = {"joy": "positive", "surprise": "positive", "neutral": "neutral"}
SIGNS = {"negative": -1, "neutral": 0, "positive": 1}
LABELS = Labels(
    {name: (SENTIMENTS.get(name, "negative"),) for name in EMOTIONS}
    | {"surprise": ("positive", "negative")}
)


def build_distribution(emotion, confidence, emotions=EMOTIONS):
    remainder = (1 - confidence) / (len(emotions) - 1)
    return {name: confidence if name == emotion else remainder for name in emotions}


def build_prediction(conversation, labels=None, *, emotions=EMOTIONS, without=None, seed=0):
    """Label a conversation. A turn's valence is its confidence, with its sentiment's sign.

    Args:
        conversation: The utterances.
        labels: For each turn None, an emotion, (emotion, confidence) or (emotion, confidence,
            sentiment). By default they are random.
        emotions: The label set.
        without: By turn index, the top emotion under each ablation.
        seed: The seed of random labels and confidences.
    """
    generator, tracker = random.Random(seed), SpeakerShiftTracker()
    turns, previous = [], None
    for index, utterance in enumerate(conversation.utterances):
        label = generator.choice(emotions) if labels is None else labels[index]
        if label is None:
            turns.append(Turn(conversation.id, index, utterance))
            continue
        label = (label, generator.uniform(0.55, 1)) if isinstance(label, str) else label
        emotion, confidence, sentiment = (*label, SENTIMENTS.get(label[0], "negative"))[:3]
        shift = None if previous is None else sentiment != previous
        ablations = (without or {}).get(index, {})
        turn = Turn(
            conversation.id,
            index,
            utterance,
            emotion=emotion,
            confidence=confidence,
            sentiment=sentiment,
            shift=shift,
            shift_probability=None if shift is None else confidence if shift else 0.2,
            modalities=("text", *(name for name in ("audio", "visual") if name in ablations)),
            probabilities=build_distribution(emotion, confidence, emotions),
            valence=SIGNS[sentiment] * confidence,
            without={k: build_distribution(top, 0.6, emotions) for k, top in ablations.items()},
        )
        turns.append(replace(turn, speaker_shift=tracker.update_shift(turn)))
        previous = sentiment
    return Prediction(conversation, tuple(turns), tuple(emotions))


def build_conversation(*utterances, id="call", **fields):
    """Build a conversation from utterances or plain strings."""
    converted = (Utterance(u) if isinstance(u, str) else u for u in utterances)
    return Conversation(id, tuple(converted), **fields)


def build_scored_prediction(truths, labels):
    """Predict `labels` for a conversation whose own labels are `truths`."""
    rows = (Utterance(f"line {n}", emotion=truth) for n, truth in enumerate(truths))
    return build_prediction(build_conversation(*rows), labels)


def build_meeting(turn_count, speaker_count=2, *, timed=True, id="meeting", **fields):
    utterances = (
        Utterance(
            f"This is line {n}, which says about as much as people say in one breath.",
            speaker=f"Speaker {n % speaker_count + 1}",
            start=4.0 * n if timed else None,
            end=4.0 * n + 3.5 if timed else None,
            row=n,
        )
        for n in range(turn_count)
    )
    return build_conversation(*utterances, id=id, **fields)


def build_chat(id, labels, **extra):
    """Predict `labels` for alternating turns of a customer and an agent, with `extra` columns."""
    utterances = (
        Utterance(f"{id} line {n}", ("customer", "agent")[n % 2], 10.0 * n, extra=extra)
        for n in range(len(labels))
    )
    return build_prediction(build_conversation(*utterances, id=id), labels)
