"""Mapping a table's column names to the fields of an utterance."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from emocue.core.errors import InputError, SettingsError
from emocue.readers.document import quote_text

# In order of priority. The names after the bar are tentative: they often mean something else, so
# they are used only where the cells fit the field, and their columns are also carried through.
_NAMES = {
    "text": """text utterance utterancetext transcript transcription sentence message messagetext
        content messagecontent plainbody bodytext body messagebody msg words speech comment caption
        subtitle | dialogue dialog line quote response reply conversationtext conversation chat""",
    "conversation": """conversation conversationid convid conv dialogueid dialogid diaid chatid
        callid sessionid threadid meetingid interviewid transcriptid ticketid sceneid videoid
        | dialogue dialog chat call session thread meeting interview caseid interactionid
        engagementid incidentid issueid roomid recordingid ticket case""",
    "speaker": """speaker speakername speakerlabel speakerid spk role author authorname sender
        sendername from participantrole participant character who username user person
        | speakerdisplayname creator fromname participantname
        displayname createdbyname createdby commenter postedby sentby
        name speakerrole authorrole authortype sendertype participanttype authoremail senderemail
        participantid authorid senderid userid direction channel""",
    "start": """start starttime starttimestamp begin begintime onset tmin timestart startsat
        beginoffset startoffset | timestamp datetime time timecode createddatetime
        createdat createddate createdon createdtime
        sentat senttime datesent created ts date""",
    "end": "end endtime endtimestamp stop stoptime tmax timeend endsat endoffset finish",
    "emotion": "emotion emotionlabel emotions | label",
    "sentiment": "sentiment sentimentlabel | polarity",
    "split": "split | partition subset set mode",
    "media": """media mediapath mediafile audiopath audiofile videopath videofile wavpath
        | audio video wav clip recording path filepath file filename""",
}
FIELDS = tuple(_NAMES)
GROUPING_FIELDS = frozenset(["conversation", "split"])
"""The fields that divide a table into conversations."""
_RANKED_NAMES = {field: names.replace("|", " ").split() for field, names in _NAMES.items()}
_TENTATIVE = {field: set(names.partition("|")[2].split()) for field, names in _NAMES.items()}
_FIELD_BY_NAME = {name: field for field, names in _RANKED_NAMES.items() for name in names} | {
    "dialogue": "conversation",
    "dialog": "conversation",
}
_TIME_UNIT = re.compile(
    r"(?:in)?(?:(?P<milli>ms|msecs?|millis|milliseconds)|(?P<minute>mins?|minutes)"
    r"|s|secs?|seconds|h?h?mmss(?:ms)?|utc)$"
)
_MESSAGE_PREFIX = re.compile(
    r"(?:ticket|case|chat|conversation)?(?:message|msg|comment|part|reply|post|turn|utterance)|chat"
)
"""Help desks prefix a message's columns, as in `message_author_name`."""
_ID_SUFFIX = re.compile(r"(?:uuid|guid|sid|key|no|nr|num|number|ref|reference|identifier)$")
_ID_COLUMN = re.compile(
    r"(?i:(?:.*[\W_])?(?:u?u?id|guid|key|no|nr|number|ref|reference)\.?)|.*[a-z]I[Dd]"
)
_DATE_NAMES = re.compile(r"timestamp|date.*|created.*|sent.*")
_MAX_LISTED_COLUMNS = 20


def normalize_name(column: str) -> str:
    """Return the name of a `column` without case, spaces and punctuation."""
    return "".join(filter(str.isalnum, column.casefold()))


@lru_cache(maxsize=4096)
def _resolve_name(column: str) -> tuple[str, bool]:
    """Return the listed name that `column` is a variant of, and whether it is only a guess."""
    name = normalize_name(column[:60])
    if name in _FIELD_BY_NAME:
        return name, False
    if _FIELD_BY_NAME.get(bare := _TIME_UNIT.sub("", name)) in ("start", "end"):
        return bare, False
    if _FIELD_BY_NAME.get(with_id := _ID_SUFFIX.sub("id", name)) == "conversation":
        return with_id, True
    if prefix := _MESSAGE_PREFIX.match(name):
        rest = _resolve_name(name[prefix.end() :])[0] if prefix.end() < len(name) else "text"
        if _FIELD_BY_NAME.get(rest) in ("text", "speaker", "start") and rest not in (
            "name",
            "channel",
        ):
            return rest, True
    return name, False


def get_field(column: str) -> str | None:
    """Return the field that a `column` name usually denotes, or None."""
    return _FIELD_BY_NAME.get(_resolve_name(column)[0])


def is_tentative(column: str, field: str) -> bool:
    """Return whether the name of `column` is too vague to denote `field` without its cells."""
    name, is_guess = _resolve_name(column)
    return is_guess or name in _TENTATIVE[field]


def is_id_column(column: str) -> bool:
    """Return whether `column` is named like an identifier, as `order_id` and `Case No.` are."""
    return bool(_ID_COLUMN.fullmatch(column[:100]))


def is_date_column(column: str) -> bool:
    """Return whether `column` is named like a date, as opposed to an offset."""
    return bool(_DATE_NAMES.fullmatch(_resolve_name(column)[0]))


def is_time_unit(cell: str) -> bool:
    """Return whether `cell` is a unit such as "ms"."""
    return bool(_TIME_UNIT.fullmatch(normalize_name(cell[:60])))


def get_time_unit(column: str) -> float | None:
    """Return the seconds per unit of a `column` such as `start_ms`, or None if it names no unit."""
    if not (unit := _TIME_UNIT.search(normalize_name(column[:60]))):
        return None
    return 0.001 if unit["milli"] else 60.0 if unit["minute"] else 1.0


def find_candidates(header: Sequence[str], field: str) -> list[int]:
    """Return the indexes of the columns of `header` whose names suggest `field`, best first."""
    ranked = _RANKED_NAMES[field]
    names = {i: name for i, name in enumerate(map(_resolve_name, header)) if name[0] in ranked}
    return sorted(names, key=lambda i: (is_tentative(header[i], field), ranked.index(names[i][0])))


def locate_columns(header: Sequence[str], columns: Mapping[str, str], name: str) -> dict[str, int]:
    """Return the column index of each field that the caller selected.

    Args:
        header: The table's column names.
        columns: A column name for each of some fields.
        name: The table's name, for error messages.
    """
    indexes = {}
    for field, column in columns.items():
        if field not in FIELDS:
            raise SettingsError(
                f"`columns`: there is no field {quote_text(field)}. "
                f"The fields are {', '.join(FIELDS)}."
            )
        matches = [i for i, c in enumerate(header) if normalize_name(c) == normalize_name(column)]
        if not matches:
            raise InputError(
                f"{name} has no column {quote_text(column)} for the field '{field}' of `columns`. "
                f"Its columns are {format_header(header)}."
            )
        indexes[field] = header.index(column) if column in header else matches[0]
    return indexes


def format_header(header: Sequence[str]) -> str:
    """Return the first names in `header` for a message."""
    ellipsis = ", ..." if len(header) > _MAX_LISTED_COLUMNS else ""
    return ", ".join(map(quote_text, header[:_MAX_LISTED_COLUMNS])) + ellipsis
