"""Run the benchmarks of docs/speed.md, or those named. The machine must be otherwise idle.

    python -m benchmarks DATA [NAME...]

DATA holds meld/ (its three CSV files, audio/, video/ and features/), calls/ (pyannote's sample,
dev00 and dev01) and iemocap_dialogue_lengths.json.
"""

import subprocess
import sys
from pathlib import Path

if len(sys.argv) < 2:
    sys.exit(__doc__)
data = Path(sys.argv[1])
test = data / "meld/test_sent_emo.csv"
lengths = data / "iemocap_dialogue_lengths.json"
RUNS = [
    ("predicting", test, "--limit", 0),
    ("serving", test),
    ("folders",),
    ("epoch", "--meld", data / "meld/train_sent_emo.csv", "--iemocap", lengths),
    ("reading",),
    ("writing",),
    ("extraction", data, "speed"),
    ("transcription", "speed", data),
    ("transcription", "live", data),
    ("transcription", "memory", data, "--whisper", "tiny"),
    ("voice", data),
    ("fusion", data),
    ("growth",),
]
failed = False
for name, *arguments in RUNS:
    if name in (sys.argv[2:] or [name]):
        print(f"\n== {name}", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]
        failed |= bool(subprocess.run(command).returncode)
sys.exit(failed)
