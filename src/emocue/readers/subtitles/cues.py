"""Converting the cues of any subtitle format to sentences with speakers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from emocue.core.conversation import Utterance
from emocue.readers import speakers
from emocue.text.segmentation import Fragment, iterate_sentences, split_fragment

_TURN_MARKER = re.compile(r">>+\s*|[-–—](?![-\d])\s*")
_UNKNOWN_SPEAKERS = ("speaker ?",)


class CueLine(NamedTuple):
    """A line of a cue, without markup."""

    text: str
    speaker: str | None = None
    starts_turn: bool = False


class Cue(NamedTuple):
    """Lines that are displayed together. Times are seconds."""

    start: float | None
    end: float | None
    lines: list[CueLine]


def build_line(text: str, speaker: str | None = None) -> CueLine:
    """Return a line of plain `text`. Without a `speaker`, a leading dash or >> starts a turn."""
    marker = None if speaker else _TURN_MARKER.match(text)
    return CueLine(text[marker.end() :], None, True) if marker else CueLine(text, speaker)


def build_utterances(cues: Sequence[Cue]) -> Iterator[Utterance]:
    """Find the speakers that the text of `cues` names, and join their lines into sentences."""
    cues = [cue for cue in cues if cue.lines]
    if not any(line.speaker for cue in cues for line in cue.lines):
        cues = _extract_first_line_names(cues) or _extract_prefix_names(cues)
    return iterate_sentences(_iterate_fragments(cues))


def _extract_first_line_names(cues: Sequence[Cue]) -> list[Cue] | None:
    """Use each cue's first line as its speaker, if all are names, as in a Teams transcript."""
    if len(cues) < 2 or not all(len(cue.lines) > 1 for cue in cues):
        return None
    names = [cue.lines[0].text for cue in cues]
    if any(name[-1:] in ".!?:]" or name[0] == "(" for name in names):
        return None
    are_full_names = all(
        " " in cue.lines[0].text and cue.lines[1].text[:1].isupper() for cue in cues
    )
    is_regular = len(set(names)) < len(names) or (are_full_names and not "".join(names).isupper())
    if not is_regular or 3 * sum(map(speakers.is_name_like, names)) < 2 * len(names):
        return None
    return [
        cue._replace(lines=[line._replace(speaker=cue.lines[0].text) for line in cue.lines[1:]])
        for cue in cues
    ]


def _select_colon_names(cues: Sequence[Cue], prefixes: list[str]) -> set[str]:
    if 2 * len(prefixes) > len(cues):
        return speakers.select_speakers(prefixes, is_expected=True)
    counts = Counter(filter(speakers.is_name_like, prefixes))
    starts_file = any(speakers.split_colon_prefix(cue.lines[0].text) for cue in cues[:2])
    is_convention = starts_file or counts.total() > len(counts) or any(map(str.isupper, counts))
    return (
        speakers.select_speakers(counts.elements(), is_expected=False) if is_convention else set()
    )


def _select_bracket_names(cues: Sequence[Cue]) -> set[str]:
    """Return the bracketed labels that introduce speech. A sound's label also occurs alone."""
    counts: Counter[str] = Counter()
    alone: Counter[str] = Counter()
    own_line_count = 0
    for cue in cues:
        for line in cue.lines:
            if prefix := speakers.split_bracket_prefix(line.text):
                has_speech = prefix[1] or line is not cue.lines[-1]
                (counts if has_speech else alone)[prefix[0]] += 1
                own_line_count += bool(has_speech and not prefix[1] and line.text[0] == "(")
    is_meet = 2 * own_line_count > len(cues)  # Google Meet puts any display name in parentheses.
    return {
        name
        for name, count in counts.items()
        if is_meet or (count > alone[name] and speakers.is_name_like(name))
        if is_meet or not re.search(r"(?i)\w{3}(?:ing|ly)$", name) or count > 2
    }


def _extract_prefix_names(cues: Sequence[Cue]) -> list[Cue]:
    """Move the `Name:`, `[Name]` and `(Name)` prefixes that are names into the lines' speakers."""
    colon_prefixes = [
        [speakers.split_colon_prefix(line.text) for line in cue.lines] for cue in cues
    ]
    colon_names = _select_colon_names(cues, [p[0] for own in colon_prefixes for p in own if p])
    bracket_names = _select_bracket_names(cues)

    def extract_name(line: CueLine, prefix: tuple[str, str] | None) -> CueLine:
        bracketed = speakers.split_bracket_prefix(line.text) if bracket_names else None
        if bracketed and bracketed[0] in bracket_names:
            prefix = bracketed
        elif not prefix or prefix[0] not in colon_names:
            return CueLine("", None, True) if line.text == "()" else line
        if prefix[0] in _UNKNOWN_SPEAKERS:
            return CueLine(prefix[1], None, True)
        return CueLine(prefix[1], prefix[0], line.starts_turn)

    return [
        Cue(cue.start, cue.end, list(map(extract_name, cue.lines, prefixes, strict=True)))
        for cue, prefixes in zip(cues, colon_prefixes, strict=True)
    ]


def _iterate_fragments(cues: Sequence[Cue]) -> Iterator[Fragment]:
    names = [cue.lines[0].speaker for cue in cues if cue.lines[0].speaker]
    # Where a speaker is named again on each cue, as in Zoom, a cue without a name has no speaker.
    names_every_cue = sum(a == b for a, b in pairwise(names)) > len(cues) - len(names)
    speaker: str | None = None
    for cue in cues:
        if names_every_cue and not cue.lines[0].text[:1].islower():
            speaker = None
        turns: list[tuple[str | None, bool, list[str]]] = []
        starts_turn = False
        for line in cue.lines:
            if line.speaker or line.starts_turn:
                speaker = line.speaker
            starts_turn |= line.starts_turn
            if line.text:
                if not turns or starts_turn or speaker != turns[-1][0]:
                    turns.append((speaker, starts_turn, []))
                turns[-1][2].append(line.text)
                starts_turn = False
        texts = [" ".join(lines) for *_, lines in turns]
        parts = split_fragment(Fragment("", cue.start, cue.end), texts)
        for part, (name, starts_turn, _) in zip(parts, turns, strict=True):
            yield Fragment(part.text, part.start, part.end, name, starts_turn)
