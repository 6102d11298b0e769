from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from emocue.speech.vad import FRAME_SECONDS, merge_speech_frames
from emocue.speech.whisper import SHORT_CONTEXT

RUNS = st.lists(st.tuples(st.sampled_from([0, 0.3, 0.45, 1]), st.integers(1, 900)), max_size=8)


@given(RUNS, st.integers(1, 50))
def test_merge_speech_frames_covers_speech_with_disjoint_bounded_spans(runs, block_count):
    probabilities = np.array([value for value, frame_count in runs for _ in range(frame_count)])
    spans = list(merge_speech_frames([probabilities]))
    assert spans == list(merge_speech_frames(np.array_split(probabilities, block_count)))
    assert all(0 < span.seconds <= SHORT_CONTEXT.max_speech_seconds for span in spans)
    assert all(first.end <= second.start for first, second in pairwise(spans))
    speech_frame_count = sum(count for value, count in runs if value == 1 and count > 10)
    assert sum(span.seconds for span in spans) >= speech_frame_count * FRAME_SECONDS
