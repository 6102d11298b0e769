"""The training conversations, and the dev conversations that select the checkpoint."""

import random
from collections.abc import Sequence
from dataclasses import replace

from emocue.core.conversation import SPLITS, Conversation, Corpus
from emocue.core.errors import InputError, warn
from emocue.core.labels import SENTIMENTS

Split = tuple[Conversation, ...]


def split_train_dev(corpus: Corpus, dev_fraction: float) -> tuple[Split, Split]:
    """Return the labelled train and dev conversations. The test split is not read.

    Args:
        corpus: The data.
        dev_fraction: The share of train to hold out if there is no dev split, for every seed alike.
    """
    if unknown := {c.split for c in corpus.conversations} - {None, *SPLITS}:
        raise InputError(
            f"{corpus.display_name}: the split '{min(map(str, unknown))}' is unknown. "
            f"Use {', '.join(SPLITS)} or an empty cell."
        )
    train, dev = corpus.train, corpus.dev
    _check_sentiments(corpus.display_name, train + dev)
    if not any(u.emotion for c in train for u in c.utterances):
        train, dev = _copy_sentiments_to_emotions(train), _copy_sentiments_to_emotions(dev)
    if count := sum(map(_has_only_sentiments, train + dev)):
        warn(
            f"{corpus.display_name}: conversations with sentiments but no emotion are left out "
            f"({count:,}). To learn from them, train on a table with no 'emotion' column."
        )
    train, dev = _filter_labelled(train), _filter_labelled(dev)
    if not train:
        raise InputError(
            f"{corpus.display_name}: no training row has a label. Add an 'emotion' column "
            '(or name it with `columns={"emotion": "NAME"}`), '
            "and leave some rows in the train split."
        )
    if dev:
        return train, dev
    if len(train) == 1:
        return _split_conversation(train[0], dev_fraction, corpus.display_name)
    held_out = set(
        random.Random(0).sample(range(len(train)), _count_held_out(len(train), dev_fraction))
    )
    return (
        tuple(c for index, c in enumerate(train) if index not in held_out),
        tuple(c for index, c in enumerate(train) if index in held_out),
    )


def _count_held_out(count: int, fraction: float) -> int:
    return min(max(round(count * fraction), 1), count - 1)


def _filter_labelled(conversations: Split) -> Split:
    return tuple(c for c in conversations if any(u.emotion for u in c.utterances))


def _has_only_sentiments(conversation: Conversation) -> bool:
    return not _filter_labelled((conversation,)) and any(
        u.sentiment for u in conversation.utterances
    )


def _copy_sentiments_to_emotions(conversations: Split) -> Split:
    return tuple(
        replace(c, utterances=tuple(replace(u, emotion=u.sentiment) for u in c.utterances))
        for c in conversations
    )


def _check_sentiments(name: str, conversations: Sequence[Conversation]) -> None:
    for conversation in conversations:
        for number, utterance in enumerate(conversation.utterances, 1):
            if utterance.sentiment and utterance.sentiment not in SENTIMENTS:
                raise InputError(
                    f"{name}: turn {number} of conversation {conversation.id} has the sentiment "
                    f"'{utterance.sentiment}'. Use {', '.join(SENTIMENTS)} or an empty cell."
                )


def _split_conversation(
    conversation: Conversation, fraction: float, name: str
) -> tuple[Split, Split]:
    labelled = [row for row, u in enumerate(conversation.utterances) if u.emotion]
    if len(labelled) < 2:
        raise InputError(f"{name}: one labelled row is too few to train on. Label more rows.")
    warn(
        f"{name} holds one labelled conversation, so its last turns serve as dev, and the dev "
        "score is biased upward. If it is really several, add a 'conversation' column."
    )
    boundary = labelled[-_count_held_out(len(labelled), fraction)]
    return (conversation.slice_rows(slice(boundary)),), (
        conversation.slice_rows(slice(boundary, None)),
    )
