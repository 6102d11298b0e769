"""Plain-text and Markdown transcripts, with or without speaker names and timestamps."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from emocue.core.conversation import Conversation, Utterance
from emocue.core.errors import InputError
from emocue.readers import limits, speakers
from emocue.readers.document import Document
from emocue.readers.times import OFFSET, parse_times
from emocue.readers.transcripts import boilerplate, layouts
from emocue.readers.transcripts.lines import Line, build_lines
from emocue.text.segmentation import Fragment, has_final_punctuation, iterate_sentences

SUFFIXES = (".txt", ".text", ".md", ".markdown")
_MAX_PREAMBLE_LINES = 10
"""Rare labels that start below this line and in a file's second half are punctuation."""
_END_MARK = re.compile(r"#(\d\d?:\d\d:\d\d)(?:[-.](\d{1,3}))?#$")
"""The end time of a turn, as f4 and MAXQDA write it."""
_INLINE_MARK = re.compile(
    r"\[(?:(?:inaudible|crosstalk|unintelligible) )?\d\d?:\d\d(?::\d\d)?(?:\.\d{1,3})?\] ?"
    r"|\(\d\d?:\d\d:\d\d\) ?|#\d\d?:\d\d:\d\d(?:[-.]\d{1,3})?# ?|\[SPEAKER_TURN\] ?"
)
_OFFSET = re.compile(OFFSET)
_UNKNOWN_SPEAKER = "speaker ?"
"""whisper.cpp's label for a segment that it cannot attribute."""


@dataclass(slots=True)
class _Turn:
    speaker: str | None
    start: str
    end: str
    parts: list[str] = field(default_factory=list)


def can_parse(document: Document) -> bool:
    """Return True: any text can be parsed, so this format is the fallback."""
    return True


def parse_document(document: Document) -> list[Conversation]:
    utterances = parse_transcript((line for _, line in document.iterate_lines()), document.name)
    sample = "".join(utterance.text for utterance in utterances[:100])[:10_000].replace(" ", "")
    if not any(u.speaker for u in utterances) and 2 * sum(map(str.isdigit, sample)) > len(sample):
        raise InputError(
            f"{document.name} holds numbers, not text. Check that it is the right file."
        )
    return document.build_conversation(utterances)


def parse_transcript(texts: Iterable[str], name: str) -> list[Utterance]:
    """Return the turns of a transcript.

    Args:
        texts: Its lines.
        name: The input's name, for messages.
    """
    lines = build_lines(texts, name)
    has_speakers = (
        bool(lines) and layouts.apply_layout(lines, name) and not _are_labels_stray(lines)
    )
    if has_speakers:
        turns = list(_group_named_turns(boilerplate.strip_boilerplate(lines, name)))
    else:
        turns = list(_group_unnamed_turns(boilerplate.strip_unnamed_boilerplate(lines, name)))
    limits.check_utterances(len(turns), name)

    bodies = [" ".join(filter(None, turn.parts)) for turn in turns]
    previous_end = ""
    for index, turn in enumerate(turns):
        if "#" in bodies[index] and (mark := _END_MARK.search(bodies[index])):
            turn.start, turn.end = turn.start or previous_end, f"{mark[1]}.{mark[2] or 0}"
        previous_end = turn.end
    times = parse_times([time for t in turns for time in (t.start, t.end)], name).to_offsets()
    spellings = speakers.unify_speakers(turn.speaker for turn in turns if turn.speaker)
    spellings.pop(_UNKNOWN_SPEAKER, None)
    utterances = [
        Utterance(_INLINE_MARK.sub("", body).strip(), spellings.get(turn.speaker or ""), start, end)
        for turn, body, start, end in zip(turns, bodies, times[::2], times[1::2], strict=True)
    ]
    return list(_join_captions(utterances)) if not has_speakers and any(times) else utterances


def _are_labels_stray(lines: Sequence[Line]) -> bool:
    """Return whether the few labels are punctuation in a text that names no speaker."""
    indexes = [index for index, line in enumerate(lines) if line.name]
    first = indexes[0]
    if len(indexes) == 1:
        is_heading = bool(lines[first].start and not lines[first].text)
        return not is_heading and (first > 1 or any(line.is_punctuated for line in lines[:first]))
    names_repeat = len({lines[index].name for index in indexes}) < len(indexes)
    return first > max(_MAX_PREAMBLE_LINES, len(lines) / 2) and not names_repeat


def _group_named_turns(lines: Sequence[Line]) -> Iterator[_Turn]:
    """Yield each turn when it starts. Its parts are complete when the next one is requested."""
    first = next((index for index, line in enumerate(lines) if line.name), len(lines))
    has_pending_time = first > 0 and not lines[first - 1].text
    yield from _group_unnamed_turns(lines[: first - has_pending_time])
    turn: _Turn | None = None
    pending = ("", "")  # A timestamp on a line of its own belongs to the following turn.
    for line in lines[first - has_pending_time :]:
        if line.name:
            if line.text or not line.name.startswith("BY M"):  # Testimony names its examiner so.
                turn = _Turn(line.name, *((line.start, line.end) if line.start else pending))
                turn.parts.append(line.text)
                yield turn
        elif not line.text:
            if not turn or any(turn.parts):
                pending, above = (line.start, line.end), line
                continue
            if turn.start:
                turn.parts.append(line.content)  # The answer is a time, such as "4:30".
            else:
                turn.start, turn.end = line.start, line.end
        elif turn and line.start and line.content[0] in "[(#":
            if turn.start or any(turn.parts):
                yield (turn := _Turn(turn.speaker, "", ""))
            turn.start, turn.end, turn.parts = line.start, line.end, [line.text]
        elif turn and pending[0] and not turn.parts[0] and _OFFSET.fullmatch(turn.start):
            # Among headings, "(0:30)" continues the speaker, and Otter's "0:30" has none.
            speaker = turn.speaker if above.content[0] in "[(#" else None
            yield (turn := _Turn(speaker, *pending, ["", line.content]))
        elif turn:
            turn.parts.append(line.content)
        pending = ("", "")


def _group_unnamed_turns(lines: Sequence[Line]) -> Iterator[_Turn]:
    """Yield a turn for each timestamp or, in an untimed text, for each line that is not wrapped."""
    labels = [layouts.split_leading_time(line.content) for line in lines]
    is_timed = 4 * sum(bool(label.start) for label in labels) >= len(lines)
    turn: _Turn | None = None
    is_open = False
    for line, label in zip(lines, labels, strict=True):
        if is_timed and label.start:
            yield (turn := _Turn(None, label.start, label.end, [label.text]))
        elif turn and (turn.start or (is_open and line.content[0].islower())):
            turn.parts.append(line.content)
        else:
            yield (turn := _Turn(None, "", "", [line.content]))
        is_open = line.is_long and not has_final_punctuation(line.content)


def _join_captions(captions: Sequence[Utterance]) -> Iterator[Utterance]:
    """Join timed lines without speakers into sentences, like subtitle cues."""
    next_starts = [caption.start for caption in captions[1:]] + [None]
    return iterate_sentences(
        Fragment(caption.text, caption.start, next_start if caption.end is None else caption.end)
        for caption, next_start in zip(captions, next_starts, strict=True)
    )
