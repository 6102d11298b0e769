"""Decoding the video track of a recording."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from emocue.core.errors import InputError
from emocue.media.container import (
    FRAME_LIMIT,
    check_length,
    get_start_time,
    open_container,
    read_packets,
)
from emocue.vision.images import Image

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

MAX_IMAGE_PIXELS = 640
"""A frame with a longer side is scaled down."""


@dataclass(frozen=True, slots=True)
class Frame:
    """A decoded frame. Most are skipped, so it is converted to an array only on request."""

    time: float
    _frame: VideoFrame
    _pixel_aspect: float

    def to_image(self, *, grayscale: bool = False) -> Image:
        """Return it as a player displays it, with square pixels, in RGB or in `grayscale`."""
        width, height = self._frame.width * self._pixel_aspect, self._frame.height
        scale = min(1.0, MAX_IMAGE_PIXELS / max(width, height))
        pixels = self._frame.to_ndarray(
            width=max(round(width * scale), 1),
            height=max(round(height * scale), 1),
            format="gray" if grayscale else "rgb24",
            interpolation="AREA",
        )
        return np.ascontiguousarray(self._apply_display_matrix(pixels), np.uint8)

    def _apply_display_matrix(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """PyAV's `rotation` reports a front camera's mirroring as a rotation of 180 degrees."""
        matrix = self._frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return pixels
        # What is stored at (x, y) is shown at (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def list_track_modalities(path: Path) -> tuple[str, ...]:
    """Return which of "audio" and "visual" the file at `path` has a track for."""
    with open_container(path) as container:
        tracks = {
            "audio": bool(container.streams.audio),
            "visual": _find_video_stream(container) is not None,
        }
    return tuple(modality for modality, has_track in tracks.items() if has_track)


def read_frames(path: Path) -> Iterator[Frame]:
    """Yield the decodable frames of `path`, timed like its audio. An audio file has none."""
    with open_container(path) as container:
        stream = _find_video_stream(container)
        if stream is None:
            return
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.options = dict(FRAME_LIMIT)
        aspect, start_time = float(stream.sample_aspect_ratio or 1), get_start_time(container)
        frame_seconds = 1 / float(stream.average_rate or 25)
        time = None
        for frame in _decode_frames(container, stream, path):
            # AVI files may give no timestamps, or give them in the order of decoding.
            expected_time = 0.0 if time is None else time + frame_seconds
            time = (
                expected_time if frame.time is None else max(frame.time - start_time, time or 0.0)
            )
            check_length(path, time)
            yield Frame(time, frame, aspect)
        if time is None:
            raise InputError(
                f"{path}: its video track is empty, damaged or larger than 8K. Export it again."
            )


def _find_video_stream(container: InputContainer) -> VideoStream | None:
    from av.stream import Disposition

    for stream in container.streams.video:
        is_cover_art = stream.disposition & Disposition.attached_pic
        if stream.codec_context is not None and not is_cover_art:
            return stream
    return None


def _decode_frames(
    container: InputContainer, stream: VideoStream, path: Path
) -> Iterator[VideoFrame]:
    """Skip corrupt packets, and stop at the end of a truncated file."""
    import av

    with suppress(av.FFmpegError):
        for packet in read_packets(container, stream, path):
            with suppress(av.FFmpegError):
                yield from packet.decode()
