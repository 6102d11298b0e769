"""The application and its routes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated

from fastapi import APIRouter, Depends, FastAPI, Form, Query, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.telemetry import TelemetryConfig
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from emocue.pipeline.model import Model
from emocue.server import openapi, schemas
from emocue.server.jobs import Job, JobTooLongError
from emocue.server.live import serve_conversation
from emocue.server.middleware import GuardMiddleware
from emocue.server.options import ServerOptions
from emocue.server.page import render_page
from emocue.server.prediction import RequestHandler, has_recording
from emocue.server.queues import RequestQueue, RequestQueues
from emocue.server.responses import WARNINGS_HEADER, build_error_response

MAX_MEMORY_BODY_BYTES = 2**20
"""A larger body is spooled to an unnamed temporary file."""
# FastAPI reports requests and their errors to any OpenTelemetry provider in the process, and an
# environment variable makes it create an exporter.
_NO_TELEMETRY = TelemetryConfig(
    tracing=False, metrics=False, logs=False, operation_spans=False, auto_configure=False
)
_FORMAT_QUERY = Query(
    description="json (the default), or a file; html is the report. Repeat it to get several."
)
_JobId = Annotated[
    str | None, Query(max_length=64, description="A unique id of your choice, for /progress.")
]


def create_app(
    model: Model, options: ServerOptions, directory: Path, log: Callable[[str], None]
) -> FastAPI:
    """Create the ASGI application.

    Args:
        model: The model that labels every request.
        options: The server's configuration.
        directory: The parent of each job's temporary files.
        log: Receives the traceback of an unexpected exception.
    """
    queues = RequestQueues(options.queue_size, directory)
    # FastAPI's documentation pages load their scripts from a CDN.
    app = FastAPI(docs_url=None, redoc_url=None, telemetry=_NO_TELEMETRY)
    app.add_middleware(GuardMiddleware, options=options, log=log)
    if options.origins:  # It is outermost, since a preflight request has no token.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=options.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization"],
            allow_private_network=True,
            expose_headers=[WARNINGS_HEADER, "Retry-After"],
        )
    app.include_router(_create_prediction_router(RequestHandler(model, options), queues))
    app.include_router(_create_information_router(model, options, queues))

    @app.websocket("/live")
    async def serve_live(socket: WebSocket) -> None:
        await serve_conversation(socket, model, options.whisper, queues)

    @app.exception_handler(HTTPException)
    async def handle_http_error(request: Request, error: HTTPException) -> Response:
        return build_error_response(error)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        return build_error_response(HTTPException(422, schemas.format_errors(error.errors())))

    description = openapi.build_description(app, requires_token=bool(options.token))
    app.openapi = lambda: description  # type: ignore[method-assign]
    return app


async def _get_formats(
    format: Annotated[list[schemas.Format] | None, _FORMAT_QUERY] = None,
) -> list[str]:
    return list(dict.fromkeys(format or ["json"]))


_Formats = Annotated[list[str], Depends(_get_formats)]


@asynccontextmanager
async def _spool_body(request: Request) -> AsyncIterator[IO[bytes]]:
    """FastAPI would parse the body in the event loop, where a large one blocks every request."""
    with SpooledTemporaryFile(MAX_MEMORY_BODY_BYTES) as body:
        async for chunk in request.stream():
            body.write(chunk)
        yield body


def _create_prediction_router(handler: RequestHandler, queues: RequestQueues) -> APIRouter:
    router = APIRouter(responses=openapi.describe_errors())
    progress_by_job: dict[str | None, schemas.Progress] = {}

    async def run_request(
        request: Request, queue: RequestQueue, work: Callable[[Job], Response], job_id: _JobId
    ) -> Response:
        progress = progress_by_job[job_id] = schemas.Progress(stage="Waiting in the queue")
        try:
            with queue.reserve_slot(), suppress(JobTooLongError):
                # The body has been read, so the only message that can follow is a disconnect.
                return await queue.run_job(work, request.receive(), progress)
        finally:
            progress_by_job.pop(job_id, None)
        return await run_request(request, queues.long, work, job_id)

    @router.post(
        "/predict",
        operation_id="predict",
        responses=openapi.describe_result(),
        openapi_extra=openapi.describe_body("application/json", "PredictRequest"),
    )
    async def predict_json(request: Request, formats: _Formats, job: _JobId = None) -> Response:
        """Label the turns of one conversation, or of several."""
        async with _spool_body(request) as body:
            work = partial(handler.predict_json, body, formats)
            return await run_request(request, queues.select_by_size(body.tell()), work, job)

    @router.post("/predict/file", operation_id="predict_file", responses=openapi.describe_result())
    async def predict_file(
        request: Request,
        upload: Annotated[schemas.Upload, Form(media_type="multipart/form-data")],
        formats: _Formats,
        job: _JobId = None,
    ) -> Response:
        """Label an uploaded transcript or recording."""
        is_recording = has_recording(upload)
        queue = queues.recordings if is_recording else queues.select_by_size(upload.file.size)
        work = partial(handler.predict_upload, upload, formats)
        return await run_request(request, queue, work, job)

    @router.post(
        "/parse",
        operation_id="parse",
        response_model=schemas.ParseResponse,
        openapi_extra=openapi.describe_body("text/plain"),
    )
    async def parse_text(request: Request) -> Response:
        """Split the text of a transcript into turns, without labelling them."""
        async with _spool_body(request) as body:
            work = partial(handler.parse_text, body)
            return await run_request(request, queues.select_by_size(body.tell()), work, None)

    @router.get("/progress/{job}", operation_id="progress")
    async def get_progress(job: str) -> schemas.Progress:
        """The stage of the request that was sent with this `job` id."""
        return progress_by_job.get(job) or schemas.Progress()

    return router


def _create_information_router(
    model: Model, options: ServerOptions, queues: RequestQueues
) -> APIRouter:
    router = APIRouter(responses=openapi.describe_errors(403))
    page = render_page(model.labels.emotions, options)

    @router.get("/", include_in_schema=False)
    async def get_page() -> Response:
        return page

    @router.get("/health", operation_id="health")
    async def get_health() -> schemas.Health:
        """The server responds only after its model is loaded."""
        return schemas.Health(status="ok", queues=queues.get_lengths())

    @router.get("/about", operation_id="about", responses=openapi.describe_errors(401))
    async def get_about() -> schemas.About:
        """The model's labels and the server's limits."""
        return schemas.About(
            emotions=list(model.labels.emotions),
            modalities=list(model.modalities),
            max_bytes=options.max_bytes,
            queue=options.queue_size,
        )

    return router
