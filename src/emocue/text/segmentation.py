"""Segmenting cues and words into utterances by speaker, punctuation and pause."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from emocue.core.conversation import Utterance

MIN_PAUSE_SECONDS = 1.5
"""The silence that ends an utterance. After a comma, it must be twice as long."""
MAX_WORDS = 60
"""The longest sentence that is kept whole. Unpunctuated text is split at half of this."""
_MIN_WORDS = 5
"""A shorter sentence stays with the next one in its cue: since its times would be estimates."""

_CLOSING_MARKS = "\"'”’»)]"
_SENTENCE_ENDINGS = tuple(".!?…。！？؟।")
_INNER_ENDING = re.compile(f"[{''.join(_SENTENCE_ENDINGS)}][{re.escape(_CLOSING_MARKS)}]{{0,9}} ")
_COMMAS = tuple(",;:，、")
_TITLES = frozenset(["mr", "mrs", "ms", "dr", "prof", "st", "mt", "vs", "e.g", "i.e", "cf"])
_AMBIGUOUS_ENDING = re.compile(
    r".*(?:\.\.|…)|(?:\w\.){2,}|(?:etc|inc|ltd|jr|sr|approx)\.", re.IGNORECASE
)


class Fragment(NamedTuple):
    """A cue or a word."""

    text: str
    start: float | None = None
    end: float | None = None
    speaker: str | None = None
    starts_turn: bool = False
    """Whether another speaker starts here, named or not, as after a subtitle's dash."""


def segment_fragments(fragments: Iterable[Fragment]) -> list[Utterance]:
    """Join and split `fragments` into sentences. Every word is kept, once and in order."""
    return list(iterate_sentences(fragments))


def iterate_sentences(fragments: Iterable[Fragment]) -> Iterator[Utterance]:
    """Yield the sentences of `fragments`, as `segment_fragments` returns them."""
    run: list[Fragment] = []
    for fragment in fragments:
        for part in _split_cue(fragment, run[-1] if run else None):
            if run and _is_boundary(run[-1], part):
                yield from _split_long_sentence(run)
                run = []
            run.append(part)
    if run:
        yield from _split_long_sentence(run)


def interleave_tracks(tracks: Iterable[Iterable[Fragment]]) -> list[Utterance]:
    """Segment each of `tracks` separately, so that overlapping speech does not split sentences."""
    return merge_by_start_time(map(iterate_sentences, tracks))


def merge_by_start_time(tracks: Iterable[Iterable[Utterance]]) -> list[Utterance]:
    """Merge `tracks` by start time. An untimed utterance stays after its predecessor."""
    timed = []
    for track in tracks:
        time = 0.0
        for utterance in track:
            time = time if utterance.start is None else utterance.start
            timed.append((time, utterance))
    return [utterance for _, utterance in sorted(timed, key=lambda pair: pair[0])]


def is_sentence_end(word: str, following: str) -> bool:
    """Return whether `word` ends a sentence, given the `following` text."""
    if word[-1:].isalpha() or not (word := word.rstrip(_CLOSING_MARKS)).endswith(_SENTENCE_ENDINGS):
        return False
    is_initial = len(word) == 2 and word[0].isupper() and word not in ("I.", "I?", "I!")
    if word[-1] == "." and (is_initial or word[:-1].lower() in _TITLES):
        return False
    return following[:1].isupper() or not _AMBIGUOUS_ENDING.fullmatch(word[-12:])


def _split_cue(fragment: Fragment, before: Fragment | None) -> list[Fragment]:
    words = fragment.text.split()
    if words == [fragment.text]:
        return [fragment]
    if words and not _INNER_ENDING.search(text := " ".join(words)):
        return [fragment if text == fragment.text else fragment._replace(text=text)]
    ends = [i for i, pair in enumerate(pairwise(words), 1) if is_sentence_end(*pair)]
    cuts = [0]
    for i in ends:
        closes_earlier = i == ends[0] and before and not _is_boundary(before, fragment)
        leaves_open = i == ends[-1] and not has_final_punctuation(fragment.text)
        if i - cuts[-1] >= _MIN_WORDS or closes_earlier or leaves_open:
            cuts.append(i)
    return split_fragment(
        fragment, [" ".join(words[a:b]) for a, b in pairwise([*cuts, len(words)]) if b]
    )


def split_fragment(fragment: Fragment, texts: Sequence[str]) -> list[Fragment]:
    """Divide the time span of `fragment` among `texts`, in proportion to their lengths."""
    inner: list[float | None] = [None] * (len(texts) - 1)
    if inner and fragment.start is not None and fragment.end is not None:
        *marks, total = accumulate(len(text) + 1 for text in texts)
        span = fragment.end - fragment.start
        inner = [
            min(fragment.start + round(span * mark / total, 3), fragment.end) for mark in marks
        ]
    times = [fragment.start, *(t and round(t, 6) for t in inner), fragment.end]
    return [
        Fragment(text, times[i], times[i + 1], fragment.speaker, fragment.starts_turn and not i)
        for i, text in enumerate(texts)
    ]


def has_final_punctuation(text: str) -> bool:
    """Return whether `text` ends with a period, a question mark or the like."""
    return text.rstrip().rstrip(_CLOSING_MARKS).endswith(_SENTENCE_ENDINGS)


def _measure_pause(before: Fragment, after: Fragment) -> float:
    return 0.0 if before.end is None or after.start is None else after.start - before.end


def _is_boundary(before: Fragment, after: Fragment) -> bool:
    return (
        after.starts_turn
        or after.speaker != before.speaker
        or _measure_pause(before, after)
        >= MIN_PAUSE_SECONDS * (2 if before.text.endswith(_COMMAS) else 1)
        or is_sentence_end(before.text.rpartition(" ")[2], after.text)
    )


def _split_long_sentence(run: Sequence[Fragment]) -> Iterator[Utterance]:
    """Yield one sentence, in several parts if it exceeds the word limit."""
    limit = MAX_WORDS if has_final_punctuation(run[-1].text) else MAX_WORDS // 2
    if sum(fragment.text.count(" ") + 1 for fragment in run) <= limit:
        yield _join_fragments(run)
        return

    words: list[Fragment] = []
    ends_fragment: list[bool] = []
    for fragment in run:
        words += (own := split_fragment(fragment, fragment.text.split()))
        ends_fragment += [False] * (len(own) - 1) + [True]

    def score_split(cut: int) -> tuple[float, int]:
        before = words[cut - 1]
        bonus = 0.3 * before.text.endswith(_COMMAS) + 0.1 * ends_fragment[cut - 1]
        return max(_measure_pause(before, words[cut]), 0) + bonus, cut

    first = 0
    while len(words) - first > limit:
        last = min(first + limit, len(words) - _MIN_WORDS)
        cut = max(range(first + limit // 4, last + 1), key=score_split)
        yield _join_fragments(words[first:cut])
        first = cut
    yield _join_fragments(words[first:])


def _join_fragments(run: Sequence[Fragment]) -> Utterance:
    return Utterance(
        text=" ".join([fragment.text for fragment in run]),
        speaker=run[0].speaker,
        start=min([fragment.start for fragment in run if fragment.start is not None], default=None),
        end=max([fragment.end for fragment in run if fragment.end is not None], default=None),
    )
