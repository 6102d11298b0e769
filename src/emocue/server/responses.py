"""Predictions and errors as HTTP responses."""

import io
import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response

from emocue import writers
from emocue.core.conversation import Utterance
from emocue.core.errors import EmocueError, record_warnings
from emocue.core.prediction import Notice, Prediction
from emocue.server.jobs import Job
from emocue.server.schemas import replace_surrogates
from emocue.writers.rows import Group, build_records

MEDIA_TYPES = {
    "json": "application/json",
    "jsonl": "application/jsonl",
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
    "vtt": "text/vtt",
    "html": "text/html",
    "eaf": "application/xml",
    "textgrid": "text/plain",
    "svg": "image/svg+xml",
}
MULTIPART_TYPE = "multipart/form-data"
TIER_FORMATS = ("eaf", "textgrid")
"""The formats whose writers open `Conversation.source`, to keep the input's other tiers."""
WARNINGS_HEADER = "Emocue-Warnings"
MAX_HEADER_CHARACTERS = 3000
"""Proxies refuse a response whose headers exceed 4 kB."""


@dataclass(frozen=True)
class ResultWriter:
    """Writes one job's result in the formats that its client requested.

    Attributes:
        predictions: The result.
        notices: Its failures and warnings, for the report.
        job: The job, for its warnings and progress.
        tier_file: A temporary copy of the input, if it is an ELAN or TextGrid file.
    """

    predictions: Group
    notices: Sequence[Notice]
    job: Job
    tier_file: Path | None = None

    def build_response(self, formats: Sequence[str]) -> Response:
        """Return one of `formats` as the body, or several as the parts of a form."""
        self.job.report_progress("Writing", 0, 0)
        if len(formats) > 1:
            boundary = secrets.token_hex(16)
            opening = f"--{boundary}\r\nContent-Disposition: form-data; ".encode()
            chunks = [c for part in self._iterate_parts(formats) for c in (opening, part, b"\r\n")]
            body = b"".join([*chunks, f"--{boundary}--\r\n".encode()])
            return Response(body, media_type=f"{MULTIPART_TYPE}; boundary={boundary}")
        [name] = formats
        body, headers = self._write_format(name), {}
        if name != "json" and (warnings := self.job.warnings):
            headers[WARNINGS_HEADER] = _format_warnings_header(warnings)
        return Response(body, headers=headers, media_type=MEDIA_TYPES[name])

    def _iterate_parts(self, formats: Sequence[str]) -> Iterator[bytes]:
        """A format that cannot hold the result gets an error part, and the others are written."""

        def format_message(name: str, message: str) -> bytes:
            text = replace_surrogates(self.job.translate_message(message))
            return f'name="{name}"\r\n\r\n{text}'.encode()

        yield from (format_message("warning", warning) for warning in self.job.warnings)
        for name in formats:
            try:
                with record_warnings() as warnings:
                    content = self._write_format(name)
            except EmocueError as error:
                yield format_message(f"{name}.error", str(error))
                continue
            suffix = ".json" if name == "json" else writers.FORMATS[name].suffix
            head = f'name="{name}"; filename="result{suffix}"\r\nContent-Type: {MEDIA_TYPES[name]}'
            yield f"{head}\r\n\r\n".encode() + content
            yield from (format_message(f"{name}.warning", warning) for warning in warnings)

    def _write_format(self, name: str) -> bytes:
        if name == "json":
            rows = ",".join(map(json.dumps, build_records([self.predictions], None)))
            return f'{{"rows": [{rows}], "warnings": {json.dumps(self.job.warnings)}}}'.encode()
        group = self.predictions
        if name != "jsonl":
            group = [replace_utterances(prediction, _format_fields) for prediction in group]
        if name in TIER_FORMATS:  # The client's file name must never be opened as a path.
            source = self.tier_file
            group = [replace(p, conversation=replace(p.conversation, source=source)) for p in group]
        notices = [replace(n, message=self.job.translate_message(n.message)) for n in self.notices]
        output_format, file = writers.FORMATS[name], io.BytesIO()
        if output_format.encoding is None:
            output_format.write([group], file, None, notices)
        else:
            text = io.TextIOWrapper(file, output_format.encoding, "backslashreplace", newline="")
            output_format.write([group], text, None, notices)
            text.detach()
        return file.getvalue()


def build_error_response(error: HTTPException) -> Response:
    """Return `error` as a JSON response."""
    body = json.dumps({"error": error.detail})
    return Response(body, error.status_code, error.headers, MEDIA_TYPES["json"])


def replace_utterances(
    prediction: Prediction, convert: Callable[[Utterance], Utterance]
) -> Prediction:
    """Return `prediction` with `convert` applied to each of its utterances."""
    utterances = tuple(convert(turn.utterance) for turn in prediction.turns)
    turns = tuple(
        turn if utterance is turn.utterance else replace(turn, utterance=utterance)
        for turn, utterance in zip(prediction.turns, utterances, strict=True)
    )
    conversation = replace(prediction.conversation, utterances=utterances)
    return replace(prediction, conversation=conversation, turns=turns)


def _format_fields(utterance: Utterance) -> Utterance:
    """Convert a request's other fields from JSON values to table cells."""

    def format_cell(value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return "" if value is None else replace_surrogates(text)

    cells = {name: format_cell(value) for name, value in utterance.extra.items()}
    return utterance if cells == utterance.extra else replace(utterance, extra=cells)


def _format_warnings_header(warnings: Sequence[str]) -> str:
    included: list[str] = []
    for warning in warnings:
        if len(json.dumps([*included, warning])) > MAX_HEADER_CHARACTERS:
            included.append(f"{len(warnings) - len(included)} more are omitted. Use format=json.")
            break
        included.append(warning)
    return json.dumps(included)
