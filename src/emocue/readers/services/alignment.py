"""Aligning a punctuated text with the timed words that a service lists separately."""

import re
from collections.abc import Iterable, Iterator, Sequence

from emocue.text.segmentation import Fragment

_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_MAX_SKIPPED_WORDS = 8
"""How far ahead a token is searched after a mismatch, as between "$50" and "fifty dollars"."""


def align_words(segment: Fragment, words: Sequence[Fragment]) -> list[Fragment]:
    """Return each token of the segment's text with the times and speaker of its timed words.

    Args:
        segment: The text to keep. It is returned unsplit if most of its tokens do not align.
        words: Timed words, which may lack punctuation or split a token such as "well-known".
    """
    tokens = segment.text.split()
    aligned: list[Fragment] = []
    position = match_count = 0
    speaker = segment.speaker
    for index, token in enumerate(tokens):
        start = end = None
        if position < len(words) and words[position].text == token:
            span: tuple[int, int] | None = (position, position + 1)
        else:
            span = _find_span(token, words, position)
        if span:
            first, position = words[span[0]], span[1]
            start, end, speaker = first.start, words[position - 1].end, first.speaker or speaker
            match_count += 1
        # WhisperX gives no times for a token that it cannot align, such as "4471".
        start = segment.start if start is None and index == 0 else start
        end = segment.end if end is None and index == len(tokens) - 1 else end
        aligned.append(Fragment(token, start, end, speaker))
    return aligned if 2 * match_count > len(tokens) else [segment]


def attach_punctuation(items: Iterable[tuple[Fragment, bool]]) -> Iterator[Fragment]:
    """Append each of `items` that is flagged as punctuation to the word before it."""
    word: Fragment | None = None
    for fragment, is_punctuation in items:
        if word and is_punctuation:
            word = Fragment(word.text + fragment.text, word.start, word.end, word.speaker)
            continue
        if word:
            yield word
        word = fragment
    if word:
        yield word


def _normalize_word(word: str) -> str:
    return _NON_ALPHANUMERIC.sub("", word).casefold()


def _find_span(token: str, words: Sequence[Fragment], position: int) -> tuple[int, int] | None:
    """Return the range of the nearest words from `position` on that spell `token`."""
    key = _normalize_word(token)
    for first in range(position, min(position + _MAX_SKIPPED_WORDS, len(words)) if key else 0):
        length = 0
        for last in range(first, min(first + 2 * len(key), len(words))):
            part = _normalize_word(words[last].text)
            if not key.startswith(part, length):
                break
            if (length := length + len(part)) == len(key):
                return first, last + 1
    return None
