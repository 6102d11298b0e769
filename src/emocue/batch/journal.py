"""The finished inputs of a run, stored beside its output until that is written.

The journal is one SQLite file, so a kill or a full disk leaves each entry complete or absent, and
a lookup needs no memory.
"""

import json
import logging
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from pydantic import TypeAdapter

from emocue.core.conversation import Conversation, LabelOrigin
from emocue.core.errors import OutputError, warn
from emocue.core.prediction import Prediction, Turn
from emocue.infra.fingerprints import fingerprint_path, hash_chunks
from emocue.pipeline.bundles import InputOutcome
from emocue.pipeline.stages import Pipeline
from emocue.readers.discovery import Call
from emocue.vision.companions import find_companion_files

logger = logging.getLogger(__name__)

_FORMAT_VERSION = 3
_SCHEMA = "CREATE TABLE IF NOT EXISTS entries (key TEXT UNIQUE, entry BLOB)"


@dataclass(frozen=True, slots=True)
class _StoredPrediction:
    """All that a writer reads of a prediction. The turns contain the utterances."""

    id: str
    split: str | None
    source: Path | None
    language: str | None
    label_origin: LabelOrigin
    turns: tuple[Turn, ...]
    emotions: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Entry:
    fingerprint: str | None
    """Of the files that the result depends on. None if it must not be reused."""
    predictions: tuple[_StoredPrediction, ...]
    warnings: tuple[str, ...]
    failures: tuple[str, ...]


_ENTRY_ADAPTER = TypeAdapter(_Entry)


class Journal:
    """Stores the outcome of each call. Get one from `open_journal`."""

    def __init__(self, database: sqlite3.Connection, pipeline: Pipeline) -> None:
        self._database = database
        self._run_key = _fingerprint_run(pipeline)
        self._start_ns = time.time_ns()

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM entries").fetchone()[0])

    def find_reusable(self, call: Call) -> InputOutcome | None:
        """Return a call's outcome, if it is intact and none of the call's files has changed."""
        try:
            entry = self._read_entry(call)
        except OutputError as error:
            logger.info("%s", error)
            return None
        if entry is None:
            return None
        outcome = _restore_outcome(call, entry)
        is_current = entry.fingerprint == _fingerprint_files(_list_dependencies(call, outcome))
        return outcome if is_current else None

    def add_outcomes(self, outcomes: Iterable[InputOutcome]) -> None:
        """Store the outcomes of calls in one transaction. A failed call's entry is deleted."""
        with self._database:
            for outcome in outcomes:
                call = outcome.source
                assert isinstance(call, Call)
                key = self._compute_key(call)
                self._database.execute("DELETE FROM entries WHERE key = ?", [key])
                if not outcome.error:
                    row = key, self._serialize_outcome(call, outcome)
                    self._database.execute("INSERT INTO entries VALUES (?, ?)", row)

    def read_predictions(self, calls: Iterable[Call]) -> Iterator[tuple[Prediction, ...]]:
        """Yield the predictions of each of `calls` that has an entry."""
        for call in calls:
            if entry := self._read_entry(call):
                yield _restore_outcome(call, entry).predictions

    def _compute_key(self, call: Call) -> str:
        return hash_chunks([self._run_key, ascii(call).encode()])

    def _read_entry(self, call: Call) -> _Entry | None:
        query = "SELECT CAST(entry AS BLOB) FROM entries WHERE key = ?"
        row = self._database.execute(query, [self._compute_key(call)]).fetchone()
        try:
            return row and _ENTRY_ADAPTER.validate_python(json.loads(zlib.decompress(row[0])))
        except (zlib.error, ValueError, TypeError) as error:
            raise OutputError(
                f"{call}: its journal entry is damaged. Run the same command to label it again."
            ) from error

    def _serialize_outcome(self, call: Call, outcome: InputOutcome) -> bytes:
        files = _list_dependencies(call, outcome)
        is_file = str(call) != "-" and call.path.is_file()
        is_reusable = is_file and not outcome.failures and self._predate_run(files)
        predictions = (
            _StoredPrediction(
                c.id, c.split, c.source, c.language, c.label_origin, p.turns, p.emotions
            )
            for p in outcome.predictions
            for c in [p.conversation]
        )
        fingerprint = _fingerprint_files(files) if is_reusable else None
        entry = _Entry(fingerprint, tuple(predictions), outcome.warnings, outcome.failures)
        # pydantic's own JSON rejects lone surrogates, which texts and file names can contain.
        values = _ENTRY_ADAPTER.dump_python(entry, exclude_defaults=True, warnings=False)
        return zlib.compress(json.dumps(values, default=str).encode(), level=1)

    def _predate_run(self, files: Iterable[Path]) -> bool:
        """Return False if a file changed during the run, perhaps after it was read."""
        for file in files:
            with suppress(OSError, ValueError):
                status = file.stat()
                if max(status.st_mtime_ns, status.st_ctime_ns) >= self._start_ns:
                    return False
        return True


