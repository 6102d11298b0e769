"""The parts of the OpenAPI description that FastAPI cannot derive from the routes."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from emocue.server import access, schemas
from emocue.server.responses import MEDIA_TYPES, MULTIPART_TYPE, WARNINGS_HEADER

type Responses = dict[int | str, dict[str, Any]]

_SUMMARY = """How each speaker feels at each turn of a conversation.

OpenAPI cannot describe the WebSocket at `/live`. One connection is one conversation. Each text
message is a `LiveTurn`, or a line such as `Ann: You came!`, and gets a `Row` or an `ErrorResponse`,
in order. Binary messages are 16-bit little-endian PCM, as described by the `AudioFormat` in the
query, and each utterance gets a `Row` when it ends. `{"event": "end"}` ends the audio."""
_REFERENCE = "#/components/schemas/{model}"
_ERRORS = {
    400: "The body is malformed.",
    401: "The token is missing or wrong.",
    403: "The Host or the Origin is not allowed.",
    408: "The body stalled.",
    413: "The request exceeds a limit.",
    415: "The body is compressed.",
    422: "The input is invalid.",
    501: "The server lacks an extra or a model that this input needs.",
    503: "The server is busy, out of memory or stopping.",
}


def describe_body(media_type: str, schema_name: str | None = None) -> dict[str, Any]:
    """Describe a request body of `media_type`, which is a string unless it has a `schema_name`."""
    schema = {"$ref": _REFERENCE.format(model=schema_name)} if schema_name else {"type": "string"}
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


def describe_errors(*statuses: int) -> Responses:
    """Describe the error responses with `statuses`; by default, all of them."""
    return {
        code: {"model": schemas.ErrorResponse, "description": _ERRORS[code]}
        for code in statuses or _ERRORS
    }


def describe_result() -> Responses:
    """Describe the successful response of a prediction route."""
    warnings_header = {
        "description": "With one format other than json: the warnings, as a JSON array.",
        "schema": {"type": "string"},
    }
    response = {
        "model": schemas.PredictResponse,
        "description": "The labelled turns in the requested format, or a form with each of them.",
        "content": {media_type: {} for media_type in (*MEDIA_TYPES.values(), MULTIPART_TYPE)},
        "headers": {WARNINGS_HEADER: warnings_header},
    }
    return {200: response}


def build_description(app: FastAPI, *, requires_token: bool) -> dict[str, Any]:
    """Return the description of `app`, with bearer authentication if it `requires_token`."""
    description = get_openapi(
        title="emocue", version=version("emocue"), description=_SUMMARY, routes=app.routes
    )
    parsed_in_jobs = (schemas.PredictRequest, schemas.LiveTurn, schemas.AudioFormat)
    _, definitions = models_json_schema(
        [(schema, "validation") for schema in parsed_in_jobs], ref_template=_REFERENCE
    )
    description["components"]["schemas"] |= definitions["$defs"]
    if requires_token:
        description["components"]["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer"}
        }
        for path, operations in description["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if path in access.PUBLIC_PATHS else [{"token": []}]
    return description
