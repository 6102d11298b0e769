"""Splitting turns into sentences, for `PredictOptions.sentences`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from emocue.core.conversation import Conversation, Utterance
from emocue.readers import limits
from emocue.text.sentences import split_sentences

TYPICAL_CHARACTERS_PER_SECOND = 15.0
"""The speaking rate that estimates the duration of a turn without an end."""
MIN_CHARACTERS_PER_SECOND = 5.0
"""A turn without an end lasts until the next turn, unless its rate would then be below this."""


def split_turns(conversation: Conversation) -> tuple[Conversation, list[int]]:
    """Return the conversation with an utterance for each sentence, and each one's turn index.

    A turn's time is divided among its sentences by their length. Its other fields and its
    precomputed features are repeated.
    """
    next_starts = [*(u.start for u in conversation.utterances[1:]), None]
    sentences: list[Utterance] = []
    turn_indexes: list[int] = []
    for index, utterance in enumerate(conversation.utterances):
        sentences += _split_turn(utterance, next_starts[index])
        turn_indexes += [index] * (len(sentences) - len(turn_indexes))
        limits.check_utterances(len(sentences), str(conversation.source or "The input"))
    features = {
        name: replace(rows, values=rows.values[turn_indexes], present=rows.present[turn_indexes])
        for name, rows in conversation.features.items()
    }
    return replace(conversation, utterances=tuple(sentences), features=features), turn_indexes


def _split_turn(turn: Utterance, next_start: float | None) -> Iterator[Utterance]:
    texts = split_sentences(turn.text)
    if len(texts) < 2:
        yield turn
        return
    times = [turn.start, *_estimate_boundaries(turn, texts, next_start), turn.end]
    for text, (start, end) in zip(texts, pairwise(times), strict=True):
        clip = turn.media
        # A clip without times is a whole file, to which the turn's times do not refer.
        if clip and clip.start is not None and clip.start == turn.start:
            clip = replace(clip, start=start, end=clip.end if end is None else end)
        yield replace(turn, text=text, start=start, end=end, media=clip)


def _estimate_boundaries(
    turn: Utterance, texts: Sequence[str], next_start: float | None
) -> list[float | None]:
    if turn.start is None:
        return [None] * (len(texts) - 1)
    *offsets, length = accumulate(map(len, texts))
    end = turn.media.end if turn.end is None and turn.media else turn.end
    if end is not None:
        duration = max(end - turn.start, 0)
    elif next_start and 0 <= next_start - turn.start <= length / MIN_CHARACTERS_PER_SECOND:
        duration = next_start - turn.start
    else:
        duration = length / TYPICAL_CHARACTERS_PER_SECOND
    last = turn.start + duration
    return [
        min(max(round(turn.start + duration * offset / length, 3), turn.start), last)
        for offset in offsets
    ]
