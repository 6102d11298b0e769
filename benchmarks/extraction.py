"""The speed and memory of the media encoders, and the agreement of `prosody` with MELD's table.

    python -m benchmarks.extraction DATA [speed] [hour] [agreement]

DATA holds calls/sample.flac and meld/ (audio/, video/, features/audio.csv). The default is
`speed`, which needs an idle machine.
"""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import get_peak_megabytes, measure_seconds, run_in_subprocess
from emocue.core.conversation import Clip
from emocue.encoders.registry import resolve_encoder
from emocue.inference.prosody import PROSODY_COLUMNS
from emocue.media.audio import read_blocks
from emocue.speech.samples import SAMPLE_RATE
from tests.encoders.clips import extract_clips, write_wav

UTTERANCE_SECONDS = 4


def time_encoder(clips, modality, name):
    specs = {modality: resolve_encoder(modality, name)}
    return measure_seconds(lambda: extract_clips(*clips, specs=specs)), get_peak_megabytes()


def report_encoder(title, clips, modality, name):
    """Each encoder runs in a new process, so that its imports and its peak memory are its own."""
    elapsed, megabytes = run_in_subprocess(time_encoder, clips, modality, name)
    print(f"{name:8} {title:16} {elapsed:6.1f} s  {megabytes:5.0f} MB in the main process")


def report_call(data, minutes, names):
    """Encode the sample call, repeated to `minutes`, as utterances without pauses."""
    samples = np.concatenate(list(read_blocks(data / "calls/sample.flac")))
    with tempfile.TemporaryDirectory() as directory:
        path = write_wav(
            Path(directory, "call.wav"), np.resize(samples, minutes * 60 * SAMPLE_RATE)
        )
        starts = range(0, minutes * 60, UTTERANCE_SECONDS)
        clips = [Clip(path, start, start + UTTERANCE_SECONDS) for start in starts]
        for name in names:
            report_encoder(f"{minutes} min", clips, "audio", name)


def measure_speed(data):
    report_call(data, 6, ["voice", "prosody"])
    videos = [Clip(path) for path in sorted(data.glob("meld/video/*/*.mp4"))]
    report_encoder(f"{len(videos)} videos", videos, "visual", "face")


def measure_hour(data):
    report_call(data, 60, ["voice"])


def measure_agreement(data):
    with (data / "meld/features/audio.csv").open() as file:
        table = {
            data / "meld/audio/{split}/dia{Dialogue_ID}_utt{Utterance_ID}.opus".format(**row): row
            for row in csv.DictReader(file)
        }
    paths = [path for path in table if path.exists()]
    for name, actual in zip(PROSODY_COLUMNS, extract_clips(*paths).values.T, strict=True):
        expected = np.array([float(table[path][name] or "nan") for path in paths])
        is_finite = np.isfinite(actual + expected)
        correlation = np.corrcoef(actual[is_finite], expected[is_finite])[0, 1]
        print(f"{name:20} n={is_finite.sum()}  r={correlation:.3f}")


if __name__ == "__main__":
    for part in sys.argv[2:] or ["speed"]:
        globals()[f"measure_{part}"](Path(sys.argv[1]))
