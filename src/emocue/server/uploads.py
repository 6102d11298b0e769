"""Request bodies in transit. They hold no queue slot, so a stalled one blocks no other request."""

import asyncio
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from emocue.server.limits import check_size

IDLE_TIMEOUT_SECONDS = 60.0
MIN_BYTES_PER_SECOND = 1000
"""The average rate below which a body times out, although it is never idle for long."""
MAX_UPLOADS = 256
"""Each may hold a socket and two files open, and 1,024 is a common limit of file descriptors."""


@dataclass(eq=False)
class UploadPool:
    """Bounds the incomplete bodies together, by evicting those that have been idle longest.

    Attributes:
        max_total_bytes: The limit of their combined size so far.
        sizes: The size of each, least recently active first.
    """

    max_total_bytes: int
    sizes: dict[BodyReader, int] = field(default_factory=dict)

    def record_activity(self, reader: BodyReader, size: int) -> None:
        """Note that `reader` has just received data, and has `size` bytes in all."""
        self.sizes.pop(reader, None)
        self.sizes[reader] = size
        while len(self.sizes) > MAX_UPLOADS or sum(self.sizes.values()) > self.max_total_bytes:
            next(iter(self.sizes)).evict_upload()


class BodyReader:
    """Receives one request's messages. The body is measured, since it may declare no length.

    Args:
        receive: The ASGI callable.
        max_bytes: The body's size limit.
        pool: The server's other incomplete bodies.
    """

    def __init__(self, receive: Receive, max_bytes: int, pool: UploadPool) -> None:
        self.is_complete = False
        self._receive, self._max_bytes, self._pool = receive, max_bytes, pool
        self._size, self._is_evicted = 0, False
        self._start_time = asyncio.get_running_loop().time()
        self._timeout: asyncio.Timeout | None = None

    async def receive_message(self) -> Message:
        """Return the next ASGI message, or raise HTTPException 408, 413 or 503."""
        if self.is_complete:
            return await self._receive()
        try:
            if self._is_evicted:
                raise TimeoutError
            self._pool.record_activity(self, self._size)
            now = asyncio.get_running_loop().time()
            due_time = min(now, self._start_time + self._size / MIN_BYTES_PER_SECOND)
            async with asyncio.timeout_at(due_time + IDLE_TIMEOUT_SECONDS) as self._timeout:
                message = await self._receive()
        except TimeoutError:
            raise self._build_timeout_error() from None
        finally:
            self._timeout = None
        self.is_complete = not message.get("more_body", False)
        if self.is_complete:
            self.leave_pool()
        self._size += len(message.get("body", b""))
        check_size(self._size, self._max_bytes)
        return message

    def evict_upload(self) -> None:
        """Make the pending or the next `receive_message` fail."""
        self._is_evicted = True
        self.leave_pool()
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)

    def leave_pool(self) -> None:
        """Stop counting this body against the pool's limits."""
        self._pool.sizes.pop(self, None)

    def _build_timeout_error(self) -> HTTPException:
        if self._is_evicted:
            message = "Too many uploads are incomplete, and this one was idle longest."
            return HTTPException(503, f"{message} Send it again.", {"Retry-After": "1"})
        return HTTPException(
            408,
            f"The request body stalled for {IDLE_TIMEOUT_SECONDS:g} s, or arrived at less than "
            f"{MIN_BYTES_PER_SECOND:,} bytes per second. Send it again.",
        )
