"""Converting the turns of a JSON request to conversations."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from emocue.core.conversation import Conversation, Utterance
from emocue.core.errors import InputError
from emocue.readers.document import quote_text
from emocue.readers.tables import columns
from emocue.readers.tables.frames import DEFAULT_ID
from emocue.readers.tables.row_times import RowTimes, sort_groups
from emocue.server import limits, schemas

type RequestTurn = schemas.Turn | schemas.Message


def build_conversations(request: schemas.PredictRequest) -> list[Conversation]:
    """Return the conversations of `request`. Each `Utterance.row` is its index in the request."""
    groups: dict[str, list[tuple[int, RequestTurn]]] = defaultdict(list)
    for row, (name, turn) in enumerate(_iterate_turns(request)):
        groups[name].append((row, turn))
    names = {name for pairs in groups.values() for _, t in pairs for name in t.model_extra or ()}
    limits.check_count(len(names), limits.MAX_JSON_KEYS, "distinct field names in its turns")
    return [_build_conversation(name, pairs) for name, pairs in groups.items()]


def build_utterance(
    turn: RequestTurn, origin: datetime | None, row: int | None = None
) -> Utterance:
    """Convert one turn. Its `extra` holds its other fields as JSON values, not only strings.

    Args:
        turn: The validated turn.
        origin: The time from which the conversation's ISO times are counted.
        row: The turn's index in the request.
    """
    extra = dict(turn.model_extra or {})
    try:
        if extra:
            json.dumps(extra, allow_nan=False)
    except ValueError, RecursionError:
        raise InputError(
            "A turn's other fields hold NaN or infinity, or are nested too deeply, so they cannot "
            "be returned as JSON. Send null or a string instead."
        ) from None
    times = {"start": turn.start, "end": turn.end}
    extra |= {name: value for name, value in times.items() if isinstance(value, str)}
    start, end = (_convert_to_seconds(time, origin) for time in _get_times(turn))
    speaker = None if turn.speaker is None else str(turn.speaker)
    return Utterance(turn.text, speaker, start, end, row=row, extra=extra)


def find_time_origin(turns: Sequence[RequestTurn]) -> datetime | None:
    """Return the earliest ISO time of `turns`, or None if they have none."""
    times = (time for turn in turns for time in _get_times(turn) if isinstance(time, datetime))
    return min(times, key=lambda time: (time.tzinfo is None, time), default=None)


def _iterate_turns(request: schemas.PredictRequest) -> Iterator[tuple[str, RequestTurn]]:
    """Yield each turn with its conversation's id."""
    turn: RequestTurn
    for turn in request.turns or request.messages:
        name = (turn.model_extra or {}).pop("conversation", None)
        yield DEFAULT_ID if name is None else _format_id(name), turn
    names: set[str] = set()
    for number, dialogue in enumerate(request.conversations, 1):
        name = str(number if dialogue.id in (None, "") else dialogue.id)
        if name in names:
            raise InputError(f"Two conversations have the id {quote_text(name)}. Make each unique.")
        names.add(name)
        yield from ((name, turn) for turn in dialogue.turns or dialogue.messages)


def _format_id(value: Any) -> str:
    if not isinstance(value, str | int) or len(str(value)) > schemas.MAX_NAME_CHARACTERS:
        raise InputError(
            "A turn's 'conversation' must be an integer, or a string of at most "
            f"{schemas.MAX_NAME_CHARACTERS:,} characters."
        )
    return schemas.replace_surrogates(str(value))


def _build_conversation(name: str, pairs: Sequence[tuple[int, RequestTurn]]) -> Conversation:
    origin = find_time_origin([turn for _, turn in pairs])
    utterances = [build_utterance(turn, origin, row) for row, turn in pairs]
    order = list(range(len(utterances)))
    if origin:  # As in a table, dates decide the order: many APIs list the newest message first.
        times = RowTimes([u.start for u in utterances], [u.end for u in utterances], True)
        sort_groups([order], times, name)
    return Conversation(name, tuple(utterances[index] for index in order))


def _get_times(turn: RequestTurn) -> list[datetime | float | None]:
    """Return the start and the end. The start may be an ISO time in a field like `timestamp`."""
    times = [schemas.parse_iso_time(t) if isinstance(t, str) else t for t in (turn.start, turn.end)]
    if times == [None, None]:
        fields = (turn.model_extra or {}).items()
        values = (value for name, value in fields if columns.get_field(name[:60]) == "start")
        times[0] = next(filter(None, map(schemas.parse_iso_time, values)), None)
    return times


def _convert_to_seconds(time: datetime | float | None, origin: datetime | None) -> float | None:
    if not isinstance(time, datetime):
        if time is not None and origin:
            raise InputError("A conversation mixes seconds and ISO times. Use one of the two.")
        return time
    if not origin or (time.tzinfo is None) != (origin.tzinfo is None):
        raise InputError(
            "A conversation mixes ISO times with and without a UTC offset. Give all of them one."
        )
    return (time - origin).total_seconds()
