"""One request's work in a worker thread, with its temporary files, warnings and progress."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from starlette.exceptions import HTTPException

from emocue.core.errors import EmocueError, InputError, OutputError, SettingsError, record_warnings
from emocue.core.parameters import translate_parameters
from emocue.server import limits, schemas

MAX_SHORT_TURNS = 200
MAX_SHORT_CHARACTERS = 20_000
_PARAMETER_NAMES = {
    "columns": "the column option",
    "media": "the media upload",
    "modalities": "the modalities option",
    "speakers": "the speakers option",
    "sample_rate": "the sample_rate option",
    "channels": "the channels option",
    "model": "the server's model option",
    "whisper": "Whisper model",
}
"""What a client's messages call the library's parameters."""


class JobCancelledError(Exception):
    """The client has disconnected."""


class JobTooLongError(Exception):
    """The parsed input is too long for a queue of short jobs."""


class Job:
    """The context of one unit of work.

    Args:
        directory: The parent of the job's temporary files.
        progress: Updated with the job's stage, for the client to poll.
        must_be_short: Whether `check_turns` raises JobTooLongError for a long input.
    """

    def __init__(self, directory: Path, progress: schemas.Progress, must_be_short: bool) -> None:
        self.is_cancelled = False
        self._directory, self._progress, self._must_be_short = directory, progress, must_be_short
        self._warnings: Collection[str] = ()
        self._client_names: dict[Path, str] = {}
        self._cleanup = ExitStack()

    @property
    def warnings(self) -> list[str]:
        """The job's warnings so far, worded for the client."""
        return list(map(self.translate_message, self._warnings))

    def run_work[T](self, work: Callable[[Job], T]) -> T:
        """Call `work` in this thread, remove its files, and convert its errors to HTTPException."""
        try:
            with self._cleanup, record_warnings() as self._warnings:
                self.report_progress("Reading", 0, 0)
                return work(self)
        except EmocueError as error:
            # Any other kind means that the server lacks an extra or a model.
            status = 422 if isinstance(error, InputError | SettingsError | OutputError) else 501
            raise HTTPException(status, self.translate_message(str(error))) from None
        except MemoryError:
            raise HTTPException(
                503, "The server ran out of memory. Send less at a time, or try again later."
            ) from None

    def check_turns(self, lengths: Sequence[int]) -> None:
        """Raise if turns of these `lengths` are too much for this queue, or for any."""
        limits.check_turns(lengths)
        is_long = len(lengths) > MAX_SHORT_TURNS or sum(lengths) > MAX_SHORT_CHARACTERS
        if self._must_be_short and is_long:
            raise JobTooLongError

    def report_progress(self, task: str, done: float, total: float) -> None:
        """The job's `Progress` callback. It raises JobCancelledError to stop a cancelled job."""
        if self.is_cancelled:
            raise JobCancelledError
        self._progress.stage = task
        self._progress.fraction = min(done / total, 1) if total else None

    def store_file(self, content: IO[bytes], name: str, suffix: str = "") -> Path:
        """Write a file that is removed when the job ends, and return its path.

        Args:
            content: The file's bytes.
            name: What messages call the file. It is never part of the path.
            suffix: A known suffix, which is all that identifies the format of headerless audio.
        """
        directory = self._cleanup.enter_context(tempfile.TemporaryDirectory(dir=self._directory))
        path = Path(directory, f"upload{suffix}")
        self._client_names[path] = name
        content.seek(0)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        return path

    def translate_message(self, message: str) -> str:
        """Return `message` with the client's names for parameters and files."""
        message = translate_parameters(message, _PARAMETER_NAMES)
        for path, name in self._client_names.items():
            message = message.replace(str(path), name)
        return message
