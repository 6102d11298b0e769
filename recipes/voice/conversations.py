"""Conversations of held-out speakers, in a `dev` half for choosing and a `test` half."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from corpora import CORPORA, HARPER_VALLEY, HELD_OUT_EMODB, Clip, is_held_out_caller, list_calls
from pack import SAMPLE_RATE, read_samples

from emocue.speech.spans import Span

SPLITS = ("dev", "test")


def select_split(speakers: Iterable[str], split: str) -> list[str]:
    """Return every second speaker of one corpus."""
    return sorted(set(speakers))[SPLITS.index(split) :: 2]


def list_speaker_clips(root: Path, corpus: str, split: str) -> list[list[Clip]]:
    """Return the clips of each held-out speaker. EmoDB's five are too few to split."""
    clips = defaultdict(list)
    for clip in CORPORA[corpus](root):
        if clip.is_held_out or (corpus == "emodb" and clip.speaker in HELD_OUT_EMODB):
            clips[clip.speaker].append(clip)
    return [clips[name] for name in (clips if corpus == "emodb" else select_split(clips, split))]


def sample_mixtures(
    speakers: Sequence[Sequence[Clip]], count: int, seed: int = 0
) -> Iterator[list[Clip]]:
    """Yield `count` shuffled mixtures of one to four speakers, with 3 to 16 clips each.

    About a third of a speaker's clips are calm, and the others have any emotion.
    """
    rng = np.random.default_rng(seed)
    for index in range(count):
        mixture, mean_size = [], rng.choice([4, 7, 12])
        for speaker in rng.choice(len(speakers), index % 4 + 1, replace=False):
            clips = speakers[speaker]
            weights = np.array([2.5 if clip.label == "neutral" else 1 for clip in clips])
            size = min(len(clips), max(3, round(mean_size * rng.uniform(0.67, 1.33))))
            chosen = rng.choice(len(clips), size, replace=False, p=weights / weights.sum())
            mixture += [clips[row] for row in chosen]
        yield [mixture[row] for row in rng.permutation(len(mixture))]


def read_calls(root: Path, split: str) -> Iterator[tuple[str, np.ndarray, dict[str, list[dict]]]]:
    """Yield the id, mono mix and segments by role of each call between two held-out speakers.

    The halves have different calls but the same 16 speakers. Each segment gains a `span`.
    """
    for call, speakers, segments in list_calls(root):
        roles = {role: [s for s in segments if s["speaker_role"] == role] for role in speakers}
        is_usable = all(map(is_held_out_caller, speakers.values())) and all(roles.values())
        if not is_usable or SPLITS[int(call, 16) % 2] != split:
            continue
        sides = []
        for role, own in roles.items():
            # `start_ms` is a position in the side's own file, and `offset_ms` one in the call.
            lead = (own[0]["offset_ms"] - own[0]["start_ms"]) * SAMPLE_RATE // 1000
            samples = read_samples(root / HARPER_VALLEY / "audio" / role / f"{call}.wav")
            sides.append(np.pad(samples, (max(lead, 0), 0))[max(-lead, 0) :])
            for segment in own:
                start = segment["offset_ms"] / 1000
                segment["span"] = Span(start, start + segment["duration_ms"] / 1000)
        size = max(map(len, sides))
        yield call, sum(np.pad(side, (0, size - len(side))) for side in sides) / 2, roles
