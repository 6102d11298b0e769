"""The behaviour of the default model."""

import numpy as np
import pytest

import emocue
from emocue.core.conversation import Conversation, Features, Utterance
from emocue.core.errors import InputError, SettingsError
from emocue.inference.checkpoint import BUNDLED
from emocue.inference.prosody import PROSODY_COLUMNS

CALL = [
    ("Ann", "I have been on hold for an hour, and this is ridiculous!"),
    ("Bo", "Let me look up the order."),
    ("Bo", "It will arrive today, and we have refunded the postage."),
    ("Ann", "Oh, that's wonderful, thank you so much!"),
]


def stack_probabilities(turns):
    return np.array([list(turn.probabilities.values()) for turn in turns])


def build_conversation(turns, name="c", **features):
    return Conversation(name, tuple(Utterance(t, s) for s, t in turns), features=features)


def test_predict_labels_unambiguous_turns(base):
    result = base.predict(CALL)
    assert [result[i].emotion for i in (0, 1, 3)] == ["anger", "neutral", "joy"]
    assert [turn.shift for turn in result[:2]] == [None, True]
    assert [turn.speaker_shift for turn in result] == [None, None, result[2].shift, True]
    assert {turn.modalities for turn in result} == {("text",)}
    assert stack_probabilities(result).sum(1) == pytest.approx(1)


def test_predict_is_invariant_to_speaker_names(base):
    renamed = [({"Ann": "Ross", "Bo": "Monica"}[speaker], text) for speaker, text in CALL]
    assert np.array_equal(
        stack_probabilities(base.predict(CALL)), stack_probabilities(base.predict(renamed))
    )


def test_predict_is_invariant_to_other_conversations(base):
    others = [build_conversation([("Cy", "No. " * n)] * n, str(n)) for n in (1, 9)]
    among = base.predict([others[0], build_conversation(CALL), others[1]]).predictions[1].turns
    assert np.array_equal(stack_probabilities(base.predict(CALL)), stack_probabilities(among))


def test_context_changes_the_label(base):
    good = base.predict([("Ann", "We won! We won the lottery!"), ("Bo", "Oh my God.")])[1]
    bad = base.predict([("Ann", "My mother died last night."), ("Bo", "Oh my God.")])[1]
    assert good.valence > bad.valence + 0.2
    assert bad.probabilities["sadness"] > 2 * good.probabilities["sadness"]


def test_empty_turn_keeps_its_row_and_is_not_context(base):
    result = base.predict([CALL[0], ("Cy", "  "), *CALL[1:]])
    empty = result[1]
    assert (empty.emotion, empty.sentiment, empty.shift, empty.modalities) == (None, None, None, ())
    others = [result[0], *result[2:]]
    assert np.array_equal(stack_probabilities(others), stack_probabilities(base.predict(CALL)))


def test_long_conversation_and_long_turn_are_fully_labelled(base):
    turns = [("Ann", "Yes.")] * 530 + [("Bo", "It is on the table. " * 120), CALL[3]]
    result = base.predict(turns)
    assert [turn.index for turn in result] == list(range(532))
    assert all(turn.emotion for turn in result)
    assert result[-1].emotion == "joy"


def test_prosody_changes_probabilities_but_gain_does_not(base):
    quiet = np.tile(np.array([2, 60, 8, 150, 20, 90, 4, 9], dtype=np.float32), (4, 1))
    raised = quiet.copy()
    raised[2] = [2, 75, 12, 280, 80, 330, 4, 5]

    # Words that could be calm or cross. Against plain words, the voice can do little.
    turns = [("Ann", "I got the letter today."), ("Bo", "Well."), ("Bo", "You could have told me.")]
    turns.append(("Bo", "Okay."))

    def predict_with_prosody(values):
        audio = Features(values, np.ones(4, dtype=bool), PROSODY_COLUMNS)
        return stack_probabilities(base.predict(build_conversation(turns, audio=audio)))

    louder = raised + np.eye(8, dtype=np.float32)[1] * 15
    assert np.abs(predict_with_prosody(raised) - predict_with_prosody(quiet)).max() > 0.01
    assert np.abs(predict_with_prosody(raised) - predict_with_prosody(louder)).max() < 1e-4


def test_explain_ablates_each_modality_and_context(base):
    values = np.random.default_rng(0).uniform(0, 2, (4, 17)).astype(np.float32)
    call = build_conversation(CALL, visual=Features(values, np.array([True, True, False, True])))
    result = base.predict(call, explain=True)
    assert set(result[0].without) == {"text", "visual", "context"}
    assert set(result[2].without) == {"context"}
    assert result[0].without["visual"] == pytest.approx(base.predict(CALL)[0].probabilities)
    assert result[1].without["context"] == pytest.approx(
        base.predict(call.slice_rows(slice(1, 2)))[0].probabilities
    )
    assert np.array_equal(stack_probabilities(result), stack_probabilities(base.predict(call)))


def test_unusable_input_is_refused(base):
    with pytest.raises(InputError, match="`features="):
        base.predict(CALL, modalities="audio")
    with pytest.raises(SettingsError, match="text, audio, visual"):
        base.predict(CALL, modalities="smell")
    with pytest.raises(InputError, match="Item 2"):
        base.predict(["Hello.", 3])


def test_predict_many_is_lazy(base, tmp_path):
    results = base.predict_many([CALL, tmp_path / "missing.txt"])
    assert len(next(results)) == 4
    with pytest.raises(InputError, match="missing"):
        next(results)


def test_evaluate_notes_overlap_with_training_data(base, shared):
    meld = emocue.load_corpus(shared / "data/meld")
    assert "trained on 2 of these 3" in " ".join(
        emocue.evaluate(base, [*meld.train[:2], meld.dev[0]]).notes
    )


@pytest.mark.parametrize(("name", "megabytes"), [("base", 10), ("large", 25)])
def test_bundled_model_is_small_and_pins_its_encoder(name, megabytes):
    assert sum(path.stat().st_size for path in (BUNDLED / name).iterdir()) < megabytes * 10**6
    assert len(emocue.load(name).checkpoint.config.text_encoder.revision) == 40
