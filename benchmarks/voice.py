"""The speed of the voice and speaker encoders, and of clustering.

    python -m benchmarks.voice DATA

DATA holds calls/sample.flac. The baseline is whisper-base's encoder in transformers, which pads
each clip to 30 s.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.measuring import measure_seconds
from emocue.media.audio import read_blocks
from emocue.speech.clustering import find_centroids
from emocue.speech.diarization import assign_words_by_voice
from emocue.speech.encoder_cache import BASE_MODEL
from emocue.speech.samples import SAMPLE_RATE
from emocue.speech.spans import Word, slice_spans
from emocue.speech.speaker_embedding import SpeakerEncoder
from emocue.speech.voice_encoder import VoiceEncoder

SPEECH_SECONDS, TURN_SECONDS, WORD_SECONDS = 180, 4, 0.3


def report_rate(title, function, speech_seconds=SPEECH_SECONDS):
    print(
        f"{title:42} {measure_seconds(function) * 3600 / speech_seconds:7.1f} s per hour of speech"
    )


def report_baseline(turns):
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    encoder = WhisperModel.from_pretrained(BASE_MODEL).encoder
    features = WhisperFeatureExtractor()(turns, sampling_rate=SAMPLE_RATE, return_tensors="pt")
    with torch.inference_mode():
        title, speech_seconds = "whisper-base in transformers", len(turns) * TURN_SECONDS
        report_rate(title, lambda: encoder(features.input_features), speech_seconds)


def main():
    call = np.concatenate(list(read_blocks(Path(sys.argv[1], "calls/sample.flac"))))
    samples = np.resize(call[7 * SAMPLE_RATE :], SPEECH_SECONDS * SAMPLE_RATE)
    turns = np.split(samples, SPEECH_SECONDS // TURN_SECONDS)
    starts = np.arange(0, SPEECH_SECONDS, WORD_SECONDS).tolist()
    words = [Word(start, start + WORD_SECONDS, "word") for start in starts]
    voice, speaker, embeddings = VoiceEncoder(), SpeakerEncoder(), []

    def read_spans(spans):
        return (clip for _, clip in slice_spans([samples], spans))

    report_rate("voice encoder", lambda: list(map(voice.embed, turns)))
    report_rate("speaker encoder, turns", lambda: embeddings.extend(map(speaker.embed, turns)))
    find_centroids(embeddings)  # Imports SciPy.
    report_rate("clustering", lambda: find_centroids(embeddings * (3600 // SPEECH_SECONDS)), 3600)
    report_rate("diarization, by word", lambda: assign_words_by_voice([words], read_spans))
    report_baseline(turns[:4])


if __name__ == "__main__":
    main()
