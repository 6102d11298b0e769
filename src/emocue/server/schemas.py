"""The schemas of requests and responses. Their docstrings appear in the OpenAPI description."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from fastapi import UploadFile
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from emocue.core.errors import InputError
from emocue.pipeline.options import AudioOptions
from emocue.readers.document import quote_text
from emocue.readers.limits import MAX_UTTERANCES
from emocue.server import limits

Format = Literal["json", "jsonl", "csv", "xlsx", "parquet", "vtt", "html", "eaf", "textgrid", "svg"]
Modality = Literal["text", "audio", "visual"]
MAX_NAME_CHARACTERS = 1000
"""The length of a speaker or an id, which many rows repeat."""
_SURROGATE = re.compile("[\ud800-\udfff]")
_ISO_TIME = re.compile(r"\d{4}-?\d\d-?\d\d[Tt ]\d\d.{0,30}")
_MAX_LISTED_ERRORS = 3
_SEE_OPENAPI = "See /openapi.json for the fields."
_EXPLAIN = "Also label each turn without each modality and without its context."
_MODALITIES = "Use only these of the model's modalities."
_SENTENCES = "Return a row for each sentence instead of each turn."


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates in `text`: JSON allows them, but UTF-8 and the tokenizer do not."""
    return _SURROGATE.sub("\ufffd", text)


def parse_iso_time(value: object) -> datetime | None:
    """Return `value` as a datetime, or None unless it is an ISO 8601 date with a time."""
    if not (isinstance(value, str) and _ISO_TIME.fullmatch(value)):
        return None
    try:
        return datetime.fromisoformat(value.upper())
    except ValueError:
        return None


def _validate_iso_time(text: str) -> str:
    if not parse_iso_time(text):
        raise ValueError("give seconds as a number, or an ISO 8601 time like 2024-01-31T09:30:00Z")
    return text


# A Python validator also lets other threads take the GIL while pydantic checks a long list.
_Text = Annotated[str, AfterValidator(replace_surrogates)]
_Integer = Annotated[int, Field(ge=-(2**63), le=2**63)]
_Name = Annotated[_Text, Field(max_length=MAX_NAME_CHARACTERS)] | _Integer
_Seconds = Annotated[float, Field(ge=0, le=1e10, description="Seconds.")]
_IsoTime = Annotated[
    str, AfterValidator(_validate_iso_time), Field(json_schema_extra={"format": "date-time"})
]
_Speakers = Annotated[int, Field(ge=1, le=100)]
_Probabilities = dict[str, float]
_LIST_BOUNDS = Field(min_length=1, max_length=MAX_UTTERANCES, fail_fast=True)


class _ClosedObject(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _OpenObject(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)


class TurnFields(_OpenObject):
    start: _IsoTime | _Seconds | None = None
    end: _IsoTime | _Seconds | None = None


class Turn(TurnFields):
    """One turn. Other fields, such as an `id`, are returned in its row."""

    text: _Text
    speaker: _Name | None = None


class LiveTurn(Turn):
    """A text message to the WebSocket at /live. Other fields are returned in its row."""

    text: _Text = ""
    audio: str | None = Field(None, description="The turn's clip: an audio file, in base64.")


class ContentPart(_OpenObject):
    """A part of a message's content. Only its `text` is read."""

    text: _Text | None = None


class Message(TurnFields):
    """A turn in the form of chat completion APIs. Other fields are returned in its row."""

    role: _Name
    content: _Text | Annotated[list[ContentPart], Field(fail_fast=True)] | None = None

    @property
    def speaker(self) -> str | int:
        return self.role

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.text)
        return self.content or ""


class _TurnContainer(_ClosedObject):
    turns: Annotated[list[Turn], _LIST_BOUNDS] = Field(default_factory=list)
    messages: Annotated[list[Message], _LIST_BOUNDS] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check_one_list(self) -> Self:
        names = [n for n in ("turns", "messages", "conversations") if n in type(self).model_fields]
        if len(self.model_fields_set.intersection(names)) != 1:
            raise ValueError(f"give exactly one of {', '.join(map(repr, names))}")
        return self


def _require_one_of(*names: str) -> dict[str, Any]:
    return {"oneOf": [{"required": [name]} for name in names]}


class Dialogue(_TurnContainer):
    """One of several conversations, as `turns` or `messages`."""

    model_config = ConfigDict(json_schema_extra=_require_one_of("turns", "messages"))

    id: _Name | None = Field(None, description="Unique in the request. By default, its number.")


class PredictRequest(_TurnContainer):
    """`turns` or `messages`, or several `conversations`."""

    model_config = ConfigDict(
        json_schema_extra=_require_one_of("turns", "messages", "conversations")
        | {"examples": [{"turns": [{"id": 1, "speaker": "Ann", "text": "You came!"}]}]}
    )

    conversations: Annotated[list[Dialogue], _LIST_BOUNDS] = Field(default_factory=list)
    modalities: list[Modality] | None = Field(
        None, min_length=1, fail_fast=True, description=_MODALITIES
    )
    explain: bool = Field(False, description=_EXPLAIN)
    sentences: bool = Field(False, description=_SENTENCES)


