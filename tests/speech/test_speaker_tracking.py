import numpy as np
import pytest

from emocue.speech.diarization import name_speakers
from emocue.speech.samples import SAMPLE_RATE
from emocue.speech.speaker_embedding import SpeakerEncoder
from emocue.speech.speaker_tracking import HISTORY_SIZE, SpeakerTracker
from tests.speech.test_clustering import generate_embeddings


@pytest.fixture(scope="module")
def encoder():
    return SpeakerEncoder()


def test_speakers_keep_their_indexes_in_bounded_memory(encoder):
    speakers, embeddings = generate_embeddings([100, 20, 20])
    expected = [int((speakers @ each.vector).argmax()) for each in embeddings]
    tracker = SpeakerTracker(encoder=encoder)
    labels = list(map(tracker.assign_embedding, embeddings))
    assert set(labels) == {0, 1, 2}
    assert name_speakers(labels[40:]) == name_speakers(expected[40:])
    assert labels[0] == labels[40 + expected[40:].index(expected[0])] == 0
    assert max(map(len, tracker._histories)) == HISTORY_SIZE


@pytest.mark.parametrize("max_speakers", [1, 2])
def test_max_speakers_limits_indexes(encoder, max_speakers):
    tracker = SpeakerTracker(max_speakers, encoder)
    labels = map(tracker.assign_embedding, generate_embeddings([8] * 4)[1])
    assert set(labels) == set(range(max_speakers))


def test_silence_keeps_previous_speaker(encoder):
    tracker, silence = SpeakerTracker(encoder=encoder), np.zeros(SAMPLE_RATE, np.float32)
    assert tracker.assign(silence) == 0
    assert list(map(tracker.assign_embedding, generate_embeddings([1, 1])[1])) == [0, 1]
    assert tracker.assign(silence) == 1
