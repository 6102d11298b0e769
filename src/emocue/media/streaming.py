"""Transcribing live PCM audio of any sample rate."""

from collections.abc import Buffer, Iterator
from pathlib import Path
from time import monotonic

import numpy as np
from numpy.typing import ArrayLike

from emocue.core.errors import InputError, SettingsError, require_extra, warn
from emocue.media.audio import BLOCK_SAMPLES, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from emocue.media.recording import check_speaker_count
from emocue.speech.samples import SAMPLE_RATE, Samples
from emocue.speech.speaker_embedding import SpeakerEncoder
from emocue.speech.speaker_tracking import SpeakerTracker
from emocue.speech.streaming import StreamOptions, StreamUtterance, UtteranceStream
from emocue.speech.transcription import Transcriber

DEFAULT_LIVE_WHISPER = "base"
"""The largest size that leaves time for the emotion model on two cores."""
DEFER_LAG_SECONDS = 1.0
"""From this lag, speech is decoded in full windows, which is several times cheaper."""
WARNING_LAG_SECONDS = 5.0

_LAYOUTS = {1: "mono", 2: "stereo"}


class StreamTranscriber:
    """Turns chunks of PCM audio into finished utterances. Audio is neither stored nor dropped.

    The models are loaded here, so that the first utterance is not late. An instance serves one
    stream, from one thread at a time; instances share their Whisper.

    Args:
        sample_rate: Samples per second of each channel.
        channels: 1, or 2 for one speaker per channel.
        whisper: A Whisper size, directory or hub id. The default is `DEFAULT_LIVE_WHISPER`.
        speakers: The largest number of speakers to distinguish, or None to estimate it.
        speaker_model: An ONNX speaker model to use in place of the bundled one.
        options: The thresholds for ending an utterance.

    Attributes:
        lag_seconds: How far processing is behind audio that arrives in real time. A caller adds
            the time that it spends on the utterances.
    """

    def __init__(
        self,
        sample_rate: int = SAMPLE_RATE,
        channels: int = 1,
        *,
        whisper: str | None = None,
        speakers: int | None = None,
        speaker_model: str | Path | None = None,
        options: StreamOptions | None = None,
    ) -> None:
        require_extra("media", "av", "faster_whisper", "scipy")
        from av import AudioResampler

        check_speaker_count(speakers)
        if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE or sample_rate % 1:
            raise SettingsError(
                f"`sample_rate` is {sample_rate}. Give a whole number of Hz from "
                f"{MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}."
            )
        if channels not in _LAYOUTS:
            raise SettingsError(f"`channels` is {channels}. Live audio has 1 or 2 channels.")
        self.sample_rate, self.channels, self.lag_seconds = int(sample_rate), int(channels), 0.0
        self._resampler = AudioResampler("flt", _LAYOUTS[channels], SAMPLE_RATE)
        tracker = SpeakerTracker(speakers, SpeakerEncoder(speaker_model))
        transcriber = Transcriber(whisper or DEFAULT_LIVE_WHISPER)
        transcriber.load_model()
        self._stream = UtteranceStream(transcriber, self.channels, speakers, tracker, options)
        self._partial_frame = b""
        self._has_warned = self._is_finished = False

    def push_audio(self, chunk: Buffer | ArrayLike) -> list[StreamUtterance]:
        """Return the utterances that end within the audio so far and were not returned before.

        Args:
            chunk: Interleaved 16-bit little-endian bytes, cut anywhere; or an array of
                [samples] or [samples, channels], as int16, int32 or floats with full scale at 1.
        """
        if self._is_finished:
            raise InputError("The audio stream is finished. Start a new one for more audio.")
        samples, results = self._convert_chunk(chunk), []
        step = BLOCK_SAMPLES * self.sample_rate // SAMPLE_RATE
        for first in range(0, len(samples), step):
            part, start_time = samples[first : first + step], monotonic()
            self.lag_seconds = max(0.0, self.lag_seconds - len(part) / self.sample_rate)
            self._warn_about_lag()
            for block in self._resample(part):
                results += self._stream.push_block(block, self.lag_seconds > DEFER_LAG_SECONDS)
            self.lag_seconds += monotonic() - start_time
        return results

    def finish_audio(self) -> list[StreamUtterance]:
        """End the stream, and return its remaining utterances."""
        if self._is_finished:
            return []
        self._is_finished = True
        results = [
            r for block in self._resample(None) for r in self._stream.push_block(block, True)
        ]
        return results + self._stream.finish_stream()

    def _convert_chunk(self, chunk: Buffer | ArrayLike) -> Samples:
        if isinstance(chunk, bytes | bytearray | memoryview):
            data = self._partial_frame + bytes(chunk)
            end = len(data) - len(data) % (2 * self.channels)
            chunk = np.frombuffer(data[:end], "<i2").reshape(-1, self.channels)
            self._partial_frame = data[end:]
        array = np.asarray(chunk)
        is_pcm = array.dtype.kind == "i" and array.itemsize in (2, 4)
        has_shape = array.shape[1:] == (self.channels,) or array.ndim == self.channels == 1
        if not (has_shape and (is_pcm or array.dtype.kind == "f")):
            raise InputError(
                f"The audio chunk has type {array.dtype} and shape {array.shape}. Give 16-bit PCM "
                f"bytes, or an int16, int32 or float array of shape (samples, {self.channels})."
            )
        scale = 2.0 ** (1 - 8 * array.itemsize) if is_pcm else 1.0
        samples = np.nan_to_num(array.reshape(-1, self.channels) * scale, posinf=0, neginf=0)
        return np.ascontiguousarray(samples, np.float32)

    def _resample(self, samples: Samples | None) -> Iterator[Samples]:
        """Yield [samples, channels] at `SAMPLE_RATE`. None flushes the resampler."""
        from av import AudioFrame

        frame = None
        if samples is not None:
            frame = AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", _LAYOUTS[self.channels])
            frame.sample_rate = self.sample_rate
        for converted in self._resampler.resample(frame):
            yield converted.to_ndarray().reshape(-1, self.channels).astype(np.float32)

    def _warn_about_lag(self) -> None:
        """Warn once each time that the lag grows past the threshold."""
        if self.lag_seconds > WARNING_LAG_SECONDS and not self._has_warned:
            warn(
                f"Transcription is {self.lag_seconds:.0f} s behind the audio, because this machine "
                "cannot keep up. All audio received is transcribed, but results are late, and a "
                "source that cannot wait may drop audio. Use a smaller `whisper`, or more cores."
            )
            self._has_warned = True
        self._has_warned &= self.lag_seconds > 0
