"""Opening an audio or video file without following references to other files or URLs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emocue.core.errors import InputError, require_extra

if TYPE_CHECKING:
    from av import Packet
    from av.container import InputContainer
    from av.stream import Stream

MAX_SECONDS = 24 * 3600
FRAME_LIMIT = {"max_pixels": str(8192 * 4608)}
"""A decoder option that allows 8K. A few kilobytes can decompress to gigabytes of frames."""
MAX_TIMESTAMP_JUMP_SECONDS = 10.0
"""In an MPEG stream, a larger jump is a splice and takes no playing time, as in FFmpeg."""

_MIN_TIMESTAMP_JUMP_SECONDS = -0.1
_DURATION_TOLERANCE_SECONDS = 60
_DISCONTINUOUS_FORMATS = ("mpeg", "mpegts")
# FFmpeg estimates these formats' duration from the bit rate, or from the last timestamp.
_UNRELIABLE_DURATION_FORMATS = ("aac", "amr", "loas", "mp3", *_DISCONTINUOUS_FORMATS)

# FFmpeg selects a demuxer by content, and some (concat, hls, dash, sdp) open the files or URLs that
# the content names. So only self-contained formats are allowed, and no protocol: the bytes come
# through a Python file object.
_SELF_CONTAINED_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,dv,eac3,flac,flv,gsm,loas,matroska,mov,mp3,mpeg,"
    "mpegts,mxf,nistsphere,nut,ogg,rm,voc,w64,wav,wv"
)
HEADERLESS_FORMATS: dict[str, tuple[str, int | None]] = {
    **dict.fromkeys([".ulaw", ".mulaw", ".ul", ".ulw", ".pcmu", ".g711u"], ("mulaw", 8000)),
    **dict.fromkeys([".alaw", ".al", ".alw", ".pcma", ".g711a"], ("alaw", 8000)),
    **dict.fromkeys([".sln", ".slin"], ("s16le", 8000)),
    **{
        f".sln{rate // 1000}": ("s16le", rate)
        for rate in (12000, 16000, 24000, 32000, 44100, 48000)
    },
    **dict.fromkeys([".g722", ".722"], ("g722", None)),
    **dict.fromkeys([".g723", ".g723_1", ".tco", ".rco"], ("g723_1", None)),
    ".g729": ("g729", None),
    ".gsm": ("gsm", None),
}
"""The demuxer and sample rate that each telephony suffix implies. All are mono."""
AMBIGUOUS_SUFFIXES = (".g726", ".pcm", ".raw", ".vox")
"""Headerless formats whose suffix does not determine the sample rate or the encoding."""
_HEADER_SIGNATURES = (b"RIFF", b".snd", b"FORM", b"NIST")


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    """Open the recording at `path`. FFmpeg's errors, also in the block, become `InputError`."""
    require_extra("media", "av")
    import av

    if not path.is_file():
        raise InputError(f"{path}: there is no such recording. Check the path.")
    try:
        with path.open("rb") as file:
            demuxer, rate = _select_demuxer(path, file.peek(4))
            options = {
                "format_whitelist": demuxer or _SELF_CONTAINED_FORMATS,
                "protocol_whitelist": "none",
                **({"sample_rate": str(rate)} if rate else {}),
            }
            with av.open(file, "r", demuxer, FRAME_LIMIT, options) as container:
                check_length(path, get_stated_duration(container) or 0)
                yield container
    except PermissionError as error:
        raise InputError(f"{path}: permission to read it is denied. Change its mode.") from error
    except (av.FFmpegError, OSError) as error:
        raise InputError(
            f"{path}: it is damaged, or is not an audio or video file (a playlist is not one). "
            "Check that it plays, or export it again as WAV, MP3 or MP4."
        ) from error


def get_start_time(container: InputContainer) -> float:
    """Return the timestamp, in seconds, that a player shows as 0:00."""
    return (container.start_time or 0) / 1e6


def get_stated_duration(container: InputContainer) -> float | None:
    """Return the header's duration in seconds. A browser's recording has none."""
    seconds = (container.duration or 0) / 1e6
    is_reliable = container.format.name not in _UNRELIABLE_DURATION_FORMATS
    return seconds if seconds > 0 and is_reliable else None


def measure_duration(path: Path, stream_index: int) -> float:
    """Return the end, in seconds, of the last packet of a stream of `path`, without decoding."""
    import av

    end = 0.0
    with open_container(path) as container, suppress(av.FFmpegError):
        for _, end in _time_packets(container, container.streams[stream_index]):
            check_length(path, end)
    return end


def read_packets(container: InputContainer, stream: Stream, path: Path) -> Iterator[Packet[Any]]:
    """Yield the packets of `stream`, with splices removed from their timestamps.

    A stream that outlasts its stated duration is measured at that point, so that one over the
    limit is refused before a day of it is decoded.
    """
    trusted_seconds = (get_stated_duration(container) or 0) + _DURATION_TOLERANCE_SECONDS
    for packet, end in _time_packets(container, stream):
        if end > trusted_seconds:
            measure_duration(path, stream.index)
            trusted_seconds = math.inf
        yield packet


def check_length(path: Path, seconds: float) -> None:
    """Raise `InputError` if `seconds` exceeds the limit for one recording."""
    if seconds > MAX_SECONDS + 1:
        raise InputError(
            f"{path}: it lasts more than {MAX_SECONDS // 3600} hours, the limit for one recording. "
            "Cut it into shorter files or, if it is not that long, export it again."
        )


def _select_demuxer(path: Path, head: bytes) -> tuple[str | None, int | None]:
    """Return the demuxer and sample rate of a headerless file, or None for FFmpeg to probe."""
    if head.startswith(_HEADER_SIGNATURES):
        return None, None
    if (suffix := path.suffix.lower()) in AMBIGUOUS_SUFFIXES:
        raise InputError(
            f"{path}: a {suffix} file has no header, so its sample rate and encoding are unknown. "
            "Convert it to WAV, as in: ffmpeg -f s16le -ar 8000 -i INPUT OUTPUT.wav"
        )
    return HEADERLESS_FORMATS.get(suffix, (None, None))


def _time_packets(container: InputContainer, stream: Stream) -> Iterator[tuple[Packet[Any], float]]:
    """Yield each packet and its end. Time advances even where timestamps stall or restart."""
    unit, shift = float(stream.time_base or 0), -get_start_time(container)
    packets = container.demux(stream)
    if container.format.name in _DISCONTINUOUS_FORMATS:
        packets = _remove_splices(packets, unit)
    previous_start, end = -math.inf, 0.0
    for packet in packets:
        start = end if packet.dts is None else packet.dts * unit + shift
        if start <= previous_start:
            start, shift = end, shift + end - start
        previous_start, end = start, start + (packet.duration or 0) * unit
        yield packet, end


def _remove_splices(packets: Iterator[Packet[Any]], unit: float) -> Iterator[Packet[Any]]:
    """Shift the timestamps, of `unit` seconds, after each backward or long forward jump."""
    offset, previous, duration = 0, None, 0
    for packet in packets:
        if packet.dts is not None:
            step = 0 if previous is None else packet.dts + offset - previous
            if not _MIN_TIMESTAMP_JUMP_SECONDS <= step * unit <= MAX_TIMESTAMP_JUMP_SECONDS:
                offset += duration - step
            packet.dts = previous = packet.dts + offset
            duration = packet.duration or 0
        if packet.pts is not None:
            packet.pts += offset
        yield packet