@contextmanager
def open_journal(output: Path, pipeline: Pipeline) -> Iterator[Journal]:
    """Lock and yield the journal of an output.

    The journal is deleted when the block ends, unless the block raises with some inputs finished.

    Args:
        output: The run's result file.
        pipeline: The run's models and options. Entries of any others are not reused.
    """
    directory = output.with_name(f".{output.name}.resume")
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        directory.chmod(0o700)
        (file := directory / "journal.sqlite").touch(mode=0o600)
    except OSError as error:
        raise OutputError(f"{output}: cannot be written: {error.strerror}.") from error
    is_kept = True
    try:
        with closing(sqlite3.connect(file, timeout=0)) as database:
            # The lock lasts as long as the connection, which excludes a second run.
            database.executescript(
                f"PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; {_SCHEMA}; COMMIT"
            )
            journal = Journal(database, pipeline)
            try:
                yield journal
                is_kept = False
            except BaseException:
                if is_kept := bool(journal):
                    warn(
                        f"The finished inputs are stored in {directory}. Run the same command to "
                        "resume, or delete that directory."
                    )
                raise
    except sqlite3.Error as error:
        raise _translate_error(error, output, directory) from error
    finally:
        if not is_kept:
            shutil.rmtree(directory, ignore_errors=True)


def _translate_error(error: sqlite3.Error, output: Path, directory: Path) -> OutputError:
    if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
        return OutputError(f"{output}: another run is writing it. Wait, or choose another name.")
    if isinstance(error, sqlite3.OperationalError):
        return OutputError(f"{output}: cannot be written: {error}. Free disk space, and run again.")
    return OutputError(f"{directory}: the journal is damaged ({error}). Delete the directory.")


def _restore_outcome(call: Call, entry: _Entry) -> InputOutcome:
    predictions = []
    for stored in entry.predictions:
        utterances = tuple(turn.utterance for turn in stored.turns)
        conversation = Conversation(
            stored.id,
            utterances,
            stored.split,
            stored.source,
            language=stored.language,
            label_origin=stored.label_origin,
        )
        predictions.append(Prediction(conversation, stored.turns, stored.emotions))
    return InputOutcome(call, tuple(predictions), entry.warnings, entry.failures)


def _list_dependencies(call: Call, outcome: InputOutcome) -> list[Path]:
    turns = (turn for prediction in outcome.predictions for turn in prediction.turns)
    media = {turn.utterance.media.path for turn in turns if turn.utterance.media}
    companions = {file for path in media for file in find_companion_files(path)}
    return sorted({call.path, call.recording or call.path, *media, *companions})


def _fingerprint_files(paths: Iterable[Path]) -> str:
    keys = [(path, fingerprint_path(path, include_ctime=True)) for path in paths]
    return hash_chunks([ascii(keys).encode()])


def _fingerprint_run(pipeline: Pipeline) -> bytes:
    """Return a key for everything that determines a result, other than the call's own files."""
    options = replace(pipeline.options, modalities=pipeline.modalities, store=None)
    modalities = pipeline.router.default.config.modalities.values()
    names = [options.rttm, options.speaker_model, options.whisper]
    names += (modality.encoder.name for modality in modalities if modality.encoder)
    files = _fingerprint_files(Path(name).expanduser() for name in names if name)
    model = pipeline.router.compute_fingerprint()
    return ascii((_FORMAT_VERSION, version("emocue"), model, options, Path.cwd(), files)).encode()