class Upload(BaseModel):
    """A transcript, a recording, or a timed transcript with its recording."""

    model_config = ConfigDict(extra="forbid")

    file: UploadFile = Field(description="A transcript, or a recording with its format's suffix.")
    media: UploadFile | SkipJsonSchema[None] = Field(
        None, description="The recording, if `file` is its timed transcript."
    )
    modalities: list[Modality] = Field(default_factory=list, description=_MODALITIES)
    explain: bool = Field(False, description=_EXPLAIN)
    sentences: bool = Field(False, description=_SENTENCES)
    speakers: _Speakers | SkipJsonSchema[None] = Field(
        None, description="The number of speakers in the recording, if it is known."
    )
    column: list[Annotated[str, Field(pattern="^[a-z]+=")]] = Field(
        default_factory=list, description="Selects a table's column, as in text=Body."
    )


class AudioFormat(BaseModel):
    """The query parameters of the WebSocket at /live, which describe its binary messages."""

    model_config = ConfigDict(extra="forbid")

    sample_rate: int = Field(AudioOptions.sample_rate, ge=1, description="In Hz.")
    channels: int = Field(AudioOptions.channels, ge=1, description="2 is a speaker on each.")
    speakers: _Speakers | None = Field(None, description="The most speakers to distinguish.")


class Row(BaseModel):
    """One turn's labels, which are null if it has nothing that a model reads.

    The turn's other fields or columns follow, prefixed with `input_` if their names are taken.
    """

    model_config = ConfigDict(extra="allow")

    conversation: str
    index: int
    speaker: str | None
    start: float | None
    end: float | None
    text: str
    emotion: str | None
    confidence: float | None
    sentiment: str | None
    shift: bool | None = Field(description="Whether the sentiment differs from the previous one.")
    shift_probability: float | None
    modalities: list[Modality] = Field(description="Those that were used for this turn.")
    probabilities: _Probabilities | None
    valence: float | None = Field(description="P(positive) minus P(negative).")
    speaker_shift: bool | None = Field(description="As `shift`, among the speaker's own turns.")
    turn: Any = Field(None, description="With `sentences`, the index of the sentence's turn.")
    language: Any = Field(None, description="The ISO 639 code, if it selected the model.")
    model: Any = Field(None, description="The name of the model, if the language selected it.")
    without: dict[str, _Probabilities] = Field(
        default_factory=dict, description="The probabilities without a modality, or the context."
    )


class PredictResponse(BaseModel):
    rows: list[Row] = Field(description="One for each turn or sentence, in the input's order.")
    warnings: list[str] = Field(description="What was omitted, assumed or left without labels.")


class ParseResponse(BaseModel):
    turns: list[Turn]
    warnings: list[str]


class ErrorResponse(BaseModel):
    error: str = Field(description="The cause and the remedy.")


class Progress(BaseModel):
    stage: str | None = Field(
        default=None, description="Null if no request with this id is in a queue."
    )
    fraction: float | None = Field(default=None, description="The part of the stage that is done.")


class Health(BaseModel):
    status: Literal["ok"]
    queues: dict[str, int] = Field(description="The slots in use in each queue.")


class About(BaseModel):
    emotions: list[str]
    modalities: list[str]
    max_bytes: int
    queue: int


def parse_json[Schema: BaseModel](schema: type[Schema], data: bytes) -> Schema:
    """Parse `data` as an instance of `schema`, within the limits, or raise InputError."""
    turn_count = 0

    def check_object(fields: dict[str, Any]) -> dict[str, Any]:
        """This hook also lets other threads take the GIL while a large body is parsed."""
        nonlocal turn_count
        turn_count += "role" in fields or ("text" in fields and fields.get("type") != "text")
        limits.check_count(turn_count, MAX_UTTERANCES, "turns")
        if len(fields) > limits.MAX_JSON_KEYS:  # pydantic would build an error for each.
            raise InputError(f"The request has an object of {len(fields):,} keys. {_SEE_OPENAPI}")
        return fields

    limits.check_json(data)
    try:
        return schema.model_validate(json.loads(data, object_hook=check_object))
    except ValidationError as error:
        raise InputError(format_errors(error.errors(include_input=False))) from None
    except RecursionError:
        raise InputError(f"The request's JSON is nested too deeply. {_SEE_OPENAPI}") from None
    except ValueError as error:
        raise InputError(
            f"The request is not JSON: {error}. Send a JSON object, or upload a file to "
            "/predict/file."
        ) from None


def format_errors(errors: Sequence[Mapping[str, Any]]) -> str:
    """Return the first few of pydantic's `errors` as one message."""
    problems: dict[str, list[str]] = {}
    for error in errors:
        # A location names each member of a union that was tried, as in "constrained-float".
        path = [str(part) for part in error["loc"] if not re.search(r"\[|^constrained-", str(part))]
        message = "Input should be a JSON object" if error["type"] == "model_type" else error["msg"]
        location = quote_text(".".join(path)) if path else "The request"
        problems.setdefault(location, []).append(message.removeprefix("Value error, "))
    lines = [f"{location}: {', or '.join(messages)}" for location, messages in problems.items()]
    return f"{'; '.join(lines[:_MAX_LISTED_ERRORS])}. {_SEE_OPENAPI}"
