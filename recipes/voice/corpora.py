"""The clips of each corpus, with their speakers, labels and splits."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

CLASSES = ("neutral", "anger", "disgust", "fear", "joy", "sadness")
HARPER_VALLEY = "gridspace-stanford-harper-valley/data"
HELD_OUT_EMODB = ("12", "13", "14", "15", "16")
"""Held out from the speaker encoder only, to set its thresholds on intense emotion."""
MAX_CALLS_PER_SPEAKER = 10
SPEECHOCEAN_CLIPS_PER_SPEAKER = 12


@dataclass(frozen=True, slots=True)
class Clip:
    """One utterance.

    Attributes:
        paths: The audio files, which are concatenated.
        speaker: The speaker's identifier within the corpus.
        label: One of `CLASSES`.
        is_held_out: Whether the speaker is excluded from training.
        session: Distinguishes a speaker's recording conditions.
        votes: Listeners' voice-only votes, in the order of `CLASSES`.
        seconds: The start and end within the file, or None for all of it.
    """

    paths: tuple[Path, ...]
    speaker: str
    label: str = "neutral"
    is_held_out: bool = False
    session: str = ""
    votes: tuple[int, ...] = ()
    seconds: tuple[float, float] | None = None


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def list_crema(root: Path) -> Iterator[Clip]:
    labels = dict(zip(("NEU", "ANG", "DIS", "FEA", "HAP", "SAD"), CLASSES, strict=True))
    votes = {
        row["fileName"].rstrip("X"): tuple(int(row[code]) for code in "NADFHS")
        for row in read_rows(root / "CREMA-D/tabulatedVotes.csv")
        if int(row[""]) // 100_000 == 1  # Rows from 100001 are the voice-only ratings.
    }
    for path in sorted(root.glob("CREMA-D/Crema/*.wav")):
        speaker, _, code, _ = path.stem.split("_")
        clip_votes = votes.get(path.stem.rstrip("X"), ())
        yield Clip((path,), speaker, labels[code], int(speaker) % 5 == 0, votes=clip_votes)


def list_emodb(root: Path) -> Iterator[Clip]:
    """Boredom (`L`) counts as neutral: low arousal alone is not a negative emotion."""
    labels = dict(zip("NWEAFT", CLASSES, strict=True), L="neutral")
    for path in sorted(root.glob("emodb/*.opus")):
        yield Clip((path,), path.stem[:2], labels[path.stem[5]])


def list_calls(root: Path) -> Iterator[tuple[str, dict[str, int], list[dict]]]:
    """Yield each Harper Valley call's id, its speaker ids by role, and its spoken segments."""
    for path in sorted((root / HARPER_VALLEY).glob("metadata/[!f]*.json")):
        metadata = json.loads(path.read_bytes())
        segments = json.loads((root / HARPER_VALLEY / "transcript" / path.name).read_bytes())
        yield (
            path.stem,
            {role: metadata[role]["speaker_id"] for role in ("agent", "caller")},
            [s for s in segments if re.sub(r"\[.*?\]|<.*?>", "", s["human_transcript"]).strip()],
        )


def is_held_out_caller(speaker_id: int) -> bool:
    return speaker_id % 4 == 0


def list_harper_valley(root: Path) -> Iterator[Clip]:
    call_counts: Counter[int] = Counter()
    for call, speakers, segments in list_calls(root):
        for role, speaker in speakers.items():
            call_counts[speaker] += 1
            if call_counts[speaker] > MAX_CALLS_PER_SPEAKER:
                continue
            for segment in segments:
                if segment["speaker_role"] == role and segment["duration_ms"] >= 300:
                    start = segment["start_ms"] / 1000  # The position in the side's own file.
                    yield Clip(
                        (root / HARPER_VALLEY / "audio" / role / f"{call}.wav",),
                        str(speaker),
                        is_held_out=is_held_out_caller(speaker),
                        session=call,
                        seconds=(start, start + segment["duration_ms"] / 1000),
                    )


def list_speechocean(root: Path) -> Iterator[Clip]:
    for index, directory in enumerate(sorted(root.glob("speechocean762/WAVE/*"))):
        for path in sorted(directory.glob("*.WAV"))[:SPEECHOCEAN_CLIPS_PER_SPEAKER]:
            yield Clip((path,), directory.name, is_held_out=index % 12 == 0)


def list_audiomnist(root: Path) -> Iterator[Clip]:
    """Each clip is four spoken digits."""
    for directory in sorted(root.glob("AudioMNIST/[0-9][0-9]")):
        paths = sorted(directory.glob("*_[0-3].wav"), key=lambda path: path.stem[::-1])
        for group in batched(paths, 4, strict=False):
            yield Clip(group, directory.name)


def list_ased(root: Path) -> Iterator[Clip]:
    """Validation only: the corpus states no licence. One repetition of each sentence."""
    labels = {"n": "neutral", "a": "anger", "f": "fear", "h": "joy", "s": "sadness"}
    for path in sorted(root.glob("ASED_V1/*/??-??-01-??-??.wav")):
        yield Clip((path,), path.stem[-5:], labels[path.stem[0]], is_held_out=True)


def list_meld(root: Path) -> Iterator[Clip]:
    """Validation only: the clips of MELD's train split that are under `meld/audio/train`."""
    for row in read_rows(root / "meld/train_sent_emo.csv"):
        path = root / f"meld/audio/train/dia{row['Dialogue_ID']}_utt{row['Utterance_ID']}.opus"
        if path.exists() and row["Emotion"] in CLASSES:
            yield Clip((path,), row["Speaker"], row["Emotion"], True, row["Dialogue_ID"])


CORPORA = {
    "crema": list_crema,
    "emodb": list_emodb,
    "harper_valley": list_harper_valley,
    "speechocean": list_speechocean,
    "audiomnist": list_audiomnist,
    "ased": list_ased,
    "meld": list_meld,
}
