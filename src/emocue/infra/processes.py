"""Running a job over many items, in this process or in worker processes.

`Workers`, `ProcessPool` and the Ray pool of `cluster` share one `map`: it is lazy, keeps the order
of the items, and passes the job's emocue warnings and its exceptions on to the caller.
"""

import logging
import multiprocessing
import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from emocue.core.errors import EmocueError, EmocueWarning, warn
from emocue.core.progress import Progress, ignore_progress
from emocue.infra.cpu import count_usable_cores

logger = logging.getLogger(__name__)

PREFETCH_PER_WORKER = 4
"""Items submitted for each worker, so that one slow item does not leave the others idle."""
_PROGRESS_INTERVAL_SECONDS = 0.1
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")

type Job[T, R] = Callable[[T, Progress], R]

_worker_state: dict[str, Any] = {}


class WorkerCrashError(EmocueError):
    """A worker process exited without returning a result."""


class Workers:
    """Runs jobs in the calling process. Subclasses run them elsewhere."""

    def map[T, R](
        self,
        job: Job[T, R],
        items: Iterable[T],
        progress: Progress = ignore_progress,
        name: Callable[[T], object] = str,
    ) -> Iterator[R]:
        """Yield `job(item, progress)` for each item, in order.

        Args:
            job: A picklable callable. A worker receives it once, and keeps any state that it has.
            items: Picklable inputs. Only a few are consumed ahead of the results.
            progress: Receives the job's progress reports.
            name: Describes an item in an error message.
        """
        return (job(item, progress) for item in items)


@dataclass(frozen=True)
class ProcessPool(Workers):
    """Runs jobs in local worker processes, which last for one `map` and exit with their parent.

    Attributes:
        worker_count: The number of processes; by default, one for each usable core.
        threads_per_worker: The thread limit of each process; None keeps the caller's.
        preload: Modules that a fork server imports once for all later pools, which saves a slow
            import such as torch's in each process. The calling script then needs an
            `if __name__ == "__main__":` guard, and `threads_per_worker` does not apply.
    """

    worker_count: int | None = None
    threads_per_worker: int | None = 1
    preload: Sequence[str] = ()

    def map[T, R](
        self,
        job: Job[T, R],
        items: Iterable[T],
        progress: Progress = ignore_progress,
        name: Callable[[T], object] = str,
    ) -> Iterator[R]:
        if multiprocessing.current_process().daemon:  # It may not have child processes.
            yield from super().map(job, items, progress)
            return
        worker_count = self.worker_count or count_usable_cores()
        logger.info("Starting %d worker processes.", worker_count)
        receiver, sender = multiprocessing.Pipe()
        with _exclude_working_directory():
            executor = self._create_executor(worker_count, job, sender)
        pending: deque[tuple[Future[tuple[R, list[str]]], T]] = deque()

        def collect_result() -> R:
            future, done = pending[0][0], False
            while not done:
                done = bool(wait([future], _PROGRESS_INTERVAL_SECONDS).done)
                while receiver.poll():
                    progress(*receiver.recv())
            result, messages = future.result()
            pending.popleft()
            for message in messages:
                warn(message)
            return result

        try:
            for item in items:
                pending.append((executor.submit(_run_job, item), item))
                while pending and (
                    len(pending) > PREFETCH_PER_WORKER * worker_count or pending[0][0].done()
                ):
                    yield collect_result()
            while pending:
                yield collect_result()
        except (BrokenExecutor, BrokenPipeError) as error:
            prefix = f"{name(pending[0][1])}: " if pending else ""
            remedy = "If memory ran out, use fewer workers (OMP_NUM_THREADS) or a smaller batch."
            if self.preload:
                remedy += ' In a script, make this call under `if __name__ == "__main__":`.'
            raise WorkerCrashError(f"{prefix}a worker process crashed. {remedy}") from error
        finally:
            # An idle worker exits normally, so that it releases its semaphores.
            executor.shutdown(kill_workers=bool(pending))
            receiver.close()
            sender.close()

    def _create_executor(self, worker_count: int, job: Job[Any, Any], connection: Any) -> Any:
        # Unlike multiprocessing's, loky's processes do not run the calling script again.
        import loky

        options: dict[str, Any] = {"env": {"PYTHONSAFEPATH": "1"}}
        if self.threads_per_worker:
            options["env"] |= dict.fromkeys(_THREAD_VARIABLES, str(self.threads_per_worker))
        if self.preload and "forkserver" in multiprocessing.get_all_start_methods():
            options = {"context": multiprocessing.get_context("forkserver")}
            options["context"].set_forkserver_preload(list(self.preload))
        return loky.ProcessPoolExecutor(
            worker_count, initializer=_initialize_worker, initargs=(job, connection), **options
        )


def run_isolated[T](
    function: Callable[..., T],
    *arguments: object,
    progress: Progress = ignore_progress,
    name: str = "The job",
    preload: Sequence[str] = (),
) -> T:
    """Return `function(*arguments, progress)` from a new process, whose memory is then freed.

    Args:
        function: A picklable callable.
        arguments: Its picklable leading arguments.
        progress: Receives its progress reports.
        name: Describes the call in an error message.
        preload: See `ProcessPool`.

    Raises:
        WorkerCrashError: If the process exits without a result.
    """
    pool = ProcessPool(worker_count=1, threads_per_worker=None, preload=preload)
    results: list[T] = [*pool.map(_apply_call, [(function, arguments)], progress, lambda _: name)]
    return results[0]


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Collect emocue's warnings instead of showing them. The list is filled on exit."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", EmocueWarning)
        yield messages
    messages += (str(one.message) for one in caught if issubclass(one.category, EmocueWarning))


@contextmanager
def _exclude_working_directory() -> Iterator[None]:
    """Keep a user's `random.py` or `token.py` off the import path of loky's helper processes."""
    if "PYTHONSAFEPATH" in os.environ:
        yield
        return
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        os.environ.pop("PYTHONSAFEPATH", None)


def _initialize_worker(job: Job[Any, Any], connection: Any) -> None:
    def exit_with_parent() -> None:
        connection.poll(None)  # The parent sends nothing, so this returns when its end closes.
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    os.dup2(2, 1)  # Standard output may be the caller's result stream.
    threading.Thread(target=exit_with_parent, daemon=True).start()
    _worker_state.update(job=job, connection=connection)


def _run_job(item: object) -> tuple[Any, list[str]]:
    with capture_warnings() as messages:
        result = _worker_state["job"](item, _send_progress)
    return result, messages


def _send_progress(task: str, done: float, total: float) -> None:
    _worker_state["connection"].send((task, done, total))


def _apply_call[T](call: tuple[Callable[..., T], Sequence[object]], progress: Progress) -> T:
    function, arguments = call
    return function(*arguments, progress)
