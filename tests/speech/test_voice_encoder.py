import numpy as np
import pytest
from safetensors.numpy import load_file

from emocue.infra.hub import locate_model
from emocue.speech.encoder_cache import BASE_MODEL, BASE_MODEL_FILES
from emocue.speech.samples import SAMPLE_RATE
from emocue.speech.voice_classifier import EMOTIONS, compute_voice_log_odds
from emocue.speech.voice_encoder import EMBEDDING_WIDTH, VoiceEncoder
from emocue.speech.voice_weights import ENCODER_WEIGHTS
from tests.speech.clips import EMOTION_CODES, read_emodb, read_every_emotion


@pytest.fixture(scope="module")
def encoder():
    return VoiceEncoder()


def classify_clips(encoder, clips):
    """Return the probabilities of neutral and `EMOTIONS` for one speaker's clips."""
    embeddings = np.stack([encoder.embed(clip) for clip in clips])
    odds = np.exp(np.pad(compute_voice_log_odds(embeddings, [0] * len(clips)), ((0, 0), (1, 0))))
    return odds / odds.sum(axis=1, keepdims=True)


def test_graph_matches_transformers_whisper(encoder):
    import torch
    from torch.nn import functional
    from transformers import WhisperModel

    from emocue.speech.mel import compute_log_mel

    whisper = WhisperModel.from_pretrained(locate_model(BASE_MODEL, files=BASE_MODEL_FILES)).encoder
    bundled = load_file(ENCODER_WEIGHTS)
    samples = np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE).astype(np.float32)
    with torch.no_grad():
        hidden = functional.gelu(whisper.conv1(torch.tensor(compute_log_mel(samples))[None]))
        hidden = functional.gelu(whisper.conv2(hidden)).mT + whisper.embed_positions.weight[:50]
        layers = [hidden := layer(hidden, None) for layer in whisper.layers[:4]]
    means = functional.layer_norm(torch.cat(layers[1:]), [512]).mean(1).flatten().numpy()
    expected = bundled["output.weight"] @ means + bundled["output.bias"]
    np.testing.assert_allclose(encoder.embed(samples), expected, atol=2e-3)


def test_classifier_labels_acted_clips(encoder, shared):
    """A regression test, not a measurement: the classifier was trained on this speaker."""
    predicted = classify_clips(encoder, read_every_emotion(shared, "13")).argmax(axis=1)
    expected = np.repeat(list(EMOTION_CODES.values()), 2)
    assert (np.array(["neutral", *EMOTIONS])[predicted] == expected).mean() >= 0.8


def test_gain_of_16_bit_audio_does_not_change_probabilities(encoder, shared):
    clips = read_every_emotion(shared, "15")[::2]
    quiet = [np.round(clip * np.float32(10 ** (-15 / 20) * 32768)) / 32768 for clip in clips]
    difference = classify_clips(encoder, quiet) - classify_clips(encoder, clips)
    assert np.abs(difference).max() < 0.02


def test_surrounding_silence_does_not_change_label(encoder, shared):
    clips = [*read_emodb(shared, "16", "N"), *read_emodb(shared, "16", "W")]
    padded = [np.pad(clip, 4 * SAMPLE_RATE) for clip in clips]
    assert classify_clips(encoder, padded).argmax(axis=1).tolist() == [0, 0, 1, 1]


def test_embed_splits_long_clip(encoder):
    samples = np.random.default_rng(0).normal(0, 0.1, 31 * SAMPLE_RATE).astype(np.float32)
    assert encoder.embed(samples).shape == (EMBEDDING_WIDTH,)


@pytest.mark.parametrize("size", [0, 10, SAMPLE_RATE])
def test_embed_returns_none_for_silence(encoder, size):
    assert encoder.embed(np.zeros(size, np.float32)) is None
