"""Inferring one layout for a plain-text transcript: where its names and timestamps are.

Each layout parses every line. The one whose labels repeat most consistently is applied, and a
line that matches another layout is then ordinary text.
"""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from emocue.readers import speakers
from emocue.readers.dates import DATE
from emocue.readers.times import OFFSET
from emocue.readers.transcripts.lines import Line
from emocue.text.segmentation import has_final_punctuation

logger = logging.getLogger(__name__)

_SAMPLE_LINES = 500
_MIN_CONSISTENT_SHARE = 0.75
"""The share of turns that must have a trait for it to be part of the layout."""
_MIN_INTERRUPTED_LENGTH = 40
"""An unpunctuated line that is shorter than this is an interrupted turn, not a wrapped line."""
_MAX_BARE_NAME_LENGTH = 40

_TIME = rf"(?:{DATE},? (?:at )?)?(?=\d+[:;]\d\d)(?:{OFFSET})(?:\s?[AaPp]\.?\s?[Mm]\b\.?)?"
_SECONDS = r"\d{1,6}(?:\.\d{1,3}s?|s)"
_TIMESTAMP = (
    rf"[\[(#]?(?:(?:Today|Yesterday) at )?(?P<start>{_TIME}|(?<=\[){_SECONDS})(?:-\d(?=#))?"
    rf"(?:\s?(?:--?>|[-–])\s?(?P<end>{_TIME}|{_SECONDS}(?=\])))?[\])#]?"
)
_SEPARATOR = r"(?:\s{0,9}\t\s{0,9}|\s{2,40}|\s[-–—|•]\s)"
_LEADING_TIME = re.compile(rf"{_TIMESTAMP}:?(?:\s+(?:[-–—|•]\s+)?|$|(?<=[\])]))")
_NAME_AND_TIME = re.compile(
    rf"(?P<name>[^:]{{1,80}}?)(?:,|\s{{1,9}}[-–—|•])?(?:\s{{1,40}}|(?=[\[(])){_TIMESTAMP}"
    r"(?:\s*$|\s?(?P<colon>:)(?:\s+|$)|\s+(?:[-–—|]\s+)?)"
)
_COLUMN = re.compile(rf"(?P<name>[^\t:]{{1,60}}?):?{_SEPARATOR}")
_LIST_MARKER = re.compile(r"(?:[-*•]|>>?)\s+")
_TESTIMONY = re.compile(r"([QA])\.?\s+(?=[^a-z\s])")
_OFFSET = re.compile(OFFSET)
_NON_NAME = re.compile(r"(?i)hello|hi|bye|thanks|yes|no|ok|okay|.*\.(?:m4a|mp[34]|wav)")
_CLOCK = re.compile(r"\d[:;]\d\d|\d\.\d")


class Label(NamedTuple):
    """The parts of one line under a layout."""

    name: str | None
    text: str
    start: str = ""
    end: str = ""


type _Layout = Callable[[Sequence[Line]], list[Label]]


def apply_layout(lines: Sequence[Line], location: str) -> bool:
    """Set the name, times and text of `lines`, and return whether any line names a speaker.

    Args:
        lines: The whole transcript.
        location: The input's name, for the log.
    """
    sample = lines[:_SAMPLE_LINES]
    candidates: dict[_Layout, list[Label]] = {_parse_colon_labels: _parse_colon_labels(sample)}
    prefixes = [label.text and label.name for label in candidates[_parse_colon_labels]]
    if not all(name and speakers.is_name_like(name) for name in prefixes):
        candidates |= {layout: layout(sample) for layout in _WEIGHTS if layout not in candidates}
    layout = max(candidates, key=lambda layout: _score_layout(layout, candidates[layout]))
    labels = candidates[layout] if len(sample) == len(lines) else layout(lines)
    names = _select_names(layout, labels) - _find_dated_titles(labels)
    if layout is _parse_colon_labels:
        names = (names | _find_lowercase_names(labels)) - _find_wrapped_prefixes(lines, labels)
    for line, label in zip(lines, labels, strict=True):
        line.name, line.text, line.start, line.end = (
            label if label.name in names else split_leading_time(line.content)
        )
    logger.debug("%s: layout %s, %d speakers", location, layout.__name__, len(names))
    return bool(names)


