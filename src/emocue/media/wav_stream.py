"""Reading a WAV stream as it arrives, without seeking."""

import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from emocue.core.errors import InputError, require_extra
from emocue.media.audio import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from emocue.speech.samples import Samples

_CODECS = {
    (1, 8): "pcm_u8",
    (1, 16): "pcm_s16le",
    (1, 24): "pcm_s24le",
    (1, 32): "pcm_s32le",
    (3, 32): "pcm_f32le",
    (3, 64): "pcm_f64le",
    (6, 8): "pcm_alaw",
    (7, 8): "pcm_mulaw",
}
"""FFmpeg's decoder for each format tag and number of bits per sample."""
_EXTENSIBLE_TAG = 0xFFFE
_MIN_PLACEHOLDER_SIZE = 0x7FFF0000
"""A program that writes to a pipe gives a data size of 0, or of this or more."""
_MAX_METADATA_BYTES = 16 << 20
_READ_BYTES = 1 << 18
_REMEDY = "Send PCM WAV, as from: ffmpeg -i INPUT -f wav -"


class WavStream:
    """A WAV stream whose header has been read.

    Args:
        file: A binary file or pipe, at the start of the stream.
        name: The stream's name in messages.

    Attributes:
        sample_rate: Samples per second of each channel.
        channels: 1 or 2.

    Raises:
        InputError: If the header is incomplete or malformed, or the encoding is not supported.
    """

    def __init__(self, file: BinaryIO, name: str = "The audio stream") -> None:
        require_extra("media", "av")
        self._file, self._name = file, name
        signature = file.read(12)
        if not signature:
            raise self._build_error("is empty")
        if signature[:4] not in (b"RIFF", b"RF64") or signature[8:] != b"WAVE":
            raise self._build_error(f"is not WAV: it begins with {signature[:4]!r}")
        format_chunk, metadata_bytes = b"", 0
        while (header := struct.unpack("<4sI", self._read_header(8)))[0] != b"data":
            chunk_id, size = header
            if (metadata_bytes := metadata_bytes + 8 + size) > _MAX_METADATA_BYTES:
                raise self._build_error(f"has a malformed header: no data after {chunk_id!r}")
            content = self._read_header(size + size % 2)
            format_chunk = content if chunk_id == b"fmt " else format_chunk
        self._data_size = header[1] if 0 < header[1] < _MIN_PLACEHOLDER_SIZE else None

        if len(format_chunk) < 16:
            raise self._build_error("has a malformed header: no complete 'fmt ' chunk")
        tag, channels, rate, _, frame_size, bits = struct.unpack_from("<HHIIHH", format_chunk)
        if tag == _EXTENSIBLE_TAG:
            tag = int.from_bytes(format_chunk[24:26], "little")
        if (tag, bits) not in _CODECS:
            raise self._build_error(f"has an unsupported encoding (format tag {tag}, {bits} bits)")
        if channels not in (1, 2):
            raise self._build_error(f"has {channels} channels, but live audio has 1 or 2")
        if not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE or frame_size != channels * bits // 8:
            raise self._build_error(
                f"has a malformed header: {rate} Hz, {frame_size} bytes a frame"
            )
        self.sample_rate: int = rate
        self.channels: int = channels
        self._codec, self._frame_size = _CODECS[tag, bits], frame_size

    def read_chunks(self) -> Iterator[Samples]:
        """Yield [samples, channels] at `sample_rate`, as soon as they arrive.

        Raises:
            InputError: After the last samples, if the stream was cut off, or continues after the
                length in its header with something other than metadata.
        """
        import av

        decoder: Any = av.AudioCodecContext.create(self._codec, "r")
        decoder.sample_rate = self.sample_rate
        decoder.layout = "mono" if self.channels == 1 else "stereo"
        converter = av.AudioResampler("flt")
        read_available = getattr(self._file, "read1", self._file.read)
        pending, byte_count = b"", 0
        while byte_count != self._data_size:
            remaining = _READ_BYTES if self._data_size is None else self._data_size - byte_count
            if not (data := read_available(min(remaining, _READ_BYTES))):
                break
            pending, byte_count = pending + data, byte_count + len(data)
            if end := len(pending) - len(pending) % self._frame_size:
                for frame in decoder.decode(av.Packet(pending[:end])):
                    for converted in converter.resample(frame):
                        yield np.array(converted.to_ndarray(), np.float32).reshape(
                            -1, self.channels
                        )
                pending = pending[end:]
        self._check_end(byte_count)

    def _check_end(self, byte_count: int) -> None:
        bytes_per_second = self._frame_size * self.sample_rate
        position = f"{byte_count / bytes_per_second:.1f} s"
        if self._data_size is None:
            if byte_count % self._frame_size:
                raise InputError(f"{self._name} was cut off within a sample, after {position}.")
            return
        if byte_count < self._data_size:
            raise InputError(
                f"{self._name} was cut off after {position} of the "
                f"{self._data_size / bytes_per_second:.1f} s that its header states."
            )
        self._file.read(byte_count % 2)
        while header := self._file.read(8):
            chunk_id, size = header[:4], int.from_bytes(header[4:], "little")
            is_metadata = chunk_id.strip().replace(b"_", b"").isalnum() and chunk_id != b"RIFF"
            if not is_metadata or size > _MAX_METADATA_BYTES:
                raise self._build_error(
                    f"continues after the {position} that its header states; the rest was not read"
                )
            self._file.read(size + size % 2)

    def _read_header(self, size: int) -> bytes:
        if len(data := self._file.read(size)) < size:
            raise self._build_error("was cut off within its header")
        return data

    def _build_error(self, problem: str) -> InputError:
        return InputError(f"{self._name} {problem}. {_REMEDY}")
