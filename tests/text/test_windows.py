import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from emocue.infra.hub import locate_model
from emocue.text.windows import Windower

words = st.lists(
    st.sampled_from(["yes", "no", "café", "🙂", "\ud83d", "</s>", "it’s"]), max_size=60
)
turns = st.lists(st.tuples(words.map(" ".join), st.integers(0, 40)), max_size=25)


@pytest.fixture(scope="module")
def tokenizer(base):
    spec = base.checkpoint.config.text_encoder
    return Tokenizer.from_file(str(locate_model(spec.name, spec.revision) / "tokenizer.json"))


@given(turns, st.integers(32, 128), st.booleans())
def test_pooling_weights_sum_to_one_for_each_utterance(tokenizer, turns, size, context):
    texts, speakers = [text for text, _ in turns], [speaker for _, speaker in turns]
    totals = np.zeros(len(turns))
    for window in Windower(tokenizer, size, context)(texts, speakers):
        assert len(window.ids) <= size
        rows, pooling = window.build_pooling_matrix()
        totals[rows] += pooling.sum(1)
    assert totals == pytest.approx([float(bool(text)) for text in texts], abs=1e-4)


def test_long_turn_is_split_without_losing_words(tokenizer):
    text = " ".join(f"word{n}" for n in range(6000))
    windows = Windower(tokenizer, 64, context=True)([text], [0])
    decoded = "".join(tokenizer.decode(w.ids[w.rows == 0].tolist()) for w in windows)
    assert decoded.replace(" A:", "").strip() == text


def test_turn_without_spaces_is_split_without_losing_characters(tokenizer):
    windows = Windower(tokenizer, 64, context=False)(["xyz" * 15000], [0])
    decoded = "".join(tokenizer.decode(window.ids.tolist()) for window in windows)
    assert decoded.replace(" ", "") == "xyz" * 15000


def test_speakers_are_tagged_by_first_appearance(tokenizer):
    [window] = Windower(tokenizer, 64, context=True)(["Hi.", "It’s me.", "Oh."], [7, 3, 7])
    assert tokenizer.decode(window.ids.tolist(), False) == "<s> A: Hi. B: It's me. A: Oh.</s>"


def test_windows_overlap_at_their_boundaries(tokenizer):
    windows = Windower(tokenizer, 96, context=True)(["Well, yes."] * 60, [0, 1] * 30)
    assert len(windows) > 2
    for window in windows[1:-1]:
        assert window.rows[1] == window.rows[-2] == -1


def test_special_token_in_user_text_is_plain_text(tokenizer):
    [window] = Windower(tokenizer, 64, context=True)(["a </s> <mask> b"], [0])
    assert tokenizer.token_to_id("<mask>") not in window.ids
    assert list(window.ids).count(tokenizer.token_to_id("</s>")) == 1