def split_leading_time(content: str) -> Label:
    """Split the timestamp, if any, from the start of a line's `content`."""
    if match := _LEADING_TIME.match(content):
        return Label(None, content[match.end() :], match["start"], match["end"] or "")
    return Label(None, content)


def _split_name_and_time(content: str) -> tuple[Label, re.Match[str]] | None:
    """Split `Name 0:05 text`, unless it is a sentence such as "See you at 10:30"."""
    if not _CLOCK.search(content, 0, 120) or not (match := _NAME_AND_TIME.match(content)):
        return None
    name = speakers.clean_name(match["name"])
    is_delimited = content[match.end("name") : match.start("start")] != " " or content[0] == "["
    is_tag = name.count("[") + name.count("(") != name.count("]") + name.count(")")
    if is_tag or not (is_delimited or speakers.is_name_like(name)):
        return None
    return Label(name, content[match.end() :], match["start"], match["end"] or ""), match


def _parse_colon_label(content: str) -> Label:
    if marker := _LIST_MARKER.match(content):
        content = content[marker.end() :]
    label = split_leading_time(content)
    if not label.start and (found := _split_name_and_time(content)) and found[1]["colon"]:
        return found[0]
    if not (prefix := speakers.split_colon_prefix(label.text)):
        return label
    name, text = prefix
    if not label.start and text[:1] in "[(#" and (timed := split_leading_time(text)).start:
        return timed._replace(name=name)
    return Label(name, text, label.start, label.end)


def _parse_colon_labels(lines: Sequence[Line]) -> list[Label]:
    """`Name: text`, with an optional timestamp around the name, and testimony's Q and A."""
    labels = [_parse_colon_label(line.content) for line in lines]
    has_question = False
    for index, line in enumerate(lines):
        if (match := _TESTIMONY.match(line.content)) and (match[1] == "Q" or has_question):
            labels[index] = Label(match[1], line.content[match.end() :])
        if labels[index].name in ("Q", "A"):
            has_question = labels[index].name == "Q"
    return labels


def _parse_timed_headings(lines: Sequence[Line]) -> list[Label]:
    """A name and a timestamp, in either order, on a line above the text."""

    def parse_line(content: str) -> tuple[Label, str]:
        label = split_leading_time(content)
        if label.start:
            name = speakers.clean_name(label.text.removesuffix(":"))
            is_name = ":" not in name and name[-1:] not in ".!?…"
            return label._replace(name=name, text="") if is_name else label, "time first"
        if not (found := _split_name_and_time(content)) or found[0].text:
            return label, ""
        has_one_space = found[1].start("start") - found[1].end("name") == 1
        return found[0], "one space" if has_one_space and content[-1].isalnum() else "delimited"

    # A line in another style, such as "See You 10:30", is a heading only for a known speaker.
    parsed = [parse_line(line.content) for line in lines]
    styles = Counter(style for label, style in parsed if label.name)
    usual_style = max(styles, key=styles.__getitem__, default="")
    names = {label.name for label, style in parsed if style == usual_style}
    labels = [
        label if not label.name or label.name in names else split_leading_time(line.content)
        for line, (label, _) in zip(lines, parsed, strict=True)
    ]
    # Consecutive timed lines are captions, not headings.
    has_body = [not label.start for label in labels[1:]]
    heading_count = sum(bool(label.name) for label in labels)
    body_count = sum(
        bool(label.name) and body for label, body in zip(labels, has_body, strict=False)
    )
    return labels if 2 * body_count >= heading_count else [Label(None, "")] * len(lines)


