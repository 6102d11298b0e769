from itertools import pairwise

import numpy as np
import pytest

from emocue.core.errors import EmocueWarning
from emocue.speech.diarization import assign_spans_by_voice, assign_words_by_voice, name_speakers
from emocue.speech.mel import remove_silence
from emocue.speech.samples import SAMPLE_RATE
from emocue.speech.spans import Span, Word, slice_spans
from tests.speech.clips import read_emodb


def concatenate_clips(clips):
    """Return each clip's span in the concatenation, and a `read_spans` function for it."""
    times = np.cumsum([0, *map(len, clips)]) / SAMPLE_RATE
    return (
        [Span(start, end) for start, end in pairwise(times.tolist())],
        lambda spans: (samples for _, samples in slice_spans(clips, spans)),
    )


@pytest.mark.parametrize("speakers", [["13"], ["15"], ["14", "15"]])
def test_calm_speakers_are_counted_and_assigned(shared, speakers):
    clips = [(name, clip) for name in speakers for clip in read_emodb(shared, name, "N", 6)]
    labels = assign_spans_by_voice(*concatenate_clips([clip for _, clip in clips]))
    assert len(set(labels)) == len(speakers)
    expected = name_speakers(name for name, _ in clips)
    assert np.mean(np.array(name_speakers(labels)) == expected) >= 0.9


def test_speaker_change_without_pause_or_punctuation_is_found(shared):
    pairs = zip(read_emodb(shared, "15", "N", 4), read_emodb(shared, "13", "N", 4), strict=True)
    spans, read_spans = concatenate_clips([remove_silence(clip) for pair in pairs for clip in pair])
    words, expected = [], []
    for index, span in enumerate(spans):
        times = np.linspace(span.start, span.end, round(span.seconds / 0.3) + 1).tolist()
        words += [Word(start, end, "word") for start, end in pairwise(times)]
        expected += [index % 2] * (len(times) - 1)
    labels, empty_track = assign_words_by_voice([words, []], read_spans, 2)
    assert empty_track == []
    assert np.mean(np.array(name_speakers(labels)) == name_speakers(expected)) >= 0.7


def test_silent_recording_has_no_speakers():
    spans, read_spans = concatenate_clips([np.zeros(SAMPLE_RATE, np.float32)] * 2)
    assert assign_spans_by_voice(spans, read_spans) == [None, None]
    assert assign_words_by_voice([[Word(0, 1, "a"), Word(1, 1, "b")]], read_spans) == [[0, 0]]


def test_unreachable_count_warns(shared):
    with pytest.warns(EmocueWarning, match="`speakers` is 3, but only 2"):
        assign_spans_by_voice(*concatenate_clips(read_emodb(shared, "15", "N")), 3)
