"""Running one encoder over many clips: each file is read once, and stored rows are reused."""

import hashlib
import json
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from emocue.core.conversation import Clip
from emocue.core.errors import InputError
from emocue.core.progress import Progress, ignore_progress
from emocue.encoders import action_units, audio_slicing, video_slicing
from emocue.encoders.base import Encoder
from emocue.encoders.chunks import ClipChunk, get_clip_span
from emocue.encoders.store import ClipOutcome, Store
from emocue.infra.cpu import count_usable_cores
from emocue.infra.fingerprints import hash_file
from emocue.infra.processes import ProcessPool, Workers

logger = logging.getLogger(__name__)

MIN_CLIPS_PER_TASK = 8
"""A cluster's worker receives whole files, until they hold this many clips."""
POOL_STARTUP_SECONDS = 0.5
"""Preprocessing moves to worker processes once it has taken as long as starting them does."""

_SLICERS = {"samples": audio_slicing, "frames": video_slicing, "action_units": action_units}
_TASK_NAMES = {"audio": "Measuring voices", "visual": "Measuring faces"}


class EncoderRunner:
    """Fills `outcomes` for every clip, and `errors` for the files that cannot be read."""

    def __init__(self, encoder: Encoder, store: Store | None, progress: Progress) -> None:
        self.outcomes: dict[Clip, ClipOutcome] = {}
        self.errors: dict[Path, InputError] = {}
        self._encoder, self._store, self._progress = encoder, store, progress
        spec, revision = encoder.spec, encoder.compute_revision() if store else None
        self._identity = [encoder.version, spec.name, revision, sorted(spec.options.items())]
        self._store_keys: dict[Clip, bytes] = {}
        """The keys of the clips whose outcome is still to be stored."""
        self._clip_count = 0

    def run_locally(self, clips: Iterable[Clip]) -> None:
        """Encode the `clips` that the store lacks."""
        chunks = (
            chunk
            for path, missing in self._find_missing(clips)
            for chunk in self._read_chunks(path, missing)
        )
        if self._encoder.preprocess:
            chunks = _preprocess_chunks(self._encoder.preprocess, chunks)
        summaries: dict[Clip, list[Any]] = defaultdict(list)
        for chunk in chunks:
            if chunk.data is not None and (summary := self._encoder.encode(chunk.data)) is not None:
                summaries[chunk.clip].append(summary)
            if chunk.last:
                parts = summaries.pop(chunk.clip, None)
                row = self._encoder.combine(parts) if parts else None
                self._record_outcome(chunk.clip, ClipOutcome(row, chunk.fault))
        self._report_progress()

    def run_on_workers(self, clips: Iterable[Clip], workers: Workers) -> None:
        """Have `workers` encode the `clips` that the store lacks. Only this process opens it."""

        def group_tasks() -> Iterator[list[Clip]]:
            task: list[Clip] = []
            for _, missing in self._find_missing(clips):
                task += missing
                if len(task) >= MIN_CLIPS_PER_TASK:
                    yield task
                    task = []
            if task:
                yield task

        job = partial(_run_task, self._encoder)
        for outcomes, errors in workers.map(job, group_tasks(), name=lambda task: task[0].path):
            self.errors |= errors
            for clip, outcome in outcomes.items():
                self._record_outcome(clip, outcome)
        self._report_progress()

    def _find_missing(self, clips: Iterable[Clip]) -> Iterator[tuple[Path, list[Clip]]]:
        """Load the stored outcomes, and yield each file with its remaining clips."""
        clips_by_file = defaultdict(list)
        for clip in dict.fromkeys(clips):
            clips_by_file[clip.path].append(clip)
            self._clip_count += 1
        logger.info("Encoding %d clips with '%s'.", self._clip_count, self._encoder.spec.name)
        for path, file_clips in clips_by_file.items():
            self._report_progress()
            self._load_stored(path, file_clips)
            if missing := [clip for clip in file_clips if clip not in self.outcomes]:
                yield path, missing

    def _load_stored(self, path: Path, clips: list[Clip]) -> None:
        if self._store is None or (content_hash := hash_file(path)) is None:
            return
        for clip in clips:
            identity = [
                self._identity,
                content_hash,
                *map(float, get_clip_span(clip)),
                clip.channel,
            ]
            key = hashlib.sha256(json.dumps(identity).encode()).digest()
            if (outcome := self._store.get(key)) is None:
                self._store_keys[clip] = key
            else:
                self.outcomes[clip] = outcome

    def _read_chunks(self, path: Path, clips: list[Clip]) -> Iterator[ClipChunk]:
        unfinished = dict.fromkeys(clips)
        try:
            for chunk in _SLICERS[self._encoder.input_type].slice_clips(path, clips):
                if chunk.last:
                    del unfinished[chunk.clip]
                yield chunk
        except InputError as error:
            self.errors[path] = error
            for clip in unfinished:
                self._store_keys.pop(clip, None)
                yield ClipChunk(clip, fault="unreadable" if path.exists() else "missing")

    def _record_outcome(self, clip: Clip, outcome: ClipOutcome) -> None:
        self.outcomes[clip] = outcome
        key = self._store_keys.pop(clip, None)
        # A read error is not stored: its cause, such as a permission, may be temporary.
        if self._store and key and not (clip.path in self.errors and outcome.row is None):
            self._store.put(key, outcome)
        self._report_progress()

    def _report_progress(self) -> None:
        self._progress(_TASK_NAMES[self._encoder.modality], len(self.outcomes), self._clip_count)


def _run_task(
    encoder: Encoder, clips: list[Clip], progress: Progress
) -> tuple[dict[Clip, ClipOutcome], dict[Path, InputError]]:
    runner = EncoderRunner(encoder, None, progress)
    runner.run_locally(clips)
    return runner.outcomes, runner.errors


def _preprocess_chunks(
    function: Callable[[Any], Any], chunks: Iterator[ClipChunk]
) -> Generator[ClipChunk]:
    """Apply `function` to the data of `chunks` in order, with only a few of them in memory."""
    job = partial(_preprocess_chunk, function)
    elapsed_seconds, has_spare_core = 0.0, count_usable_cores() > 1
    for chunk in chunks:
        start = time.perf_counter()
        result = job(chunk, ignore_progress)
        elapsed_seconds += time.perf_counter() - start
        yield result
        if has_spare_core and elapsed_seconds > POOL_STARTUP_SECONDS:
            yield from ProcessPool().map(job, chunks, name=lambda chunk: chunk.clip.path)


def _preprocess_chunk(function: Callable[[Any], Any], chunk: ClipChunk, _: Progress) -> ClipChunk:
    return chunk if chunk.data is None else replace(chunk, data=function(chunk.data))
