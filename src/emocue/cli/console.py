"""The standard streams: messages, logs and progress bars on stderr, and results on stdout."""

import io
import logging
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO, cast

from emocue.core.errors import EmocueWarning
from emocue.core.parameters import translate_parameters
from emocue.core.progress import Progress

FIRST_LOG_DELAY_SECONDS = 2
"""Without a terminal, a task is first reported after this time."""
LOG_INTERVAL_SECONDS = 30

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")

flags: dict[str, str] = {}
"""The running command's flag for each Python parameter, which messages show instead of it."""


def prepare_streams() -> None:
    """Replace a closed stream with an empty one, and escape what stdout's encoding lacks."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
    _configure_stdout(None)


def open_standard_output(format: str | None) -> TextIO:
    """Return the stream for results in a format.

    The table escapes its own text. Other formats are for programs, so they are UTF-8, and are
    unchanged unless stdout is a terminal, which would execute their control characters.
    """
    if format in (None, "table"):
        return sys.stdout
    _configure_stdout("utf-8")
    return cast("TextIO", _TerminalWriter()) if sys.stdout.isatty() else sys.stdout


def discard_output() -> None:
    """Redirect stdout to the null device, so that the flush at exit cannot fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_message(message: str) -> None:
    """Print to stderr, with flags for parameter names and with control characters escaped."""
    print(_escape_controls(translate_parameters(message, flags)), file=sys.stderr, flush=True)


def print_error(error: object) -> None:
    """Print an error or its message to stderr."""
    print_message(f"error: {error}")


def show_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    """Replaces `warnings.showwarning`. Other libraries' warnings are for programmers, not users."""
    if issubclass(category, EmocueWarning):
        print_message(f"warning: {message}")


def enable_logging() -> None:
    """Print the library's log messages of every level to stderr."""
    logger = logging.getLogger("emocue")
    logger.setLevel(logging.DEBUG)
    logger.handlers, logger.propagate = [_MessageHandler()], False


def _configure_stdout(encoding: str | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def _escape_controls(text: str) -> str:
    """The notation is also valid in a JSON string."""
    return _CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


class _TerminalWriter(io.TextIOBase):
    def write(self, text: str) -> int:
        sys.stdout.write(_escape_controls(text))
        return len(text)

    def isatty(self) -> bool:
        return True


class _MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(f"{record.name}: {record.getMessage()}")


@contextmanager
def show_progress(prefix: str = "") -> Iterator[Progress]:
    """Yield a callback that shows a bar for each task on a terminal, or else periodic lines.

    What follows a colon in a task's name is its current state, and does not start a new bar.
    """
    display = _ProgressBars() if sys.stderr.isatty() else _ProgressLog()
    try:
        yield lambda task, done, total: display(prefix + task, done, total)
    finally:
        display.close()


class _ProgressLog:
    def __init__(self) -> None:
        self._next_times: dict[str, float] = {}

    def __call__(self, task: str, done: float, total: float) -> None:
        name, now = task.partition(":")[0], time.monotonic()
        if now >= self._next_times.setdefault(name, now + FIRST_LOG_DELAY_SECONDS) and done < total:
            print_message(f"{task} ({done / total:.0%})")
            self._next_times[name] = now + LOG_INTERVAL_SECONDS

    def close(self) -> None:
        self._next_times.clear()


class _ProgressBars:
    """The display runs only while a task does, so results can be printed between tasks."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._tasks: dict[str, progress.TaskID] = {}

    def __call__(self, task: str, done: float, total: float) -> None:
        name = task.partition(":")[0]
        if done < total:
            if name not in self._tasks:
                self._tasks[name] = self._bars.add_task(task)
                self._bars.start()
            self._bars.update(self._tasks[name], description=task, completed=done, total=total)
        elif name in self._tasks:
            self._bars.remove_task(self._tasks.pop(name))
            if not self._tasks:
                self._bars.stop()

    def close(self) -> None:
        if self._tasks:
            self._bars.stop()
