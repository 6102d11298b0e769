"""A live conversation over a WebSocket: turns as text messages, or PCM audio as binary ones."""

import asyncio
import base64
import io
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from pydantic import ValidationError
from starlette import status
from starlette.exceptions import HTTPException
from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

from emocue.core.errors import InputError
from emocue.core.prediction import Turn
from emocue.pipeline.model import Model
from emocue.readers.lines import is_json, parse_live_line
from emocue.server import schemas
from emocue.server.jobs import Job, JobTooLongError
from emocue.server.queues import RequestQueue, RequestQueues
from emocue.server.turns import build_utterance, find_time_origin
from emocue.writers.rows import Record, build_record

AUDIO_IDLE_TIMEOUT_SECONDS = 30.0
"""A stream that sends no audio for this long was cut off."""
MAX_AUDIO_CHUNK_BYTES = 64_000
"""A larger message is processed in parts, so that its rows are sent as they are ready."""
MAX_SHORT_MESSAGE_CHARACTERS = 4_000_000
"""About half a minute of uncompressed speech at 48 kHz, in base64."""
_PROTOCOL = "emocue"
_DISCONNECT = "websocket.disconnect"
_END_EVENT = {"event": "end"}
_END_MESSAGE = re.compile(r'\s*\{\s*"event"\s*:\s*"end"\s*\}\s*')
_RESERVED_KEYS = ("error", "event", "warnings")
"""The keys by which a client tells the kinds of message apart."""
_FILE_SIGNATURE = re.compile(rb"RIFF|RF64|OggS|fLaC|FORM|ID3[\2-\4]|\x1aE\xdf\xa3|(?s:.{4})ftyp")


async def serve_conversation(
    socket: WebSocket, model: Model, whisper: str | None, queues: RequestQueues
) -> None:
    """Serve one connection until it closes.

    Args:
        socket: A connection that is not accepted yet.
        model: The model that labels its turns.
        whisper: The Whisper model that transcribes its audio.
        queues: The server's queues.
    """
    with queues.live.reserve_slot():
        await socket.accept(_PROTOCOL if _PROTOCOL in socket.scope["subprotocols"] else None)
        try:
            await _Connection(socket, model, whisper, queues).handle_messages()
        except HTTPException as error:
            await socket.send_json({"error": error.detail})
            await socket.close(status.WS_1008_POLICY_VIOLATION)


