"""Store Whisper's layer means: extract_layers.py PACK_DIRECTORY OUTPUT_DIRECTORY.

Training clips are taken in groups of one speaker through one simulated channel. Held-out clips are
not augmented.
"""

import pickle
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
from augmentation import augment_channel
from pack import read_shard

from emocue.infra.int8_graph import calibrate_graph, quantize_graph
from emocue.infra.onnx import create_session
from emocue.speech.encoder_cache import load_whisper_weights
from emocue.speech.mel import compute_log_mel, remove_silence
from emocue.speech.voice_graph import build_voice_graph

type Clips = list[tuple[dict, np.ndarray]]

SHARDS = [
    *(f"ased-{index:02}" for index in range(4)),
    *(f"crema-{index:02}" for index in range(13)),
    *(f"harper_valley-{index:02}" for index in range(3)),
    *("emodb-00", "emodb-01", "meld-00", "speechocean-00"),
]
"""The part of the pack that the bundled weights were trained and scored on."""
LAYER_COUNT, WINDOW_SAMPLES = 6, 64_000
SPEEDS = (0.9, 0.95, 1, 1.05, 1.1)
AUGMENTED_SHARE = 0.85
CALM_SESSION_SHARES = {"harper_valley": 0.7, "speechocean": 0.3}
rng = np.random.default_rng(0)


def sample_groups(clips: Clips) -> list[Clips]:
    """Return groups of 4 calm and 14 emotional clips of a session, or one of 7 calm clips."""
    corpus, clips = clips[0][0]["corpus"], [clips[row] for row in rng.permutation(len(clips))]
    calm = [clip for clip in clips if clip[0]["label"] == "neutral"]
    if corpus in CALM_SESSION_SHARES:
        return [calm[:7]] if rng.random() < CALM_SESSION_SHARES[corpus] and len(calm) > 2 else []
    repeats, limit = (2, 6) if corpus == "emodb" else (1, 4)
    emotional = [clip for clip in clips if clip[0]["label"] != "neutral"] * repeats
    groups = [
        ((calm * 3)[4 * index : 4 * index + 4], emotional[14 * index : 14 * index + 14])
        for index in range(min(limit, len(emotional) // 10))
    ]
    return [first + second for first, second in groups if len(first) >= 2]


def augment_shard(clips: Clips) -> Iterator[tuple[dict, str | None, np.ndarray]]:
    """Yield each clip's row, its group and its samples."""
    sessions = defaultdict(list)
    for row, samples in clips:
        if row["is_held_out"]:
            yield row, None, samples
        else:
            sessions[row["session"]].append((row, samples))
    for session in sessions.values():
        for group in sample_groups(session):
            speed, name = rng.choice(SPEEDS), rng.bytes(8).hex()
            batch = np.stack([np.resize(x, round(WINDOW_SAMPLES * speed)) for _, x in group])
            batch = torch.fft.irfft(torch.fft.rfft(torch.tensor(batch)), WINDOW_SAMPLES)
            if rng.random() < AUGMENTED_SHARE:
                batch = augment_channel(batch, len(group))
            for (row, samples), augmented in zip(group, batch.numpy(), strict=True):
                yield row, name, augmented[: int(len(samples) / speed)]


def build_feed(samples: np.ndarray) -> dict[str, np.ndarray]:
    return {"log_mel": compute_log_mel(remove_silence(samples)[:WINDOW_SAMPLES])[None]}


def main(pack_directory: Path, output_directory: Path) -> None:
    model = build_voice_graph(load_whisper_weights(), LAYER_COUNT)
    examples = [
        build_feed(samples)
        for corpus in ("crema", "emodb", "harper_valley")
        for _, samples in read_shard(pack_directory / f"{corpus}-00.json")[::90]
    ]
    with tempfile.TemporaryDirectory() as directory:  # int8 noise is small in a mean over frames.
        path = Path(directory, "layers.onnx")
        ir.save(quantize_graph(model, calibrate_graph(model, examples)), path)
        session = create_session(path)
    output_directory.mkdir(parents=True, exist_ok=True)
    for name in SHARDS:
        rows = [
            (row, group, np.float16(session.run(None, build_feed(x))[0].reshape(-1, 512)))
            for row, group, x in augment_shard(read_shard(pack_directory / f"{name}.json"))
        ]
        (output_directory / f"{name}.pkl").write_bytes(pickle.dumps(rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
