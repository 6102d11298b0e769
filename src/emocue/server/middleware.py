"""The middleware of every request: access control, body limits and error handling."""

import asyncio
import traceback
from collections.abc import Callable
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketDisconnect

from emocue.server.access import check_access
from emocue.server.jobs import JobCancelledError
from emocue.server.limits import check_size
from emocue.server.options import ServerOptions
from emocue.server.responses import build_error_response
from emocue.server.uploads import BodyReader, UploadPool

DRAIN_TIMEOUT_SECONDS = 10
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_INTERNAL_ERROR = "The server failed on this request. Its log has the traceback, without your data."


class GuardMiddleware:
    """Validates each connection before `app` gets it, and converts exceptions to responses.

    Args:
        app: The next ASGI application.
        options: The access rules and limits.
        log: Receives the traceback of an unexpected exception.
    """

    def __init__(self, app: ASGIApp, options: ServerOptions, log: Callable[[str], None]) -> None:
        self._app, self._options, self._log = app, options, log
        self._uploads = UploadPool(options.queue_size * options.max_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        body = BodyReader(receive, self._options.max_bytes, self._uploads)
        response = _ResponseWriter(send, body)
        error: HTTPException | None = None
        try:
            self._check_headers(HTTPConnection(scope))
            await self._app(scope, body.receive_message, response.send_message)
        except JobCancelledError, ClientDisconnect, WebSocketDisconnect:
            pass
        except asyncio.CancelledError:
            error = HTTPException(503, "The server is stopping. Try again later.")
        except HTTPException as refusal:
            error = refusal.with_traceback(None)
        except Exception as failure:
            # The exception's message is omitted, since it may quote the request.
            frames = "".join(traceback.format_tb(failure.__traceback__))
            self._log(f"A request failed with {type(failure).__name__}, at:\n{frames}")
            error = HTTPException(500, _INTERNAL_ERROR)
        finally:
            body.leave_pool()
        if error and not response.has_started:
            await build_error_response(error)(scope, receive, response.send_message)
        await response.drain_body(receive)

    def _check_headers(self, connection: HTTPConnection) -> None:
        check_access(connection, self._options)
        if connection.scope.get("method") == "POST":
            if connection.headers.get("content-encoding", "identity").lower() != "identity":
                raise HTTPException(415, "The body has a Content-Encoding. Send it uncompressed.")
            check_size(int(connection.headers.get("content-length") or 0), self._options.max_bytes)


class _ResponseWriter:
    """Adds the common headers, and keeps a response open while the request body is incomplete."""

    def __init__(self, send: Send, body: BodyReader) -> None:
        self.has_started = self._is_kept_open = False
        self._send, self._body = send, body

    async def send_message(self, message: Message) -> None:
        self.has_started = True
        if message["type"] == "http.response.start":
            message = {**message, "headers": [*message["headers"], *_HEADERS]}
        elif message["type"] == "http.response.body" and not self._body.is_complete:
            self._is_kept_open = True
            message = {**message, "more_body": True}
        await self._send(message)

    async def drain_body(self, receive: Receive) -> None:
        """Discard an unread body. Closing before that gives the client a reset, not a response."""
        if self._is_kept_open:
            with suppress(TimeoutError):
                async with asyncio.timeout(DRAIN_TIMEOUT_SECONDS):
                    while (await receive()).get("more_body"):
                        pass
            await self._send({"type": "http.response.body"})
