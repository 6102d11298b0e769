from tokenizers.pre_tokenizers import ByteLevel

from emocue.speech.alignment import align_words
from emocue.speech.spans import Span, Word


def test_align_words_maps_window_times_to_spans():
    tokens, times = ["ĠHel", "lo", ".", "ĠBye"], [0.1, 0.3, 0.5, 1.2, 1.5]
    words = align_words(tokens, times, [Span(10, 11), Span(20, 21)], "en")
    assert words == [Word(10.1, 10.75, "Hello."), Word(20.2, 20.75, "Bye")]


def test_align_words_reports_intervals_without_words():
    words = align_words(["ĠHi"], [0, 0.25], [Span(10, 14), Span(20, 21)], "en")
    assert words == [Word(10, 10.5, "Hi"), Word(10.5, 14, ""), Word(20, 21, "")]


def test_align_words_splits_unspaced_script_at_span_boundary():
    [(byte_tokens, _)] = ByteLevel(add_prefix_space=False).pre_tokenize_str("你好再见")
    times = [index / 6 for index in range(13)]
    words = align_words(list(byte_tokens), times, [Span(10, 11), Span(20, 21)], "zh")
    assert words == [Word(10, 11, "你好"), Word(20, 21, "再见")]
