"""Pack the corpora into Opus shards with an index: pack.py SOURCES_DIRECTORY PACK_DIRECTORY."""

import json
import sys
from functools import lru_cache
from itertools import batched
from pathlib import Path

import av
import numpy as np
import soundfile
from corpora import CORPORA, Clip
from scipy.signal import resample_poly

SAMPLE_RATE = 16_000
BIT_RATE = 19_000
CLIPS_PER_SHARD = 400
MAX_CLIP_SECONDS = 6
SILENCE_DB = 35
MARGIN_FRAMES = 10


@lru_cache(maxsize=2)
def read_samples(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return resample_poly(samples.mean(axis=1), SAMPLE_RATE, rate)


def read_clip(clip: Clip) -> np.ndarray:
    samples = np.concatenate([read_samples(path) for path in clip.paths])
    if clip.seconds:
        start, end = (round(seconds * SAMPLE_RATE) for seconds in clip.seconds)
        return samples[start:end]
    return samples


def trim_clip(samples: np.ndarray) -> np.ndarray:
    """Remove leading and trailing silence, limit the duration and normalise the peak."""
    frames = samples[: len(samples) // 160 * 160].reshape(-1, 160)
    if not frames.any():
        return samples[:0]
    power = frames.var(axis=1)
    active = np.flatnonzero(power >= power.max() * 10 ** (-SILENCE_DB / 10))
    samples = frames[max(0, active[0] - MARGIN_FRAMES) : active[-1] + MARGIN_FRAMES].ravel()
    return samples[: MAX_CLIP_SECONDS * SAMPLE_RATE] * (0.7 / np.abs(samples).max())


def write_opus(path: Path, samples: np.ndarray) -> None:
    options = {"compression_level": "2", "b": str(BIT_RATE)}
    with av.open(path, "w", format="ogg") as container:
        stream = container.add_stream("libopus", SAMPLE_RATE, options, layout="mono")
        for block in np.array_split(samples.astype(np.float32), len(samples) // SAMPLE_RATE + 1):
            frame = av.AudioFrame.from_ndarray(block[None], format="flt", layout="mono")
            frame.sample_rate = SAMPLE_RATE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def read_shard(path: Path) -> list[tuple[dict, np.ndarray]]:
    """Return the index row and the samples of each clip in the shard whose index is at `path`."""
    rows = json.loads(path.read_text())
    samples, _ = soundfile.read(path.with_suffix(".opus"), dtype="float32")
    return list(zip(rows, np.split(samples, np.cumsum([r["length"] for r in rows])), strict=False))


def pack_corpus(corpus: str, sources: Path, output_directory: Path) -> None:
    for index, clips in enumerate(batched(CORPORA[corpus](sources), CLIPS_PER_SHARD, strict=False)):
        trimmed = [(clip, trim_clip(read_clip(clip))) for clip in clips]
        trimmed = [(clip, samples) for clip, samples in trimmed if len(samples) >= SAMPLE_RATE / 4]
        rows = [
            {
                "corpus": corpus,
                "name": clip.paths[0].stem,
                "speaker": f"{corpus}/{clip.speaker}",
                "session": f"{corpus}/{clip.speaker}/{clip.session}",
                "label": clip.label,
                "votes": clip.votes,
                "is_held_out": clip.is_held_out,
                "length": len(samples),
            }
            for clip, samples in trimmed
        ]
        path = output_directory / f"{corpus}-{index:02}.opus"
        write_opus(path, np.concatenate([samples for _, samples in trimmed]))
        path.with_suffix(".json").write_text(json.dumps(rows))


if __name__ == "__main__":
    sources, output_directory = map(Path, sys.argv[1:3])
    output_directory.mkdir(parents=True, exist_ok=True)
    for corpus in sys.argv[3:] or CORPORA:
        pack_corpus(corpus, sources, output_directory)
