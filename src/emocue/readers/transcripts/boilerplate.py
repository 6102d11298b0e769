"""The lines of a plain-text transcript that are not speech: header, footer and notices."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from emocue.core.errors import warn
from emocue.readers import speakers
from emocue.readers.dates import DATE
from emocue.readers.document import quote_text
from emocue.readers.transcripts.lines import Line

logger = logging.getLogger(__name__)

_MAX_HEADER_LINES = 60
_MAX_FIELD_WORDS = 6
_MAX_NOTICE_LENGTH = 160
_INTERVIEW_KEYS = frozenset(
    """facilitator informant interviewee interviewer moderator name participant pseudonym
    researcher respondent subject""".split()  # noqa: SIM905
)
_CONVERSATIONAL = re.compile(
    r"\?|\b(?:I(?=['’]| [a-z])|(?i:me|my|we|you|your|hi|hello|hey|yes|yeah|no(?![.:]| \d)|ok|okay"
    r"|thanks|thank|please|sorry|sure|fine|good|right|well|morning))\b"
)
_BOILERPLATE = re.compile(
    r"tran?s[ck]ri|https?://|©|copyright|confidential|(?:generated|exported|powered|created) "
    r"(?:by|with|on|using|content)|(?:meeting|recording|interview|call|chat|session|audio) "
    r"(?:has )?(?:end|start|stop|conclud)|^\W*end(?: of\b|\W*$)|^page \d|文字起こし|转录",
    re.IGNORECASE,
)
_TRANSCRIPT_TITLE = re.compile(r"(?:\W*|.* [-–] )tran?s[ck]ri\w+\W*", re.IGNORECASE)
_EVENT = re.compile(
    r"(?:has )?(?:joined|left|entered)(?: the)?(?: \w+)?\.?"
    r"|[^.?!]{0,30}(?:tran?s[ck]ri|recording)[^.?!]{0,20}"
)
_DATE_OR_DURATION = re.compile(
    r"^(?:\d+ ?\w{1,8}\.? ?){2,3}$|^[^?!]{0,30}\d{4},? \d\d?:\d\d ?[ap]\.m\.$"
)
_PAGE_NUMBER = re.compile(r"Page \d+(?: of \d+)?")
_DAY_SEPARATOR = re.compile(rf"(?:\w+,? )?{DATE}(?: ?\(\w+\))?")
_FILE_NAME = re.compile(r".{1,100}\.(?:m4a|mp[34]|wav)")
_CREDIT = re.compile(r"Transcribed (?:by|with) ")


def strip_boilerplate(lines: Sequence[Line], location: str) -> list[Line]:
    """Return the lines that are speech. Unnamed speech above the first name is kept.

    Args:
        lines: A transcript that names its speakers, after its layout was applied.
        location: The input's name, for warnings and the log.
    """
    counts = Counter(line.name for line in lines if line.name)
    body = lines[_count_header_lines(lines, counts) :]
    first = next((index for index, line in enumerate(body) if line.name), len(body))
    preamble = _select_preamble(body[:first], location)
    footer_index = _find_footer(body)
    kept = preamble + [
        line
        for index, line in enumerate(body[first:footer_index], first)
        if line.name or not _is_notice(line, body[index - 1], counts)
    ]
    if len(kept) < len(lines):
        logger.info(
            "%s: skipped %d header, footer and notice lines", location, len(lines) - len(kept)
        )
    return kept


def strip_unnamed_boilerplate(lines: Sequence[Line], location: str) -> list[Line]:
    """Return the lines without a title above the first timestamp and a final "Transcribed by".

    Args:
        lines: A transcript that names no speaker, after its layout was applied.
        location: The input's name, for warnings.
    """
    if len(lines) > 1 and lines[-1].follows_blank and _CREDIT.match(lines[-1].content):
        lines = lines[:-1]
    timed = [index for index, line in enumerate(lines) if line.start]
    if len(timed) < 2 or 4 * len(timed) < len(lines) - timed[0]:
        return list(lines)
    return [*_select_preamble(lines[: timed[0]], location), *lines[timed[0] :]]


def _is_speech(text: str, is_punctuated: bool) -> bool:
    if (
        not text
        or _FILE_NAME.fullmatch(text)
        or (text[0] in "[(" and text[-1] in "])")
        or _DATE_OR_DURATION.search(text)
    ):
        return False
    if _CONVERSATIONAL.search(text):
        return True
    is_lowercase_phrase = text[0].islower() and " " in text and "," not in text
    return (is_punctuated or is_lowercase_phrase) and not _BOILERPLATE.search(text)


def _classify_field(line: Line, counts: Counter[str]) -> Literal["certain", "possible"] | None:
    """Return whether a line is a header field. `Agent: Tomas` may as well be a short turn."""
    if line.start or not (prefix := speakers.split_colon_prefix(line.content)):
        return None
    key, value = prefix
    words = set(re.findall(r"\w+", key.lower()))
    is_value = (
        0 < len(value.split()) <= _MAX_FIELD_WORDS
        and not value.endswith(("!", "?"))
        and not re.search(r"[a-z]{3}\.$", value)
        and not _CONVERSATIONAL.search(value)
    )
    if counts[key] < 2 and words & speakers.METADATA_KEYS:
        return "certain" if is_value or not line.name else None
    if not (is_value and speakers.is_name_like(value.split(",")[0])):
        return None
    return "certain" if words & _INTERVIEW_KEYS else "possible" if words & speakers.ROLES else None


def _count_header_lines(lines: Sequence[Line], counts: Counter[str]) -> int:
    """Return the length of the leading block of fields, with the titles among them."""
    count = field_count = unknown_count = 0
    keys: set[str | None] = set()
    for index, line in enumerate(lines[:_MAX_HEADER_LINES]):
        # A field with an unknown key is in the header if known fields share its paragraph.
        if field_count and line.follows_blank and not lines[index - 1].follows_blank:
            count = index
        is_speech = _is_speech(line.text, line.is_punctuated) and not line.is_heading
        if (kind := _classify_field(line, counts)) and not (line.name and line.name in keys):
            field_count += kind == "certain"
            count = index + 1 if kind == "certain" and field_count > unknown_count else count
            keys.add(line.name)
        elif is_speech or (line.name and (line.start or not line.text or counts[line.name] > 1)):
            break
        elif line.name:
            unknown_count += 1
    return count if any(line.name for line in lines[count:]) else 0


def _select_preamble(lines: Sequence[Line], location: str) -> list[Line]:
    """Return the speech and the timestamps among the lines above the first speaker's name."""
    titles = [i for i, line in enumerate(lines) if _TRANSCRIPT_TITLE.fullmatch(line.content[-200:])]
    start = titles[-1] + 1 if titles and not lines[titles[-1]].is_punctuated else 0
    if summary := [line for line in lines[:start] if _is_speech(line.text, line.is_punctuated)]:
        warn(
            f"{location}: the text above the heading {quote_text(lines[start - 1].content)}, from "
            f"{quote_text(summary[0].content)} on, is not part of the transcript and was skipped."
        )
    selected: list[Line] = []
    is_below_kept, is_wrapped = True, False
    for index in reversed(range(start, len(lines))):
        line = lines[index]
        prefix = speakers.split_colon_prefix(line.content)
        is_field = bool(prefix and prefix[0].lower() in speakers.METADATA_KEYS)
        is_speech = is_wrapped or _is_speech(line.text, line.is_punctuated)
        is_speech &= not line.is_heading and not is_field
        if is_below_kept := is_speech or (is_below_kept and not line.text):
            selected.append(line)
        is_wrapped = is_speech and not line.follows_blank and line.text[:1].islower()
        is_wrapped &= lines[index - 1].is_long
    return selected[::-1]


