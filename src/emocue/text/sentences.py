"""Splitting a text into sentences."""

import re
from itertools import pairwise

from emocue.text.segmentation import is_sentence_end

_WORD = re.compile(r"[^\s。！？]*[。！？]+[”’」』）]*|[^\s。！？]+")
"""Chinese and Japanese have no space after a sentence, so their full stops also end a word."""


def split_sentences(text: str) -> list[str]:
    """Split after sentence punctuation and at blank lines. Only white space is dropped.

    An emoji or an emoticon stays with the sentence before it.
    """
    starts, is_after_stop = [0], False
    for word, following in pairwise(_WORD.finditer(text)):
        is_after_stop |= is_sentence_end(word[0].rstrip("」』）"), following[0])
        is_symbol = following[0][0] in ":;" or not any(map(str.isalnum, following[0]))
        is_paragraph_end = text.count("\n", word.end(), following.start()) > 1
        if is_paragraph_end or (is_after_stop and not is_symbol):
            starts.append(following.start())
            is_after_stop = False
    return [part for a, b in pairwise([*starts, len(text)]) if (part := text[a:b].strip())]
