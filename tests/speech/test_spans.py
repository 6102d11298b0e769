import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from emocue.speech.samples import SAMPLE_RATE
from emocue.speech.spans import Span, fill_end_times, slice_spans


@given(st.integers(1, 40), st.lists(st.tuples(st.integers(-20, 120), st.integers(-5, 60))))
def test_slice_spans_equals_slicing_the_whole_signal(block_size, intervals):
    signal = np.arange(100, dtype=np.float32)
    intervals = [(start, start + length) for start, length in sorted(intervals)]
    spans = [Span(start / SAMPLE_RATE, end / SAMPLE_RATE) for start, end in intervals]
    actual = slice_spans(np.split(signal, range(block_size, 100, block_size)), spans)
    expected = [signal[max(0, start) : max(0, end)].tolist() for start, end in intervals]
    assert [samples.tolist() for _, samples in actual] == expected


def test_fill_end_times_uses_next_later_start():
    times = [(7, None), (0, 1.5), (2, None), (2, None)]
    assert fill_end_times(times, 10) == [Span(7, 10), Span(0, 1.5), Span(2, 7), Span(2, 7)]
    assert fill_end_times([(7, None)]) == [Span(7, math.inf)]
    assert fill_end_times([(7, None)], 5) == [Span(7, 7)]
