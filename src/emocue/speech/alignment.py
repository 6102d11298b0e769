"""Words and their times in the recording, from the timed tokens of a packed window."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, zip_longest

from tokenizers.decoders import ByteLevel

from emocue.speech.spans import Span, Word

_END_EXTENSION_SECONDS = 0.25
"""Whisper's attention leaves a word about this long before the word ends."""
_MIN_GAP_SECONDS = 1.5
"""Within a span that has words, a longer interval without any is reported as an empty word."""
_FULL_WIDTH_MARKS = tuple("。？！，、")
_UNSPACED_LANGUAGES = frozenset(["ja", "km", "lo", "my", "th", "yue", "zh"])

decode_tokens = ByteLevel().decode


def align_words(
    tokens: Sequence[str], token_times: Sequence[float], spans: Sequence[Span], language: str
) -> list[Word]:
    """Return the words in recording time, and an empty word for each interval without any.

    Args:
        tokens: Byte-level BPE tokens.
        token_times: Seconds within the window: each token's start, and then the last one's end.
        spans: The spans of the recording whose samples were concatenated to the window.
        language: The code of the tokens' language.
    """
    bounds = list(accumulate((span.seconds for span in spans), initial=0.0))
    slots = [Span(*pair) for pair in pairwise(bounds)]
    cuts = bounds if language in _UNSPACED_LANGUAGES else []
    words = list(_merge_pieces(list(_decode_pieces(tokens, token_times)), cuts))
    groups: list[list[Word]] = [[] for _ in spans]
    for word, following in zip_longest(words, words[1:]):
        extended_end = word.end + _END_EXTENSION_SECONDS
        extended = Span(word.start, min(extended_end, following.start if following else bounds[-1]))
        index = max(range(len(slots)), key=lambda index: slots[index].overlap(extended))
        span, shift = spans[index], spans[index].start - bounds[index]
        start, end = (
            round(min(max(time + shift, span.start), span.end), 3)
            for time in (extended.start, extended.end)
        )
        groups[index].append(Word(start, end, word.text))
    return [word for pair in zip(spans, groups, strict=True) for word in _fill_gaps(*pair)]


def _fill_gaps(span: Span, words: Sequence[Word]) -> Iterator[Word]:
    gap_start = round(span.start, 3)
    for word in words:
        if word.start - gap_start >= _MIN_GAP_SECONDS:
            yield Word(gap_start, word.start, "")
        yield word
        gap_start = word.end
    if not words or span.end - gap_start >= _MIN_GAP_SECONDS:
        yield Word(gap_start, round(span.end, 3), "")


def _decode_pieces(tokens: Sequence[str], times: Sequence[float]) -> Iterator[Word]:
    """Yield the shortest runs of tokens that are whole UTF-8 characters."""
    first = 0
    for end in range(1, len(tokens) + 1):
        text = decode_tokens(list(tokens[first:end]))
        if not text.endswith("\N{REPLACEMENT CHARACTER}"):
            yield Word(times[first], times[end], text)
            first = end


def _merge_pieces(pieces: Sequence[Word], cuts: Sequence[float]) -> Iterator[Word]:
    """Join pieces, splitting at a space, after a full-width mark, and at the times in `cuts`."""

    def starts_word(previous: Word, piece: Word) -> bool:
        if piece.text.startswith(" ") or previous.text.endswith(_FULL_WIDTH_MARKS):
            return True
        is_cut = bisect_right(cuts, previous.end - 1e-6) != bisect_right(cuts, piece.end - 1e-6)
        return is_cut and piece.text.isalnum()

    firsts = [index for index, pair in enumerate(pairwise(pieces), 1) if starts_word(*pair)]
    for first, end in pairwise([0, *firsts, len(pieces)]):
        run = pieces[first:end]
        # Punctuation is aligned to the pause after its word.
        spoken = [piece for piece in run if any(map(str.isalnum, piece.text))] or run
        if text := "".join(piece.text for piece in run).strip():
            yield Word(run[0].start, spoken[-1].end, text)
