"""Per-epoch samples of further corpora."""

import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import cycle

import numpy as np

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError
from emocue.corpora import load_corpus
from emocue.corpora.relabelling import relabel_corpus
from emocue.inference.batching import group_by_size


def sample_extra_data(
    sizes: Mapping[str, int], epochs: int, emotions: Collection[str], *, labelled_only: bool = False
) -> list[list[Conversation]]:
    """Sample each corpus's train split for each epoch.

    The samples do not depend on the seed, so teachers need to label them only once.

    Args:
        sizes: The approximate number of utterances per epoch, by corpus path.
        epochs: The number of samples to draw.
        emotions: The model's emotions. Other spellings of them are converted, and a corpus with
            any other label is refused.
        labelled_only: Skip conversations that have no label.
    """
    samples: list[list[Conversation]] = [[] for _ in range(epochs)]
    for path, size in sizes.items():
        conversations = [
            conversation
            for conversation in relabel_corpus(load_corpus(path), spellings=emotions).train
            if not labelled_only or any(u.emotion for u in conversation.utterances)
        ]
        counts = Counter(u.emotion for c in conversations for u in c.utterances)
        if unknown := sorted(e for e in counts if e and e not in emotions):
            raise InputError(
                f"{path}: has emotions that the main data lacks ({', '.join(unknown)}). "
                "Rename them, or empty those cells."
            )
        if not conversations:
            raise InputError(
                f"{path}: has no training conversation to learn from. A corpus without labels "
                "belongs in the setting teacher_data."
            )
        selected = next(group_by_size(_order_by_rarity(conversations, counts), len, size * epochs))
        random.Random(0).shuffle(selected)  # Otherwise the last epochs get only common emotions.
        for sample, group in zip(samples, group_by_size(cycle(selected), len, size), strict=False):
            sample += group
    return samples


def _order_by_rarity(
    conversations: Sequence[Conversation], counts: Counter[str | None]
) -> list[Conversation]:
    """Shuffle with weights, so that conversations with rare emotions tend to come first."""
    weights = [np.mean([counts[u.emotion] ** -0.5 for u in c.utterances]) for c in conversations]
    keys = np.random.default_rng(0).exponential(size=len(conversations)) / weights
    return [conversations[index] for index in np.argsort(keys).tolist()]
