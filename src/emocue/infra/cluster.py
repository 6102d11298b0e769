"""Running a job over many items on a Ray cluster, behind the `map` of `processes.Workers`."""

import logging
import os
import pickle
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from emocue.core.errors import EmocueError, SettingsError, require_extra, warn
from emocue.core.progress import Progress, ignore_progress
from emocue.infra.processes import PREFETCH_PER_WORKER, Job, Workers, capture_warnings

_MAX_RETRIES = 3
_CONNECT_TIMEOUT_SECONDS = 10
_START_HINT = "Start one with `ray start`, and run emocue on one of its nodes."


class RayPool(Workers):
    """A worker has one GPU if the cluster has any, and else one core. It reports no progress."""

    def map[T, R](
        self,
        job: Job[T, R],
        items: Iterable[T],
        progress: Progress = ignore_progress,
        name: Callable[[T], object] = str,
    ) -> Iterator[R]:
        import ray

        resources = ray.cluster_resources()
        kind = "GPU" if resources.get("GPU") else "CPU"
        if not resources.get(kind):
            warn("The Ray cluster has no CPU resources. Waiting for a node to join it.")
        # Ray would end a worker that has a GPU after each task, and its model with it.
        task = ray.remote(num_gpus=int(kind == "GPU"), max_retries=_MAX_RETRIES, max_calls=0)(
            _run_task
        )
        # In a list, Ray passes on the reference and does not fetch the job for each task.
        shared = [ray.put(pickle.dumps(job))]
        pending: deque[tuple[Any, object]] = deque()
        try:
            for item in items:
                pending.append((task.remote(shared, item, os.getcwd()), name(item)))  # noqa: PTH109
                if len(pending) >= PREFETCH_PER_WORKER * ray.cluster_resources().get(kind, 1):
                    yield _fetch_result(*pending.popleft())
            while pending:
                yield _fetch_result(*pending.popleft())
        finally:
            for reference, _ in pending if ray.is_initialized() else ():
                ray.cancel(reference)


@contextmanager
def connect_workers(address: str | None) -> Iterator[Workers]:
    """Yield the workers of a Ray cluster, or of this process.

    Args:
        address: HOST:PORT or "auto" for a cluster, or None for this process. A connection that
            the program has already made with `ray.init` is used, and left open.
    """
    if address is None:
        yield Workers()
        return
    require_extra("ray", "ray")
    _check_address(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Under `uv run`, Ray would upload the working directory, with the user's data in it.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    import ray

    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
            except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                cause = " ".join(str(error).split())
                raise SettingsError(f"`ray` {address!r}: Ray cannot connect: {cause}") from error
        yield RayPool()


def _check_address(address: str) -> None:
    """Fail early: Ray retries for minutes if nothing listens at `address`."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16) or "/" in host:
        raise SettingsError(
            f"`ray` {address!r}: give a cluster's HOST:PORT, or auto. {_START_HINT}"
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise SettingsError(
            f"`ray` {address!r}: no cluster responds ({error}). {_START_HINT}"
        ) from error


def _fetch_result(reference: Any, name: object) -> Any:
    import ray

    try:
        payload = ray.get(reference)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        raise EmocueError(
            f"{name}: the Ray cluster failed ({type(cause).__name__}: "
            f"{str(cause).strip().partition(chr(10))[0]}). Check that each node has this release "
            "of emocue and enough memory, and retry."
        ) from error
    value, failure, messages = pickle.loads(payload)
    for message in messages:
        warn(message)
    if failure:
        raise failure
    return value


def _run_task(shared: list[Any], item: object, directory: str) -> bytes:
    """Return the pickled result: arrays that Ray serialises are read-only views of its store."""
    value = failure = None
    with capture_warnings() as messages:
        try:
            _change_directory(directory)
            value = _load_job(shared[0])(item, ignore_progress)
        except EmocueError as error:
            failure = error
    return pickle.dumps((value, failure, messages))


def _change_directory(directory: str) -> None:
    """Resolve relative paths as the caller does, so that results and messages are the same."""
    try:
        os.chdir(directory)
    except OSError as error:
        raise EmocueError(
            f"{directory}: the node {socket.gethostname()} cannot enter it: {error.strerror}. "
            "Run emocue in a directory that every node has at the same path."
        ) from error


@lru_cache(maxsize=1)
def _load_job(reference: Any) -> Any:
    """Unpickle the job once per worker, so that it keeps its loaded model between tasks."""
    import ray

    return pickle.loads(ray.get(reference))