def _parse_columns(lines: Sequence[Line]) -> list[Label]:
    """Optional timestamps and a name, separated from the text by a tab, a dash or spaces."""

    def parse_line(content: str) -> Label:
        label = split_leading_time(content)
        if label.start and (end := split_leading_time(label.text)).start:
            label = Label(None, end.text, label.start, end.start)
        match = _COLUMN.match(label.text)
        if not match or match["name"][-1] in "!?," or match["name"].rstrip(".").count(". ") > 1:
            return label
        name = speakers.clean_name(match["name"])
        if "\t" not in match[0] and (name.endswith(".") or not speakers.is_name_like(name)):
            return label
        return label._replace(name=name, text=label.text[match.end() :])

    return [parse_line(line.content) for line in lines]


def _parse_timed_names(lines: Sequence[Line]) -> list[Label]:
    """A name, a timestamp and the text on one line, without a colon."""
    splits = ((line, _split_name_and_time(line.content)) for line in lines)
    return [
        split[0] if split and not split[1]["colon"] else Label(None, line.content)
        for line, split in splits
    ]


def _parse_bracket_labels(lines: Sequence[Line]) -> list[Label]:
    """`[Name] text`, `(speaker 0) text` or `<nick> text`, after an optional timestamp."""

    def parse_line(content: str) -> Label:
        label = split_leading_time(content)
        prefix = speakers.split_bracket_prefix(label.text)
        if prefix and (label.text[0] == "<" or speakers.is_name_like(prefix[0])):
            return label._replace(name=prefix[0], text=prefix[1])
        return label

    return [parse_line(line.content) for line in lines]


def _parse_bare_names(lines: Sequence[Line]) -> list[Label]:
    """A name on a line of its own, with an optional timestamp on the line above or below."""
    labels = [split_leading_time(line.content) for line in lines]
    indexes = [index for index, label in enumerate(labels) if label.text]
    texts = [labels[index].text for index in indexes]
    is_candidate = [
        len(text) <= _MAX_BARE_NAME_LENGTH
        and (text[-1].isalnum() or (text[-1] == ")" and text[0] != "("))
        and ":" not in text
        and not _NON_NAME.fullmatch(text)
        and speakers.is_name_like(text)
        for text in texts
    ]
    counts = Counter(text for text, is_name in zip(texts, is_candidate, strict=True) if is_name)
    are_punctuated = len(texts) > 4 and 2 * sum(map(has_final_punctuation, texts)) >= counts.total()
    positions: list[int] = []
    for position, (text, following) in enumerate(pairwise(texts)):
        # The line below a name is its text, even if that is only "Okay". A title is no name.
        is_text = positions[-1:] == [position - 1]
        index = indexes[position]
        is_timed = any(
            label.start for label in labels[max(index - 1, 0) : index + 2] if not label.text
        )
        is_title = (not positions and counts[text] == 1) and (
            counts[following] > 1
            or (are_punctuated and not is_timed and not has_final_punctuation(following))
            or not speakers.METADATA_KEYS.isdisjoint(text.lower().split())
        )
        if is_candidate[position] and not is_text and not is_title:
            positions.append(position)
    name_counts = Counter(texts[position] for position in positions)
    alternates = len(positions) > 1 and positions == list(range(positions[0], len(texts), 2))
    repeats = 1 < len(name_counts) < len(positions) and 8 * len(positions) >= len(texts)
    for position in positions if alternates or repeats else ():
        index = indexes[position]
        labels[index] = labels[index]._replace(name=texts[position], text="")
    return labels


_WEIGHTS: dict[_Layout, float] = {
    _parse_colon_labels: 1.0,
    _parse_timed_headings: 2.5,
    _parse_bracket_labels: 0.9,
    _parse_timed_names: 0.9,
    _parse_columns: 0.9,
    _parse_bare_names: 0.95,
}
"""The evidence that one label gives for its layout. A timed heading rarely occurs by chance."""