def _is_notice(line: Line, above: Line, counts: Counter[str]) -> bool:
    """Return whether an unnamed line is a heading, a page number, a date or "Ann joined"."""
    if line.is_heading and line.text and not line.is_punctuated:
        return not (above.name and not above.text)
    if len(line.text) > _MAX_NOTICE_LENGTH or (above.name and not above.text):
        return False
    if _PAGE_NUMBER.fullmatch(line.text) or (
        line.follows_blank and _DAY_SEPARATOR.fullmatch(line.text)
    ):
        return True
    if not (line.follows_blank or line.start or above.is_punctuated):
        return False
    words = line.text.strip("*[]() ").split(maxsplit=5)
    return any(
        " ".join(words[:length]) in counts and _EVENT.fullmatch(" ".join(words[length:]))
        for length in range(1, len(words))
    )


def _find_footer(lines: Sequence[Line]) -> int:
    """Return the index of the first footer line below the last turn, or the line count."""
    last = max((index for index, line in enumerate(lines) if line.name), default=len(lines))
    for index in range(last + 1, len(lines)):
        line, above = lines[index], lines[index - 1]
        is_first_text = not above.text and index - last < 3 and not lines[last].text
        is_separate = line.follows_blank or (above.is_punctuated and not line.is_punctuated)
        if (
            is_separate
            and not is_first_text
            and len(line.content) < 3 * _MAX_NOTICE_LENGTH
            and _BOILERPLATE.search(line.content)
            and (line.follows_rule or not _CONVERSATIONAL.search(line.content))
        ):
            return index
    return len(lines)
