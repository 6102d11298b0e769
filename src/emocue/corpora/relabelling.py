"""Unifying the spellings of emotion labels, and checking that the labels are not a model's."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from emocue.core import arguments
from emocue.core.conversation import Conversation, Corpus
from emocue.core.errors import InputError, warn
from emocue.core.labels import STANDARD_EMOTIONS, get_canonical_emotion

logger = logging.getLogger(__name__)


def relabel_corpus(
    corpus: Corpus,
    label_map: Mapping[str, str] | None = None,
    spellings: Collection[str] = STANDARD_EMOTIONS,
) -> Corpus:
    """Return the corpus with one spelling for each emotion.

    Args:
        corpus: The labelled data.
        label_map: The new label for each of some labels. It takes priority, a key matches every
            spelling of its emotion, and the value "" leaves a row unlabelled.
        spellings: The spellings to prefer, such as a model's classes. For any other emotion,
            the data's most frequent spelling is used.
    """
    counts = _count_emotions(corpus)
    preferred: dict[str, str] = {}
    for label in (*spellings, *(label for label, _ in counts.most_common())):
        preferred.setdefault(get_canonical_emotion(label), label)
    renames = {
        label: label if label in spellings else preferred[get_canonical_emotion(label)]
        for label in counts
    }
    return _rename_emotions(corpus, renames | _resolve_label_map(label_map, counts, corpus))


def apply_label_map(corpus: Corpus, label_map: Mapping[str, str] | None) -> Corpus:
    """Return `corpus` with only `label_map` applied, as `relabel_corpus` applies it."""
    return _rename_emotions(corpus, _resolve_label_map(label_map, _count_emotions(corpus), corpus))


def check_label_origin(corpus: Corpus, *, is_evaluation: bool) -> None:
    """Raise InputError if the labels come from a result and are not clearly human labels.

    Args:
        corpus: The labelled data.
        is_evaluation: Whether the labels will score a model, as opposed to training one.
    """
    origins = {conversation.label_origin for conversation in corpus.conversations}
    name = f"{corpus.display_name} is a result of emocue"
    if "conflicting" in origins:
        raise InputError(
            f"{name} in which corrected labels in 'emotion' contradict those in 'input_emotion'. "
            'Select one column with `columns={"emotion": "emotion"}` or '
            '`columns={"emotion": "input_emotion"}`.'
        )
    if is_evaluation and origins & {"model", "corrected"}:
        share = "each label that was not corrected" if "corrected" in origins else "every label"
        raise InputError(
            f"{name} with no column of human labels: {share} in 'emotion' is a model's "
            "prediction, so the model would be scored against itself. If a person has checked "
            'every row, confirm that with `columns={"emotion": "emotion"}`.'
        )
    if "model" in origins:
        warn(f"{name} in which no correction was found, so its labels are a model's predictions.")


def _count_emotions(corpus: Corpus) -> Counter[str]:
    return Counter(u.emotion for c in corpus.conversations for u in c.utterances if u.emotion)


def _resolve_label_map(
    label_map: Mapping[str, str] | None, labels: Collection[str], corpus: Corpus
) -> dict[str, str]:
    """Return the new label for each of `labels` that a key matches, an exact key first."""
    arguments.LABEL_MAP.check_optional(label_map=label_map)
    exact = {old.strip().lower(): new.strip().lower() for old, new in (label_map or {}).items()}
    by_emotion = {get_canonical_emotion(old): new for old, new in exact.items()}
    if unused := sorted(by_emotion.keys() - set(map(get_canonical_emotion, labels))):
        warn(f"`label_map`: {corpus.display_name} has no label {', '.join(map(repr, unused))}.")
    return {
        label: exact.get(label.lower(), by_emotion[emotion])
        for label in labels
        if (emotion := get_canonical_emotion(label)) in by_emotion
    }


def _rename_emotions(corpus: Corpus, renames: Mapping[str, str]) -> Corpus:
    changes = {old: new for old, new in renames.items() if old != new}
    if not changes:
        return corpus
    logger.info("%s: renamed the labels %s", corpus.name, changes)

    def rename_conversation(conversation: Conversation) -> Conversation:
        utterances = (
            replace(u, emotion=changes[u.emotion] or None) if u.emotion in changes else u
            for u in conversation.utterances
        )
        return replace(conversation, utterances=tuple(utterances))

    inherited = {changes[old]: s for old, s in corpus.sentiments.items() if changes.get(old)}
    conversations = tuple(map(rename_conversation, corpus.conversations))
    return Corpus(corpus.name, conversations, {**inherited, **corpus.sentiments})
