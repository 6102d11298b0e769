"""Splitting a conversation into token windows, each encoded in one forward pass."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

# Byte-level vocabularies spend two or three tokens on each typographic mark.
_CHARACTER_MAP = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"', "…": "...", "\x92": "'"})
# The tokenizer rejects a lone surrogate, which truncated JSON can contain.
_CHARACTER_MAP |= dict.fromkeys(range(0xD800, 0xE000), "\ufffd")
_TEXT_CHUNK = re.compile(r"\S.{0,20000}(?!\S)|\S{1,20000}", re.DOTALL)
"""Ends between words where possible. The tokenizer needs hundreds of bytes per character."""


@dataclass(frozen=True, slots=True, eq=False)
class Window:
    """The tokens of one forward pass. Those that overlap another window are only context."""

    ids: NDArray[np.int64]
    """[T]"""
    rows: NDArray[np.int64]
    """[T] the utterance that each token is averaged into; -1 for context."""
    shares: NDArray[np.float32]
    """[T] each token's weight in that average. A long utterance spans several windows."""

    def build_pooling_matrix(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Return the rows [U] that this window adds to, and the [U, T] matrix that pools them."""
        rows = np.unique(self.rows[self.rows >= 0])
        return rows, (self.rows == rows[:, None]) * self.shares


class _Piece(NamedTuple):
    """An utterance, or a part of one that is too long for a window."""

    row: int
    speaker: int
    ids: list[int]
    utterance_pieces: int
    utterance_tokens: int


class Windower:
    """Prefixes each utterance with an anonymous tag ("A:", "B:"), and builds overlapping windows.

    Args:
        tokenizer: The encoder's. Its padding and truncation are turned off.
        size: The maximum number of tokens in a window, special tokens included.
        context: If false, each utterance is a window of its own, without a tag.
    """

    def __init__(self, tokenizer: Tokenizer, size: int, context: bool) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # A user's "</s>" is text.
        self.tokenizer = tokenizer
        self.context = context

        probe = tokenizer.encode("a")
        content = [i for i, special in enumerate(probe.special_tokens_mask) if not special]
        self.prefix, self.suffix = probe.ids[: content[0]], probe.ids[content[-1] + 1 :]
        self.tags = (
            self._encode_texts([f"{letter}:" for letter in ascii_uppercase]) if context else [[]]
        )
        self.tag_size = max(map(len, self.tags))
        self.budget = size - len(self.prefix) - len(self.suffix)

    def __call__(self, texts: Sequence[str], speakers: Sequence[int]) -> list[Window]:
        """Return windows in which each token of `texts`, said by `speakers`, is pooled once."""
        pieces = list(self._split_pieces(texts, speakers))
        if not self.context:
            return [self._build_window([piece], range(1)) for piece in pieces]
        return [
            self._build_window(pieces[a:b], pooled) for a, b, pooled in self._plan_windows(pieces)
        ]

    def _encode_texts(self, texts: Sequence[str]) -> list[list[int]]:
        return [list(self._tokenize_text(text.translate(_CHARACTER_MAP))) for text in texts]

    def _tokenize_text(self, text: str) -> Iterator[int]:
        for chunk in _TEXT_CHUNK.finditer(text):
            spaced = " " + " ".join(chunk[0].split())
            yield from self.tokenizer.encode(spaced, add_special_tokens=False).ids

    def _split_pieces(self, texts: Sequence[str], speakers: Sequence[int]) -> Iterator[_Piece]:
        max_tokens = self.budget // 2 - self.tag_size if self.context else self.budget
        for row, (ids, speaker) in enumerate(zip(self._encode_texts(texts), speakers, strict=True)):
            starts = range(0, len(ids), max_tokens)
            for start in starts:
                yield _Piece(row, speaker, ids[start : start + max_tokens], len(starts), len(ids))

    def _plan_windows(self, pieces: Sequence[_Piece]) -> Iterator[tuple[int, int, range]]:
        """Yield each window's start and end piece, and the range of its pieces that are pooled."""
        offsets = np.cumsum([0, *(len(piece.ids) + self.tag_size for piece in pieces)])
        before, after = self.budget // 6, self.budget // 12
        done = 0
        while done < len(pieces):
            first = int(np.searchsorted(offsets, offsets[done] - before))
            last = int(np.searchsorted(offsets, offsets[first] + self.budget, side="right")) - 1
            end = last
            if last < len(pieces):
                end = max(int(np.searchsorted(offsets, offsets[last] - after)), done + 1)
            yield first, last, range(done - first, end - first)
            done = end

    def _build_window(self, pieces: Sequence[_Piece], pooled: range) -> Window:
        ids = list(self.prefix)
        rows, shares = [-1] * len(ids), [0.0] * len(ids)
        letters: dict[int, int] = {}
        for index, piece in enumerate(pieces):
            tag = self.tags[letters.setdefault(piece.speaker, len(letters)) % len(self.tags)]
            size = len(tag) + len(piece.ids)
            ids += tag + piece.ids
            rows += [piece.row if index in pooled else -1] * size
            shares += [1 / (piece.utterance_tokens + len(tag) * piece.utterance_pieces)] * size
        suffix = len(self.suffix)
        return Window(
            np.array(ids + self.suffix, dtype=np.int64),
            np.array(rows + [-1] * suffix, dtype=np.int64),
            np.array(shares + [0.0] * suffix, dtype=np.float32),
        )
