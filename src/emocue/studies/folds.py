"""Cross-validation: the folds of a corpus, by conversation or by speaker."""

import random
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from emocue.core.conversation import Conversation, Corpus, Utterance
from emocue.core.errors import InputError


@dataclass(frozen=True, slots=True)
class Fold:
    test_indexes: Collection[int]
    """The conversations that are scored and not trained on."""
    speakers: Collection[Hashable] | None = None
    """If given, only these speakers' turns are scored; the others are context."""
    excluded_indexes: Collection[int] = ()

    def assign_splits(self, corpus: Corpus) -> Corpus:
        """Replace the splits of `corpus` by train and test. Training holds out its own dev."""
        conversations = []
        for index, conversation in enumerate(corpus.conversations):
            # An id is unique only within its original split.
            name = "/".join(filter(None, [conversation.split, conversation.id]))
            if index in self.test_indexes:
                utterances = tuple(map(self._mask_labels, conversation.utterances))
                conversations.append(
                    replace(conversation, id=name, split="test", utterances=utterances)
                )
            elif index not in self.excluded_indexes:
                conversations.append(replace(conversation, id=name, split="train"))
        return replace(corpus, conversations=tuple(conversations))

    def _mask_labels(self, utterance: Utterance) -> Utterance:
        if self.speakers is None or utterance.speaker in self.speakers:
            return utterance
        return replace(utterance, emotion=None, sentiment=None)


def build_folds(corpus: Corpus, count: int, unit: str, exclude_test: bool = False) -> list[Fold]:
    """Partition the labelled turns of `corpus` into folds of similar size, the same for any seed.

    Args:
        corpus: The data. Its own splits are ignored, except as `exclude_test` says.
        count: The number of folds.
        unit: "conversation", or "speaker": no fold is then trained on a conversation in which one
            of its speakers has a turn.
        exclude_test: Leave the corpus's test split out of every fold.
    """
    excluded = {i for i, c in enumerate(corpus.conversations) if exclude_test and c.split == "test"}
    conversations = {i: c for i, c in enumerate(corpus.conversations) if i not in excluded}
    labelled = [
        (i, u) for i, c in conversations.items() for u in c.utterances if u.emotion or u.sentiment
    ]
    sizes: Counter[Hashable] = Counter(u.speaker if unit == "speaker" else i for i, u in labelled)
    if None in sizes:
        raise InputError(
            f"{corpus.display_name}: {sizes[None]:,} labelled turns have no speaker. "
            'Name their speakers, or use `fold_by="conversation"`.'
        )
    if len(sizes) < count:
        raise InputError(
            f"{corpus.display_name}: `folds={count}` needs as many {unit}s with labelled turns, "
            f"and there are {len(sizes)}. Lower `folds`."
        )
    groups: list[list[Hashable]] = [[key] for key in sizes]
    if unit == "conversation":
        parts = _balance_groups(groups, sizes, count)
        return [Fold({i for i in conversations if i in part}, None, excluded) for part in parts]

    # Speakers who share conversations go in one fold where possible, which wastes no data.
    if len(components := _find_components(conversations.values(), sizes)) >= count:
        groups = components
    folds = []
    for part in _balance_groups(groups, sizes, count):
        test = {i for i, c in conversations.items() if any(u.speaker in part for u in c.utterances)}
        if all(index in test for index, _ in labelled):
            speaker = max(part, key=sizes.__getitem__)
            raise InputError(
                f"{corpus.display_name}: the fold of the speaker '{speaker}' leaves no "
                "conversation to train on. Give each person a name of their own, raise `folds`, "
                'or use `fold_by="conversation"`.'
            )
        folds.append(Fold(test, part, excluded))
    return folds


def _find_components(
    conversations: Collection[Conversation], speakers: Collection[Hashable]
) -> list[list[Hashable]]:
    """Group `speakers` who are connected through shared conversations."""
    groups = {speaker: [speaker] for speaker in speakers}
    for conversation in conversations:
        members = [u.speaker for u in conversation.utterances if u.speaker in groups]
        for speaker in members[1:]:
            smaller, larger = sorted([groups[members[0]], groups[speaker]], key=len)
            if smaller is not larger:
                larger += smaller
                groups |= dict.fromkeys(smaller, larger)
    return list({id(group): group for group in groups.values()}.values())


def _balance_groups[K](
    groups: Sequence[Sequence[K]], sizes: Mapping[K, int], count: int
) -> list[set[K]]:
    """Assign each group, the largest first, to the part that has the fewest turns so far."""
    shuffled = random.Random(0).sample(groups, len(groups))
    weighted = [(sum(sizes[key] for key in group), group) for group in shuffled]
    parts: list[set[K]] = [set() for _ in range(count)]
    totals = [0] * count
    for size, group in sorted(weighted, key=lambda pair: -pair[0]):
        index = totals.index(min(totals))
        parts[index].update(group)
        totals[index] += size
    return parts
