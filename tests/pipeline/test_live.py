import math
from dataclasses import replace

import pytest

import emocue
from emocue.core.conversation import Conversation
from emocue.core.errors import InputError, SettingsError

CALL = [
    ("Ann", "I have been on hold for an hour, and this is ridiculous!"),
    ("Bo", "Let me look up the order."),
    ("Bo", "It will arrive today, and we have refunded the postage."),
    ("Ann", "Oh, that's wonderful, thank you so much!"),
]


def test_answer_equals_last_row_of_prediction_on_the_past(base):
    live = base.live()
    answers = [live.push(text, speaker=speaker) for speaker, text in CALL]
    for index, answer in enumerate(answers):
        assert answer.index == index
        assert answer.probabilities == base.predict(CALL[: index + 1])[-1].probabilities
        assert answer.shift == (answer.sentiment != answers[index - 1].sentiment if index else None)


def test_context_window_is_bounded(base):
    answers = []
    for opening in ("I hate you!", "I love you!"):
        live = base.live()
        live.push(opening, "Ann")
        live.push("The report is on the desk, next to the letter that came today. " * 8, "Bo")
        answer = live.push("Okay.", "Ann")
        answers.append(answer.probabilities)
    assert answers[0] == answers[1]


def test_evaluate_live_scores_the_live_answers(base):
    live = base.live()
    turns = [*CALL, ("Bo", "Oh."), ("Ann", "What?"), ("Bo", "Well."), ("Ann", "No!")]
    answers = [live.push(text, speaker) for speaker, text in turns]
    labelled = Conversation("c", tuple(replace(a.utterance, emotion=a.emotion) for a in answers))
    assert emocue.evaluate(base, [labelled], live=True).emotion.accuracy == 100


def test_speaker_shift_compares_with_the_speakers_previous_answer(base):
    live = base.live()
    answers = [live.push(text, speaker) for speaker, text in [*CALL, (None, "I hate this!")]]
    assert [turn.speaker_shift for turn in answers] == [None, None, answers[2].shift, True, None]


def test_turn_may_lack_speaker_text_and_times(base):
    turn = base.live().push(None, math.nan, start=math.nan, features={"visual": [1] * 17})
    assert (turn.speaker, turn.text, turn.start, turn.modalities) == (None, "", None, ("visual",))


@pytest.mark.parametrize("time", [math.inf, 10**400, "noon"], ids=["inf", "huge", "text"])
def test_invalid_time_is_refused(base, time):
    with pytest.raises(InputError, match="finite number of seconds"):
        base.live().push(end=time)


def test_features_of_unknown_modality_are_refused(base):
    with pytest.raises(SettingsError, match="no smell input"):
        base.live().push(features={"smell": [1.0]})