class _Connection:
    """An HTTPException that leaves `handle_messages` ends the connection with its message."""

    def __init__(
        self, socket: WebSocket, model: Model, whisper: str | None, queues: RequestQueues
    ) -> None:
        try:
            self._audio_format = schemas.AudioFormat.model_validate(dict(socket.query_params))
        except ValidationError as error:
            raise HTTPException(422, schemas.format_errors(error.errors())) from None
        self._socket, self._queues = socket, queues
        self._session = model.live(**self._audio_format.model_dump(), whisper=whisper)
        self._time_origin: datetime | None = None
        self._next_message = asyncio.create_task(socket.receive())

    async def handle_messages(self) -> None:
        try:
            while isinstance(data := await self._receive_data(), str):
                if _END_MESSAGE.fullmatch(data):
                    break
                await self._socket.send_text(json.dumps(await self._label_line(data)))
            else:
                with self._queues.streams.reserve_slot():
                    await self._label_stream(data)
            await self._socket.send_json(_END_EVENT)
            await self._socket.close()
        finally:
            self._next_message.cancel()

    async def _receive_data(self) -> str | bytes:
        message: Message = await asyncio.shield(self._next_message)
        if message["type"] == _DISCONNECT:
            raise WebSocketDisconnect
        # Reading one message ahead detects a disconnect while a job runs.
        self._next_message = asyncio.create_task(self._socket.receive())
        data: str | bytes = message.get("bytes") or b""
        return data if message.get("text") is None else message["text"]

    async def _run_job[T](self, queue: RequestQueue, work: Callable[[Job], T]) -> T:
        async def wait_for_disconnect() -> None:
            if (await asyncio.shield(self._next_message))["type"] != _DISCONNECT:
                await asyncio.Event().wait()

        return await queue.run_job(work, wait_for_disconnect())

    async def _label_line(self, line: str) -> Record:
        work = partial(self._push_line, line.strip())
        try:
            if len(line) <= MAX_SHORT_MESSAGE_CHARACTERS:
                with suppress(JobTooLongError):
                    return await self._run_job(self._queues.live, work)
            return await self._run_job(self._queues.long, work)
        except HTTPException as error:
            return {"error": error.detail}

    def _push_line(self, line: str, job: Job) -> Record:
        data = line if is_json(line) else json.dumps(parse_live_line(line))
        request = schemas.parse_json(schemas.LiveTurn, data.encode())
        job.check_turns([len(request.text)])
        if request.model_extra and not request.model_fields_set & {"text", "audio"}:
            raise InputError("The turn has neither 'text' nor 'audio'. Check its field names.")
        origin = self._time_origin or find_time_origin([request])
        utterance = build_utterance(request, origin)
        audio = request.audio and job.store_file(_decode_clip(request.audio), "The turn's audio")
        turn = self._session.push(
            utterance.text,
            utterance.speaker,
            audio=audio or None,
            start=utterance.start,
            end=utterance.end,
        )
        self._time_origin = origin
        extra = {f"input_{k}" if k in _RESERVED_KEYS else k: v for k, v in utterance.extra.items()}
        row = build_record(replace(turn, utterance=replace(turn.utterance, extra=extra)))
        return row | {"warnings": job.warnings} if job.warnings else row

    async def _label_stream(self, first_chunk: bytes) -> None:
        """Send a row as each utterance ends. A failed stream gets its remaining rows first."""
        if _FILE_SIGNATURE.match(first_chunk):
            raise HTTPException(
                422,
                "The audio starts with the header of a file format. Send raw 16-bit little-endian "
                "PCM, or upload the file to /predict/file.",
            )
        try:
            await self._push_stream(first_chunk)
        except HTTPException:
            await self._send_rows(self._session.finish_audio)
            raise
        await self._send_rows(self._session.finish_audio)

    async def _push_stream(self, data: str | bytes) -> None:
        byte_count = 0
        while isinstance(data, bytes):
            byte_count += len(data)
            for offset in range(0, len(data), MAX_AUDIO_CHUNK_BYTES):
                chunk = data[offset : offset + MAX_AUDIO_CHUNK_BYTES]
                await self._send_rows(partial(self._session.push_audio, chunk))
            try:
                data = await asyncio.wait_for(self._receive_data(), AUDIO_IDLE_TIMEOUT_SECONDS)
            except TimeoutError:
                raise HTTPException(
                    408,
                    f"The audio stream was cut off: none arrived for {AUDIO_IDLE_TIMEOUT_SECONDS:g}"
                    f" s. End a stream with {json.dumps(_END_EVENT)}.",
                ) from None
        if not _END_MESSAGE.fullmatch(data):
            raise HTTPException(
                422,
                "A text message interrupted the audio stream. Send PCM as binary messages, and "
                f"then {json.dumps(_END_EVENT)}.",
            )
        if byte_count % (frame_bytes := 2 * self._audio_format.channels):
            raise HTTPException(
                422,
                f"The audio stream was cut off within a sample: its {byte_count:,} bytes are not a "
                f"multiple of {frame_bytes}. Check that it is complete 16-bit PCM.",
            )

    async def _send_rows(self, label_audio: Callable[[], list[Turn]]) -> None:
        turns, warnings = await self._run_job(
            self._queues.streams, lambda job: (label_audio(), job.warnings)
        )
        if warnings:
            await self._socket.send_json({"event": "warning", "warnings": warnings})
        for turn in turns:
            await self._socket.send_json(build_record(turn))


def _decode_clip(audio: str) -> io.BytesIO:
    try:
        return io.BytesIO(base64.b64decode("".join(audio.split()), validate=True))
    except ValueError:
        raise InputError(
            "The turn's 'audio' is not base64. Encode the clip's file: the server opens no path "
            "or URL."
        ) from None
