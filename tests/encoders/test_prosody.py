import csv
import os
import subprocess
import sys

import numpy as np
import pytest

from emocue.core.conversation import Clip
from emocue.inference.prosody import PROSODY_COLUMNS
from emocue.media.audio import read_blocks
from tests.encoders.clips import RATE, extract_clips, voice, write_wav


def measure_clips(*clips):
    return [dict(zip(PROSODY_COLUMNS, row, strict=True)) for row in extract_clips(*clips).values]


def test_prosody_measures_synthetic_voice(tmp_path):
    (actual,) = measure_clips(write_wav(tmp_path / "a.wav", voice(3, pitch=200)))
    assert actual["duration"] == pytest.approx(3)
    assert actual["avg_pitch"] == pytest.approx(200, abs=1)
    assert actual["pitch_std"] < 2
    assert actual["articulation_rate"] == pytest.approx(4, abs=0.4)


def test_noise_has_intensity_and_no_pitch(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.02, RATE)
    (actual,) = measure_clips(write_wav(tmp_path / "a.wav", noise))
    assert actual["avg_intensity"] == pytest.approx(60, abs=0.5)  # 0.02 Pa
    assert np.isnan([actual["avg_pitch"], actual["pitch_std"], actual["pitch_range"]]).all()


def test_gain_changes_only_intensity(tmp_path, shared):
    speech = np.concatenate(list(read_blocks(shared / "data/emodb/03a01Fa.opus")))
    speech = np.pad(0.8 * speech, RATE // 2)
    loud, quiet = measure_clips(
        write_wav(tmp_path / "loud.wav", speech),
        write_wav(tmp_path / "quiet.wav", speech * 10 ** (-15 / 20)),
    )
    assert loud.pop("avg_intensity") - quiet.pop("avg_intensity") == pytest.approx(15, abs=0.01)
    assert quiet == pytest.approx(loud, rel=0.01)


def test_long_clip_is_pooled_over_chunks(tmp_path):
    (actual,) = measure_clips(write_wav(tmp_path / "a.wav", np.r_[voice(20, 120), voice(12, 200)]))
    assert actual["duration"] == pytest.approx(32)
    assert actual["avg_pitch"] == pytest.approx((20 * 120 + 12 * 200) / 32, abs=2)
    assert actual["pitch_std"] == pytest.approx(80 * (20 * 12) ** 0.5 / 32, abs=1)


def test_channels_are_measured_separately(tmp_path):
    path = write_wav(tmp_path / "a.wav", voice(1, 110), voice(1, 240))
    actual = measure_clips(Clip(path, channel=1), Clip(path, channel=0))
    assert [side["avg_pitch"] for side in actual] == pytest.approx([240, 110], abs=1)


def test_meld_clips_correlate_with_feature_table(shared):
    meld = shared / "data/meld"
    with (meld / "features/audio.csv").open() as file:
        table = {
            meld / f"audio/dev/dia{row['Dialogue_ID']}_utt{row['Utterance_ID']}.opus": row
            for row in csv.DictReader(file)
            if row["split"] == "dev"
        }
    paths = [path for path in table if path.exists()]
    actual = measure_clips(*paths)
    for name in ("duration", "avg_intensity", "intensity_variation", "avg_pitch", "mean_hnr"):
        pairs = [(f[name], float(table[p][name])) for f, p in zip(actual, paths, strict=True)]
        assert np.corrcoef(np.transpose(pairs))[0, 1] > 0.95, name


UNGUARDED = """
import sys, threading
from pathlib import Path
import numpy as np
from emocue.core.conversation import Clip
from emocue.encoders import runner
from tests.encoders.clips import extract_clips

print("started")
clips = [Clip(Path(sys.argv[1]), n / 4, n / 4 + 0.5) for n in range(8)]
alone = extract_clips(*clips).values

runner.POOL_STARTUP_SECONDS, runner.count_usable_cores = 0, lambda: 2
results = []
threads = [
    threading.Thread(target=lambda: results.append(extract_clips(*clips).values)) for _ in range(2)
]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
print([np.array_equal(rows, alone, equal_nan=True) for rows in results], "torch" in sys.modules)
"""


def test_worker_processes_match_in_threads_of_unguarded_script(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(UNGUARDED)
    path = write_wav(tmp_path / "a.wav", np.r_[voice(1.5, 120), voice(1.5, 200)])
    run = subprocess.run(
        [sys.executable, script, path],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert (run.stdout, run.stderr) == ("started\n[True, True] False\n", "")
