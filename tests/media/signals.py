"""Synthetic signals, and recordings written from samples."""

import subprocess

import av
import numpy as np

from emocue.media.audio import read_blocks
from emocue.speech.samples import SAMPLE_RATE


def read_audio(path, channel=None):
    return np.concatenate(list(read_blocks(path, channel=channel)))


def write_audio(path, samples, *, rate=SAMPLE_RATE, codec=None, delay=0.0, options=None):
    """Save [samples] or [samples, channels] in the format that the suffix names."""
    samples = np.asarray(samples, np.float32).reshape(len(samples), -1)
    layout = {1: "mono", 2: "stereo", 3: "3.0", 6: "5.1", 8: "7.1"}[samples.shape[1]]
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream(codec or file.default_audio_codec, rate=rate, layout=layout)
        for first in range(0, len(samples), rate):
            part = np.ascontiguousarray(samples[first : first + rate]).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(part, format="flt", layout=layout)
            frame.sample_rate, frame.pts = rate, first + round(delay * rate)
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


def run_ffmpeg(*arguments):
    """Run the ffmpeg program, and return its last argument, which is the output path."""
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)], check=True)
    return arguments[-1]


def make_tone(seconds, hertz=440.0, rate=SAMPLE_RATE):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def make_silence(seconds, rate=SAMPLE_RATE):
    return np.zeros(round(seconds * rate))


def make_music(seconds):
    """Return plucked chords over a drum."""
    rng = np.random.default_rng(0)
    beats = []
    for _ in range(round(seconds * 4)):
        root = 220 * 2 ** (rng.choice([0, 2, 4, 7, 9]) / 12)
        chord = sum(make_tone(0.25, root * r * n) / n for r in (1, 1.25, 1.5) for n in (1, 2, 3, 4))
        time = np.arange(len(chord)) / SAMPLE_RATE
        beats.append(chord * np.exp(-8 * time) + rng.normal(0, 0.2, len(time)) * np.exp(-60 * time))
    return 0.4 * np.concatenate(beats)


def cut_seconds(samples, start, end):
    return samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]


def split_speakers(samples, turns):
    """Return mono `samples` as one channel for each speaker of `turns`."""
    channels = np.zeros((len(samples), len(turns)), np.float32)
    for channel, spans in enumerate(turns.values()):
        for span in spans:
            part = slice(*span.to_indices(SAMPLE_RATE))
            channels[part, channel] = samples[part]
    return channels
