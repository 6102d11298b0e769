"""SRT, WebVTT and YouTube's SBV."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from emocue.core.conversation import Conversation, Utterance
from emocue.readers import limits
from emocue.readers.document import Document, quote_text
from emocue.readers.speakers import is_name_like
from emocue.readers.subtitles.cues import Cue, build_line, build_utterances
from emocue.readers.times import OFFSET, parse_offset

SUFFIXES = (".srt", ".vtt", ".sbv")
_TIME = rf"({OFFSET}|\d{{1,6}}[.,]\d{{1,3}})"
_TIMING = re.compile(rf"{_TIME}(?:\s*[-–—]-?>\s*|,(?=\d+:)){_TIME}(?:\s+[^\s:]+:\S+)*+")
_INVALID_TIMING = re.compile(r"-?\d+:\S+\s*-->.*|.{0,20}-->\s*\d+:\d\d\S*")
_NON_CUE_BLOCK = re.compile(r"(?:NOTE|STYLE|REGION|WEBVTT)(?:\s|$)")
_SPEAKER_ID = re.compile(r'\d+ "(.*)"(?: \(-?\d*\))?')
"""Webex names the speaker in the cue identifier."""
_VOICE_TAG = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
_WORD_TIMESTAMP = re.compile(r"<\d+:[\d:.]+>")
_HIGHLIGHT_TAG = re.compile(r"<(?:u|b|font)[\s>]")
_TAG = re.compile(
    r"<rt(?:\.[^<>]*)?>[^<>]*"  # Ruby text repeats the word before it.
    r"|</?(?:[biuscv]|font|lang|ruby|rt)(?:[.\s][^<>]*)?>|<\d+:[\d:.]+>|\{\\[^{}]*\}",
    re.IGNORECASE,
)
_EMOTION_LABEL = re.compile(r"<c\.emotion\.\w*>[^<>]*</c>")
_ENTITY = re.compile(r"&#?\w{1,10};")
_MAX_ROLLING_LINES = 4


@dataclass(frozen=True, slots=True)
class _Block:
    """A cue whose lines still have their markup."""

    start: float
    end: float
    lines: list[str]
    speaker: str | None


def can_parse(document: Document) -> bool:
    has_timing = any(_TIMING.fullmatch(line) for line in document.head[:6])
    return has_timing or document.head[0].startswith("WEBVTT")


def parse_document(document: Document) -> list[Conversation]:
    blocks = list(_iterate_blocks(document))
    if not blocks and not can_parse(document):
        raise document.build_error(
            1,
            "no cue times such as '00:00:01,000 --> 00:00:03,000' follow. If the file is a "
            "plain-text transcript, give it the suffix .txt.",
        )
    blocks = [block for block in blocks if block.lines]
    if _EMOTION_LABEL.search(document.sample):
        return document.build_conversation(map(_parse_result_block, blocks))
    if _HIGHLIGHT_TAG.search(document.sample):
        blocks = _merge_highlights(blocks)
    if _is_rolling(blocks):
        blocks = list(_remove_rolling_lines(blocks))
    return document.build_conversation(build_utterances(list(map(_build_cue, blocks))))


def _parse_result_block(block: _Block) -> Utterance:
    """A cue that emocue wrote is one utterance, after a label that is not part of its text."""
    line = _EMOTION_LABEL.sub("", " ".join(block.lines))
    voice = _VOICE_TAG.match(line)
    return Utterance(_strip_markup(line), voice and _strip_markup(voice[1]), block.start, block.end)


def _iterate_blocks(document: Document) -> Iterator[_Block]:
    """Split at the timing lines, since edited files have missing and extra blank lines."""
    span: tuple[float, float] | None = None
    speaker: str | None = None
    lines: list[str] = []
    count = 0
    for number, raw in document.iterate_lines():
        line = raw.strip()
        if timing := line[:1].isdigit() and _TIMING.fullmatch(line):
            limits.check_fragments(count := count + 1, document.name)
            next_speaker = _pop_speaker(lines)
            if span:
                yield _Block(*span, _select_payload(lines, str(count)), speaker)
            elif (last := "".join(lines[-2:])[:9]).isdecimal():
                count = int(last)  # An excerpt starts at any number.
            span, lines = (parse_offset(timing[1]), parse_offset(timing[2])), []
            speaker = next_speaker
        elif "-->" in line and _INVALID_TIMING.fullmatch(line):
            raise document.build_error(
                number,
                f"{quote_text(line)} is no cue time. Write it as '00:00:01,000 --> 00:00:03,000'.",
            )
        elif line or lines or not raw:
            lines.append(line)
    if span:
        yield _Block(*span, _select_payload([*lines, ""], str(count + 1)), speaker)


def _pop_speaker(lines: list[str]) -> str | None:
    """Remove and return a speaker's name that ends the `lines` above a timing line."""
    if lines and (match := _SPEAKER_ID.fullmatch(lines[-1])):
        lines[-1] = ""
        return match[1].strip() or None
    if len(lines) > 2 and not lines[-3] and lines[-2].isdecimal() and is_name_like(lines[-1]):
        name, lines[-2:] = lines[-1], []
        return name
    return None


