"""Decoding a recording's audio to blocks of 16 kHz samples.

A channel index counts through the channels of all audio tracks, in file order. The indices after
the last channel select the downmix of each track, and None selects the downmix of all tracks.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from emocue.core.errors import InputError, warn
from emocue.media.container import (
    check_length,
    get_start_time,
    get_stated_duration,
    measure_duration,
    open_container,
    read_packets,
)
from emocue.speech.samples import SAMPLE_RATE, Samples

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

BLOCK_SAMPLES = 10 * SAMPLE_RATE
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 1_000, 768_000
"""Outside these rates, one packet or the resampler's filter can take gigabytes."""
MAX_TRACK_COUNT = 32
"""Each track that is read has its own demuxer and decoder."""

_MIN_GAP_SECONDS = 0.05
"""A longer jump in the timestamps is lost audio, not rounding."""
_DOWNMIX_WEIGHTS = {"FC": 1.0, "FL": 0.707, "FR": 0.707, "LFE": 0.0}
"""The centre channel carries the dialogue. Channels not listed have weight 0.5."""
_INVERTED_CORRELATION = -0.5
"""A channel with a lower correlation to the loudest channel has inverted polarity."""
_COVARIANCE_DECAY_PER_SECOND = 0.9


@dataclass(frozen=True, slots=True)
class Track:
    """One audio stream of a file."""

    stream_index: int
    channels: range
    """The indices of its channels."""
    downmix_channel: int
    """The index that selects its downmix."""
    is_default: bool
    is_surround: bool


@dataclass(frozen=True, slots=True)
class AudioInfo:
    duration: float
    """Seconds, from the header or else from the end of the last packet."""
    tracks: tuple[Track, ...]

    @property
    def channels(self) -> int:
        """The number of channels in all tracks."""
        return self.tracks[-1].channels.stop


def probe_audio(path: str | Path) -> AudioInfo:
    """Return the duration and the tracks of the recording at `path`, without decoding it."""
    path = Path(path)
    with open_container(path) as container:
        tracks = _list_tracks(container, path)
        duration = get_stated_duration(container)
        streams = {stream.index: stream for stream in container.streams.audio}
        default = streams[next(track.stream_index for track in tracks if track.is_default)]
        if dubs := [str(s.language) for s in streams.values() if _is_dub(s, default)]:
            warn(
                f"{path}: only the sound in language '{default.language}' is read. The tracks in "
                f"{', '.join(dubs)} are taken for dubs; export one by itself to read it."
            )
    return AudioInfo(
        duration or max(measure_duration(path, t.stream_index) for t in tracks), tracks
    )


def read_blocks(path: str | Path, *, channel: int | None = None) -> Iterator[Samples]:
    """Yield mono blocks of `BLOCK_SAMPLES` samples; the last is shorter.

    Sample n is at n / `SAMPLE_RATE` seconds in a player: a late start and lost packets are filled
    with silence.

    Args:
        path: The recording.
        channel: A channel index, or None for the downmix.
    """
    for block in read_channel_blocks(path, [channel]):
        yield block[:, 0]


def read_channel_blocks(path: str | Path, channels: Sequence[int | None]) -> Iterator[Samples]:
    """Yield blocks as `read_blocks` does, as [samples, len(channels)].

    Args:
        path: The recording.
        channels: The channel index of each column, or None for the downmix.
    """
    path = Path(path)
    with open_container(path) as container:
        tracks = _list_tracks(container, path)
    last = tracks[-1].channels.stop - 1 if len(tracks) == 1 else tracks[-1].downmix_channel
    for channel in channels:
        if channel is not None and not 0 <= channel <= last:
            raise InputError(f"{path}: it has no channel {channel}. Choose one from 0 to {last}.")
    readers, matrices = [], []
    for track in tracks:
        indices = [*track.channels, track.downmix_channel]
        matrix = np.array([[index == channel for channel in channels] for index in indices], "f")
        matrix[-1, [channel is None for channel in channels]] = 1 / len(tracks)
        if matrix.any():
            readers.append(_regroup_blocks(_read_track(path, track, len(tracks) == 1)))
            matrices.append(matrix)
    for blocks in zip_longest(*readers):
        parts = [b @ matrix for b, matrix in zip(blocks, matrices, strict=True) if b is not None]
        total = max(parts, key=len)
        for part in parts:
            if part is not total:
                total[: len(part)] += part
        yield total


def _list_tracks(container: InputContainer, path: Path) -> tuple[Track, ...]:
    from av.stream import Disposition

    streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
    if not streams:
        raise InputError(
            f"{path}: it has no sound track that can be decoded. Use a file with sound."
        )
    # A transport stream may announce tracks for which it has no packets.
    streams = [stream for stream in streams if stream.codec_context.channels] or streams[:1]
    if len(streams) > MAX_TRACK_COUNT:
        raise InputError(
            f"{path}: it has {len(streams)} sound tracks, and the limit is {MAX_TRACK_COUNT}. "
            "Export the tracks that hold the conversation."
        )
    default = next((s for s in streams if s.disposition & Disposition.default), streams[0])
    streams = [stream for stream in streams if not _is_dub(stream, default)]
    counts = [max(1, stream.codec_context.channels) for stream in streams]
    return tuple(
        Track(
            stream.index,
            range(sum(counts[:index]), sum(counts[: index + 1])),
            downmix_channel=sum(counts) + index,
            is_default=stream is default,
            is_surround=any(c.name == "LFE" for c in stream.codec_context.layout.channels)
            and counts[index] > 5,
        )
        for index, stream in enumerate(streams)
    )