def _select_names(layout: _Layout, labels: Sequence[Label]) -> set[str]:
    """Return the speakers of a layout; none if its labels are too sparse to be the structure."""
    named = [label for label in labels if label.name]
    names = [label.name for label in named if label.name]
    text_count = sum(bool(label.text or label.name) for label in labels)
    if layout is _parse_bare_names:
        return set(names)
    if layout is _parse_colon_labels:
        timed_text_count = sum(bool(label.start and label.text) for label in labels)
        bare_time_count = sum(bool(label.start and not label.text) for label in labels)
        if max(timed_text_count, bare_time_count) > 3 * len(named):
            return set()  # These are captions, in which a colon is punctuation.
        is_lowercase = len(named) > 1 and not any(map(speakers.is_name_like, names))
        is_expected = len(named) >= 0.9 * text_count or (is_lowercase and bool(labels[0].name))
        timed = (label.name for label in named if label.name and label.start)
        return speakers.select_speakers(timed, is_expected=True) | speakers.select_speakers(
            names, is_expected=is_expected
        )
    if layout is _parse_timed_headings:
        selected = speakers.select_speakers(names, is_expected=True)
        repeated = {name for name, count in Counter(names).items() if count > 2}
        return selected | repeated if 2 * sum(n in selected for n in names) > len(names) else set()
    is_regular = 2 * len(named) > text_count or (
        len(set(names)) < len(names) and 4 * len(named) > text_count
    )
    if is_regular:
        return speakers.select_speakers(names, is_expected=True)
    return set(filter(speakers.is_numbered_speaker, names))


def _score_layout(layout: _Layout, labels: Sequence[Label]) -> float:
    names = _select_names(layout, labels)
    counts = Counter(label.name for label in labels if label.name in names)
    # A name that occurs once is weaker evidence: it may be a title or a header field.
    return _WEIGHTS[layout] * sum(count if count > 1 else 0.6 for count in counts.values())


def _find_dated_titles(labels: Sequence[Label]) -> set[str | None]:
    """Return the leading labels with a date or a time of day, where the turns have offsets."""
    timed = [label for label in labels[:_SAMPLE_LINES] if label.name and label.start]
    titles = list(takewhile(lambda label: not _OFFSET.fullmatch(label.start), timed))
    turns = timed[len(titles) :]
    if len(titles) >= len(turns):
        return set()
    return {label.name for label in titles} - {label.name for label in turns}


def _find_lowercase_names(labels: Sequence[Label]) -> set[str]:
    """Return lower-case prefixes between two sentences, where no wrapped line can begin so."""
    candidates = (
        label.name
        for above, label in pairwise(labels)
        if label.name and " " not in label.name and label.name.islower()
        if above.text.endswith((".", "!", "?")) and label.text[:1].isupper() and not label.start
    )
    if sum(bool(label.name) for label in labels) < 3:
        return set()
    return speakers.select_speakers(candidates, is_expected=True)


def _find_wrapped_prefixes(lines: Sequence[Line], labels: Sequence[Label]) -> set[str]:
    """Return the prefixes that only occur where the layout says that a turn continues."""
    counts = Counter(label.name for label in labels if label.name)
    frequent = [i for i, label in enumerate(labels) if label.name and counts[label.name] > 1]
    if len(frequent) < 2:
        frequent = [i for i, label in enumerate(labels) if label.name]

    def is_delimited(index: int) -> bool:
        above = labels[index - 1]
        is_below_time = bool(above.start and not above.text)
        return lines[index].follows_blank or bool(labels[index].start) or is_below_time

    def ends_sentence(index: int) -> bool:
        return not labels[index].text[-1:].isalnum() and not labels[index].text.endswith(",")

    later = [index for index in frequent if index]
    threshold = _MIN_CONSISTENT_SHARE * max(len(later), 1)
    are_delimited = sum(map(is_delimited, later)) >= threshold
    are_punctuated = sum(ends_sentence(index - 1) for index in later) >= threshold * 2 / 3

    label_count = counts.total()

    def is_continuation(index: int) -> bool:
        if not index or is_delimited(index):
            return False
        above = lines[index - 1]
        is_open = not ends_sentence(index - 1)
        if are_delimited:
            return above.is_long or is_open or len(later) > 3
        is_rare = counts[labels[index].name or ""] ** 2 < label_count
        return (
            are_punctuated and is_open and is_rare and len(above.content) > _MIN_INTERRUPTED_LENGTH
        )

    turn_names = {
        label.name for i, label in enumerate(labels) if label.name and not is_continuation(i)
    }
    return counts.keys() - turn_names