def _select_payload(lines: list[str], next_number: str) -> list[str]:
    """Return the text among the lines between two timing lines, without the next identifier."""
    is_identifier = len(lines) > 1 and lines[-1] and not lines[-2]
    if lines and (
        is_identifier or lines[-1] == next_number or (len(lines) == 1 and lines[0].isdigit())
    ):
        lines = lines[:-1]
    groups = [list(group) for is_filled, group in groupby(lines, bool) if is_filled]
    if len(groups) > 1 and groups[-1] == [next_number]:
        groups.pop()
    first = 0 if lines and not lines[0] else 1  # Only a group after a blank line can be a NOTE.
    groups[first:] = (group for group in groups[first:] if not _NON_CUE_BLOCK.match(group[0]))
    return [
        line for group in groups for line in group if line[0] not in "<{&" or _strip_markup(line)
    ]


def _strip_markup(line: str) -> str:
    if "<" in line or "{" in line:
        line = _TAG.sub("", line)
    if "&" in line:
        line = _ENTITY.sub(lambda entity: html.unescape(entity[0]), line)
    return " ".join(line.split())


def _merge_highlights(blocks: Sequence[_Block]) -> list[_Block]:
    """Merge consecutive cues that repeat a text while a highlight advances through its words."""
    merged: list[_Block] = []
    previous_text, previous_position = None, -1
    for block in blocks:
        markup = " ".join(block.lines)
        text = _strip_markup(markup)
        position = tag.start() if (tag := _HIGHLIGHT_TAG.search(markup)) else -1
        advances = position > previous_position or position == -1 < previous_position
        if text == previous_text and advances:
            merged[-1] = replace(merged[-1], end=block.end)
            previous_position = max(position, previous_position)
        else:
            merged.append(block)
            previous_text, previous_position = text, position
    return merged


def _is_rolling(blocks: Sequence[_Block]) -> bool:
    """Return whether cues repeat the previous line, as YouTube's automatic captions do."""
    pairs = [(previous, block) for previous, block in pairwise(blocks) if len(block.lines) > 1]
    repeat_count = sum(_strip_markup(b.lines[0]) == _strip_markup(a.lines[-1]) for a, b in pairs)
    return 2 * repeat_count > len(pairs)


def _remove_rolling_lines(blocks: Sequence[_Block]) -> Iterator[_Block]:
    yield from blocks[:1]
    for previous, block in pairwise(blocks):
        shown, lines = (
            list(map(_strip_markup, b.lines[-_MAX_ROLLING_LINES:])) for b in (previous, block)
        )
        # One of several lines is always new, and so is a line with word timestamps.
        max_count = 0 if _WORD_TIMESTAMP.search(block.lines[0]) else max(1, len(lines) - 1)
        count = next((n for n in range(max_count, 0, -1) if shown[-n:] == lines[:n]), 0)
        if new_lines := block.lines[count:]:
            yield replace(block, lines=new_lines)


def _build_cue(block: _Block) -> Cue:
    """Split a block at each line ending and voice tag."""
    lines = []
    speaker = block.speaker
    for line in block.lines:
        for index, part in enumerate(_VOICE_TAG.split(line)):
            if index % 2:
                speaker = _strip_markup(part) or None
            elif text := _strip_markup(part):
                lines.append(build_line(text, speaker))
    return Cue(block.start, block.end, lines)