def _is_dub(stream: AudioStream, default: AudioStream) -> bool:
    languages = {stream.language or "und", default.language or "und"}
    return len(languages) > 1 and "und" not in languages


def _read_track(path: Path, track: Track, is_required: bool) -> Iterator[Samples]:
    """Yield [samples, channels + 1] of any length. The last column is the downmix."""
    with open_container(path) as container:
        stream = next(s for s in container.streams.audio if s.index == track.stream_index)
        converter: _Converter | None = None
        start_time, clock = get_start_time(container), 0.0
        for frame in _decode_frames(container, stream, path):
            if not MIN_SAMPLE_RATE <= frame.sample_rate <= MAX_SAMPLE_RATE:
                raise InputError(
                    f"{path}: its sample rate is {frame.sample_rate} Hz, which no recording of "
                    "speech has. Export the file again, at 16 kHz or more."
                )
            gap = 0.0 if frame.time is None else frame.time - start_time - clock
            gap = gap if gap > _MIN_GAP_SECONDS else 0.0
            clock += gap + frame.samples / frame.sample_rate
            check_length(path, clock)
            if converter is None or gap or converter.format != _get_format(frame):
                if converter is not None:
                    yield from converter.convert_frame(None)
                converter = _Converter(frame, len(track.channels))
            for remaining in range(round(gap * SAMPLE_RATE), 0, -BLOCK_SAMPLES):
                yield np.zeros((min(remaining, BLOCK_SAMPLES), len(track.channels) + 1), "f")
            yield from converter.convert_frame(frame)
    if converter is not None:
        yield from converter.convert_frame(None)
    elif is_required:
        raise InputError(f"{path}: its sound track is empty or damaged. Export the file again.")
    else:
        warn(f"{path}: the sound track in stream {track.stream_index} is empty or damaged.")


def _decode_frames(
    container: InputContainer, stream: AudioStream, path: Path
) -> Iterator[AudioFrame]:
    """Yield every frame that decodes, so that one corrupt packet does not end a long call."""
    import av

    frame_count = error_count = 0
    try:
        for packet in read_packets(container, stream, path):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                error_count += 1
                continue
            frame_count += len(frames)
            yield from frames
    except av.FFmpegError:
        error_count += 1
    if frame_count and error_count:
        warn(f"{path}: part of the sound is damaged, and is taken as silence.")


def _get_format(frame: AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


class _Converter:
    """Resamples frames of one format, layout and rate. Concatenated files change all three."""

    def __init__(self, first: AudioFrame, channel_count: int) -> None:
        from av import AudioResampler

        self.format = _get_format(first)
        self._resampler = AudioResampler("flt", first.layout, SAMPLE_RATE, frame_size=SAMPLE_RATE)
        weights = np.array([_DOWNMIX_WEIGHTS.get(c.name, 0.5) for c in first.layout.channels], "f")
        self._weights = weights / weights.sum() if weights.any() else weights + 1 / len(weights)
        self._columns = np.minimum(range(channel_count), len(weights) - 1)
        self._covariance = np.zeros((len(weights), len(weights)))

    def convert_frame(self, frame: AudioFrame | None) -> Iterator[Samples]:
        """Yield [samples, channels + 1]. None flushes the resampler."""
        if frame is not None:
            frame.pts = None
        for converted in self._resampler.resample(frame):
            interleaved = np.asarray(converted.to_ndarray(), np.float32)
            samples = np.nan_to_num(interleaved.reshape(-1, len(self._weights)), posinf=0, neginf=0)
            yield np.column_stack([samples[:, self._columns], self._downmix_channels(samples)])

    def _downmix_channels(self, samples: Samples) -> Samples:
        """Invert the channels whose polarity is inverted, which would cancel the others."""
        if len(self._weights) == 1:
            return samples[:, 0]
        centered = samples - samples.mean(axis=0, dtype=np.float64)
        self._covariance = _COVARIANCE_DECAY_PER_SECOND * self._covariance + centered.T @ centered
        norms = np.sqrt(self._covariance.diagonal())
        loudest = norms.argmax()
        is_inverted = self._covariance[loudest] < _INVERTED_CORRELATION * norms * norms[loudest]
        weights = np.where(is_inverted == is_inverted[0], self._weights, -self._weights)
        return np.asarray(samples @ weights)


def _regroup_blocks(parts: Iterable[Samples]) -> Iterator[Samples]:
    pending: list[Samples] = []
    sample_count = 0
    for part in parts:
        pending.append(part)
        sample_count += len(part)
        while sample_count >= BLOCK_SAMPLES:
            joined = np.concatenate(pending)
            yield joined[:BLOCK_SAMPLES]
            pending, sample_count = [joined[BLOCK_SAMPLES:]], sample_count - BLOCK_SAMPLES
    if sample_count:
        yield np.concatenate(pending)
