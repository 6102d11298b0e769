"""Finding conversations that occur in more than one split, whatever their ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from emocue.core.conversation import Conversation, Utterance

_MIN_DISTINCTIVE_WORDS = 4
"""Shorter lines ("Oh my God!") recur by chance."""
_MAX_LINE_FREQUENCY = 3
"""A line in more conversations than this is a common phrase, and no evidence of overlap."""
_MIN_SHARED_LINES = 3


def find_shared_conversations(
    conversations: Sequence[Conversation],
) -> Iterator[tuple[Conversation, Conversation]]:
    """Yield each of `conversations` that repeats an earlier one in another split, with that one.

    A repeat has the same turns, ignoring case and punctuation, or shares most of the distinctive
    lines of the shorter of the two.
    """
    contents = [[_get_content(c, u, i) for i, u in enumerate(c.utterances)] for c in conversations]
    distinctive = [set(filter(_is_distinctive, content)) for content in contents]
    owners: dict[Hashable, list[int]] = defaultdict(list)
    for number, lines in enumerate(distinctive):
        for line in lines:
            owners[line].append(number)

    splits = [conversation.split or "train" for conversation in conversations]
    copies: dict[Hashable, dict[str, int]] = defaultdict(dict)
    for number, content in enumerate(contents):
        duplicates: list[int] = []
        if distinctive[number] or sum(map(bool, content)) >= _MIN_SHARED_LINES:
            same = copies[tuple(content)]
            duplicates += same.values()
            same.setdefault(splits[number], number)
        rare = (
            owners[line] for line in distinctive[number] if len(owners[line]) <= _MAX_LINE_FREQUENCY
        )
        for other, count in sorted(Counter(n for numbers in rare for n in numbers).items()):
            shorter = min(len(distinctive[number]), len(distinctive[other]))
            if other < number and count >= _MIN_SHARED_LINES and 2 * count > shorter:
                duplicates.append(other)
        duplicate = next((other for other in duplicates if splits[other] != splits[number]), None)
        if duplicate is not None:
            yield conversations[number], conversations[duplicate]


def _get_content(conversation: Conversation, utterance: Utterance, index: int) -> Hashable:
    """Return the utterance's words or, without any, its clip or its features."""
    if words := re.findall(r"\w+", utterance.text.casefold()):
        return " ".join(words)
    rows = (f.values[index].tobytes() for f in conversation.features.values() if f.present[index])
    return utterance.media or b"".join(rows)


def _is_distinctive(content: Hashable) -> bool:
    return (
        content.count(" ") + 1 >= _MIN_DISTINCTIVE_WORDS
        if isinstance(content, str)
        else bool(content)
    )
