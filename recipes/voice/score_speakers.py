"""Score diarization on speakers that the speaker encoder was not trained on."""

import argparse
import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from conversations import SPLITS, list_speaker_clips, read_calls, sample_mixtures
from pack import SAMPLE_RATE, read_clip
from scipy.optimize import linear_sum_assignment

from emocue.media.audio import probe_audio
from emocue.media.channels import select_channels
from emocue.media.rttm import read_turns
from emocue.speech.clustering import find_centroids
from emocue.speech.diarization import assign_words_by_voice
from emocue.speech.phrases import split_phrases
from emocue.speech.resegmentation import compute_moments, compute_score_offsets
from emocue.speech.spans import Span, Word
from emocue.speech.speaker_embedding import SpeakerEncoder
from emocue.speech.speaker_tracking import SpeakerTracker
from emocue.speech.transcription import Transcriber, build_utterances
from emocue.speech.turns import Turns
from tests.media.scoring import score_diarization

type Recording = tuple[np.ndarray, list[Word], Turns]

CALL_COUNT, MIXTURE_COUNT = 20, 200
MAX_CLIPS_PER_SPEAKER = 24


def score_labels(expected: Sequence, predicted: Sequence) -> dict[str, float]:
    confusion = pd.crosstab(np.array(expected), np.array(predicted)).to_numpy()
    matches = confusion[linear_sum_assignment(confusion, maximize=True)].sum()
    return {
        "count_right": len(confusion) == len(confusion.T),
        "turns_right": matches / len(expected),
    }


def score_mixtures(root: Path, corpus: str, split: str, encoder: SpeakerEncoder) -> Iterator[dict]:
    """Score mixtures of emotional clips whose times are known, as with a timed transcript."""
    embed_clip = cache(lambda clip: encoder.embed(read_clip(clip).astype(np.float32)))
    get_moments = cache(lambda clip: compute_moments(read_clip(clip).astype(np.float32)))
    rng = np.random.default_rng(0)
    speakers = [
        [clips[row] for row in rng.permutation(len(clips))[:MAX_CLIPS_PER_SPEAKER]]
        for clips in list_speaker_clips(root, corpus, split)
    ]
    for clips in sample_mixtures(speakers, MIXTURE_COUNT):
        embeddings, expected = list(map(embed_clip, clips)), [clip.speaker for clip in clips]
        vectors = np.stack([embedding.vector for embedding in embeddings])
        for mode, count in (("estimated", None), ("given", len(set(expected)))):
            cosines = vectors @ find_centroids(embeddings, count).T
            offsets = compute_score_offsets(cosines, np.stack(list(map(get_moments, clips))))
            labels = (cosines + offsets).argmax(axis=1)
            yield {"data": corpus, "mode": mode, **score_labels(expected, labels)}
        tracker = SpeakerTracker(encoder=encoder)
        labels = list(map(tracker.assign_embedding, embeddings))
        yield {"data": corpus, "mode": "stream", **score_labels(expected, labels)}


def transcribe_words(samples: np.ndarray, cache_path: Path) -> list[Word]:
    """Return whisper-base's words, which are stored at `cache_path`."""
    if not cache_path.exists():
        with tempfile.TemporaryDirectory() as directory:
            soundfile.write(path := Path(directory, "call.wav"), samples, SAMPLE_RATE)
            segments = select_channels(path, probe_audio(path)).read_segments()
            transcripts = Transcriber("base", 1).transcribe_segments(segments)
            words = [astuple(word) for transcript in transcripts for word in transcript.words]
        cache_path.parent.mkdir(exist_ok=True)
        cache_path.write_text(json.dumps(words))
    return [Word(*fields) for fields in json.loads(cache_path.read_text())]


def read_harper_valley(root: Path, split: str) -> Iterator[Recording]:
    for _, (call, samples, roles) in zip(range(CALL_COUNT), read_calls(root, split), strict=False):
        turns = {role: [segment["span"] for segment in own] for role, own in roles.items()}
        yield samples, transcribe_words(samples, root / "words" / f"{call}.json"), turns


def read_annotated(root: Path, directory: Path) -> Iterator[Recording]:
    """Read each 16 kHz recording in `directory` that has turns in one of its RTTM files."""
    for path in sorted([*directory.glob("*.flac"), *directory.glob("*.wav")]):
        rttm = next(each for each in directory.glob("*.rttm") if path.stem.startswith(each.stem))
        samples, _ = soundfile.read(path, dtype="float32")
        words = transcribe_words(samples, root / "words" / f"{path.stem}.json")
        yield samples, words, read_turns(rttm, path)


def score_recording(name: str, recording: Recording, encoder: SpeakerEncoder) -> Iterator[dict]:
    """Score the utterances' times against the reference, with overlap and with no collar."""
    samples, words, turns = recording

    def read_span(span: Span) -> np.ndarray:
        return samples[slice(*span.to_indices(SAMPLE_RATE))].astype(np.float32)

    tracker, streamed = SpeakerTracker(encoder=encoder), []
    for phrase in split_phrases(words):
        streamed += [tracker.assign(read_span(Span(phrase[0].start, phrase[-1].end)))] * len(phrase)
    labels_by_mode = {
        mode: assign_words_by_voice([words], lambda s: map(read_span, s), count, encoder=encoder)[0]
        for mode, count in (("estimated", None), ("given", len(turns)))
    }
    for mode, labels in (labels_by_mode | {"stream": streamed}).items():
        scores = score_diarization(turns, build_utterances(words, list(map(str, labels))))
        yield {
            "data": name,
            "mode": mode,
            "count_right": len(set(labels)) == len(turns),
            "time_right": scores["right"] / (scores["right"] + scores["wrong"]),
            "der": scores["error"],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources_directory", type=Path)
    parser.add_argument("annotated", type=Path, nargs="*", help="directories of audio and RTTM")
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--speaker-model", type=Path)
    arguments = parser.parse_args()
    root, encoder, rows = (
        arguments.sources_directory,
        SpeakerEncoder(arguments.speaker_model, 1),
        [],
    )
    for corpus in ("crema", "emodb"):
        rows += score_mixtures(root, corpus, arguments.split, encoder)
    sets = {directory.name: read_annotated(root, directory) for directory in arguments.annotated}
    for name, recordings in {
        "harper_valley": read_harper_valley(root, arguments.split),
        **sets,
    }.items():
        rows += [row for each in recordings for row in score_recording(name, each, encoder)]
    print((100 * pd.DataFrame(rows).groupby(["data", "mode"], sort=False).mean()).round(1))


if __name__ == "__main__":
    main()
