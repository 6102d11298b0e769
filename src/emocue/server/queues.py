"""Request queues. Each kind has its own slots and threads, so none waits for a slower kind."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from emocue.infra.cpu import count_usable_cores
from emocue.server import schemas
from emocue.server.jobs import Job, JobCancelledError

MAX_SHORT_BYTES = 256_000
"""The largest body that is parsed in the short queue. A long input then moves to the long one."""


@dataclass(eq=False)
class RequestQueue:
    """A bounded queue with its worker threads.

    Attributes:
        description: What messages call its requests.
        capacity: The number of slots.
        executor: The worker threads.
        directory: The parent of its jobs' temporary files.
        must_be_short: Whether a job with a long input raises JobTooLongError.
        length: The number of slots in use.
    """

    description: str
    capacity: int
    executor: ThreadPoolExecutor
    directory: Path
    must_be_short: bool = False
    length: int = 0

    @contextmanager
    def reserve_slot(self) -> Iterator[None]:
        """Hold a slot within the block, or raise HTTPException 503 if there is none."""
        if self.length >= self.capacity:
            raise HTTPException(
                503,
                f"The server is busy: its queue of {self.description} is full, at {self.capacity}. "
                "Try again shortly.",
                {"Retry-After": "1"},
            )
        self.length += 1
        try:
            yield
        finally:
            self.length -= 1

    async def run_job[T](
        self,
        work: Callable[[Job], T],
        disconnect: Awaitable[object],
        progress: schemas.Progress | None = None,
    ) -> T:
        """Run `work` in a worker thread, and return its result.

        Args:
            work: The function to run.
            disconnect: Completes if the client disconnects, which cancels the job.
            progress: Updated with the job's stage.
        """
        job = Job(self.directory, progress or schemas.Progress(), self.must_be_short)
        result = asyncio.wrap_future(self.executor.submit(job.run_work, work))
        disconnection: asyncio.Future[Any] = asyncio.ensure_future(disconnect)
        try:
            await asyncio.wait([result, disconnection], return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                raise JobCancelledError
            return result.result()
        finally:
            job.is_cancelled = True
            result.cancel()
            disconnection.cancel()
            del result  # It forms a reference cycle with its exception, which retains user data.


class RequestQueues:
    """A server's queues, each with `capacity` slots and with its files in `directory`."""

    def __init__(self, capacity: int, directory: Path) -> None:
        def create_queue(name: str, thread_count: int, is_short: bool = False) -> RequestQueue:
            executor = ThreadPoolExecutor(thread_count)
            return RequestQueue(name, capacity, executor, directory, is_short)

        thread_count = min(max(count_usable_cores(), 2), 8)
        self.short = create_queue("short requests", thread_count, is_short=True)
        self.long = create_queue("long requests", 2)
        self.recordings = create_queue("recordings", 1)
        self.live = create_queue("live conversations", thread_count, is_short=True)
        self.streams = create_queue("audio streams", thread_count)

    def select_by_size(self, size: int | None) -> RequestQueue:
        """Return the queue for a body of `size` bytes."""
        return self.short if size is not None and size <= MAX_SHORT_BYTES else self.long

    def get_lengths(self) -> dict[str, int]:
        """Return the number of slots in use in each queue."""
        return {name: queue.length for name, queue in vars(self).items()}
