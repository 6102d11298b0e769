"""The work of the POST routes, which runs in a queue's worker thread."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import IO

from fastapi import UploadFile
from starlette.responses import Response

from emocue import readers
from emocue.core.conversation import Conversation
from emocue.core.errors import InputError
from emocue.core.prediction import Prediction
from emocue.pipeline.model import Model
from emocue.pipeline.options import PredictOptions
from emocue.pipeline.result import Result
from emocue.readers import recordings
from emocue.server import limits, schemas
from emocue.server.jobs import Job
from emocue.server.options import ServerOptions
from emocue.server.responses import MEDIA_TYPES, TIER_FORMATS, ResultWriter, replace_utterances
from emocue.server.turns import build_conversations

MAX_FILE_NAME_CHARACTERS = 200
_PASTED_TEXT_NAME = "The text"


@dataclass(frozen=True)
class RequestHandler:
    """Turns request bodies into responses, with `model` and within the limits of `options`.

    Each method takes the request's parsed or spooled body, any output `formats`, and its `job`.
    """

    model: Model
    options: ServerOptions

    def predict_json(self, body: IO[bytes], formats: Sequence[str], job: Job) -> Response:
        """Label the turns of a `schemas.PredictRequest`."""
        request = schemas.parse_json(schemas.PredictRequest, _read_all(body))
        conversations = build_conversations(request)
        self._check_turns(conversations, job)
        options = PredictOptions(
            modalities=request.modalities, explain=request.explain, sentences=request.sentences
        )
        result = self._run_model(conversations, options, job)
        return ResultWriter(result.predictions, result.notices, job).build_response(formats)

    def predict_upload(self, upload: schemas.Upload, formats: Sequence[str], job: Job) -> Response:
        """Label an uploaded transcript or recording."""
        name, is_recording = _get_name(upload.file), _is_recording(upload.file)
        if is_recording and upload.media:
            raise InputError(
                f"{name} is a recording, so it cannot be paired with another. Send one recording "
                "as 'file', or a transcript as 'file' with its recording as 'media'."
            )
        columns = dict(pair.split("=", 1) for pair in upload.column)
        source = (
            _store_recording(upload.file, job)
            if is_recording
            else self._read_transcript(upload.file.file, name, columns, job)
        )
        options = PredictOptions(
            media=_store_recording(upload.media, job) if upload.media else None,
            modalities=upload.modalities or None,
            speakers=upload.speakers,
            whisper=self.options.whisper,
            explain=upload.explain,
            sentences=upload.sentences,
        )
        result = self._run_model(source, options, job)
        predictions = [_hide_paths(p, name, is_recording) for p in result.predictions]
        suffix, tier_file = _get_suffix(upload.file), None
        if suffix[1:] in TIER_FORMATS and not set(formats).isdisjoint(TIER_FORMATS):
            tier_file = job.store_file(upload.file.file, name, suffix)
        return ResultWriter(predictions, result.notices, job, tier_file).build_response(formats)

    def parse_text(self, body: IO[bytes], job: Job) -> Response:
        """Return the turns of a transcript, without labels."""
        turns = [
            {"speaker": u.speaker, "start": u.start, "end": u.end, "text": u.text}
            for conversation in self._read_transcript(body, _PASTED_TEXT_NAME, {}, job)
            for u in conversation.utterances
        ]
        content = json.dumps({"turns": turns, "warnings": job.warnings})
        return Response(content, media_type=MEDIA_TYPES["json"])

    def _run_model(
        self, source: Path | list[Conversation], options: PredictOptions, job: Job
    ) -> Result:
        result = self.model.run(source, options, job.report_progress)
        if options.sentences:
            sentences = (turn.utterance for turn in result)
            limits.check_repeated_fields(sentences, self.options.max_bytes)
        return result

    def _read_transcript(
        self, file: IO[bytes], name: str, columns: dict[str, str], job: Job
    ) -> list[Conversation]:
        data = _read_all(file)
        limits.check_transcript(data, name, self.options.max_bytes)
        conversations = readers.read_bytes(data, name, columns=columns)
        self._check_turns(conversations, job)
        return [replace(conversation, source=Path(name)) for conversation in conversations]

    def _check_turns(self, conversations: Sequence[Conversation], job: Job) -> None:
        lengths = [len(u.text) for conversation in conversations for u in conversation.utterances]
        # A workbook stores a string once, however many cells have it.
        limits.check_size(sum(lengths), self.options.max_bytes, "The text of the turns")
        job.check_turns(lengths)


def has_recording(upload: schemas.Upload) -> bool:
    """Return whether `upload` includes audio or video."""
    return bool(upload.media) or _is_recording(upload.file)


def _is_recording(file: UploadFile) -> bool:
    """`readers.is_recording` would inspect a local file of the same name."""
    return _get_suffix(file) in recordings.SUFFIXES


def _store_recording(file: UploadFile, job: Job) -> Path:
    suffix = _get_suffix(file) if _is_recording(file) else ""
    return job.store_file(file.file, _get_name(file), suffix)


def _get_name(file: UploadFile) -> str:
    """Return the name for messages and titles. No file is opened by this name."""
    name = (file.filename or "").replace("\\", "/").rpartition("/")[2]
    printable = "".join(filter(str.isprintable, name))
    return printable[-MAX_FILE_NAME_CHARACTERS:].strip(". ") or "upload"


def _get_suffix(file: UploadFile) -> str:
    return PurePath(_get_name(file)).suffix.lower()


def _read_all(file: IO[bytes]) -> bytes:
    file.seek(0)  # A job that is too long for its queue restarts in another.
    return file.read()


def _hide_paths(prediction: Prediction, name: str, is_recording: bool) -> Prediction:
    """Remove the temporary path of a recording, and name the source after the upload."""
    prediction = replace_utterances(prediction, lambda u: replace(u, media=None) if u.media else u)
    conversation, turns = replace(prediction.conversation, source=Path(name)), prediction.turns
    if is_recording:
        conversation = replace(conversation, id=PurePath(name).stem)
        turns = tuple(replace(turn, conversation=conversation.id) for turn in turns)
    return replace(prediction, conversation=conversation, turns=turns)
