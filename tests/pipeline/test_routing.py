import pickle
from dataclasses import replace

import pytest

import emocue
from emocue.core.conversation import Clip, Conversation, Utterance
from emocue.core.errors import EmocueWarning, InputError
from emocue.pipeline.backend import Backend
from emocue.pipeline.model import Model
from tests.pipeline.languages import (
    ENGLISH,
    FINNISH,
    GERMAN,
    build_conversation,
    build_routed_model,
)


@pytest.fixture(scope="module")
def routed(base):
    return build_routed_model(base)


@pytest.fixture(scope="module")
def named(base):
    return Model(base.checkpoint, base.runtime)


def list_routes(turns):
    return [(turn.language, turn.model) for turn in turns]


def test_each_conversation_goes_to_the_model_for_its_language(routed, named):
    turns = [GERMAN, ENGLISH, GERMAN]
    result = routed.predict([build_conversation(str(n), own) for n, own in enumerate(turns)])
    assert list_routes(result[::2]) == [("de", "bilingual"), ("en", "base"), ("de", "bilingual")]
    assert [turn.emotion == "fear" for turn in result[::2]] == [True, False, True]
    assert result[2].probabilities == named.predict(ENGLISH)[0].probabilities


def test_named_model_omits_language_and_model(named):
    assert set(list_routes(named.predict(ENGLISH))) == {(None, None)}


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([*ENGLISH, ("Ann", "Vielen Dank!")], ("en", "base")),
        ([*ENGLISH, ("Uwe", "Danke schön, tschüss.")], ("en", "base")),
        ([*GERMAN, ("Uwe", "Okay, thank you very much.")], ("de", "bilingual")),
        ([*ENGLISH, *ENGLISH, GERMAN[0]], ("de", "bilingual")),
        ([(None, text) for _, text in ENGLISH * 2 + GERMAN], ("de", "bilingual")),
    ],
    ids=["short reply", "short speaker", "English reply", "mixed", "mixed without names"],
)
def test_route_follows_the_whole_conversation(routed, turns, expected):
    assert set(list_routes(routed.predict(turns))) == {expected}


def test_conversations_of_one_short_line_are_classified_together(routed, named):
    lines = ["Das ist schlimm.", "Wo bleibt es?", "Ich warte noch.", "Nicht schon wieder!"]
    conversations = [build_conversation(line, [(None, line)]) for line in lines]
    assert set(list_routes(routed.predict(conversations))) == {("de", "bilingual")}
    with pytest.raises(InputError, match="German"):
        named.predict(conversations)


def test_spoken_language_decides_for_a_short_transcript(routed):
    conversation = build_conversation("call", [("Uwe", "Ja. Okay.")], language="de")
    assert list_routes(routed.predict(conversation)) == [("de", "bilingual")]


def test_unsupported_conversation_keeps_its_rows_and_the_rest_is_labelled(routed):
    conversations = [build_conversation("a", FINNISH), build_conversation("b", ENGLISH)]
    with pytest.warns(EmocueWarning, match=r"conversation a\).*Finnish, which no model reads"):
        result = routed.predict(conversations)
    assert [bool(turn.emotion) for turn in result] == [False, False, True, True]
    assert (result[0].text, result[0].language, result[0].model) == (FINNISH[0][1], "fi", None)
    assert len(result.failures) == 1


def test_unsupported_speaker_has_no_labels_in_a_mixed_conversation(named):
    with pytest.warns(EmocueWarning, match="German, and this model reads only English"):
        result = named.predict([*ENGLISH, GERMAN[0]], sentences=True)
    assert [bool(turn.emotion) for turn in result] == [True, True, False]


def test_fallback_that_cannot_be_loaded_fails_only_its_conversations(base, routed, tmp_path):
    _, fallback = routed.router.iterate_backends()
    broken = Backend(fallback.checkpoint, "onnx", export_directory=tmp_path)
    model = Model(base.checkpoint, base.runtime, fallbacks=[broken])
    with pytest.warns(EmocueWarning, match="German, whose model bilingual cannot be loaded"):
        result = model.predict([build_conversation("a", GERMAN), build_conversation("b", ENGLISH)])
    assert [turn.model for turn in result] == [None, None, "base", "base"]


def test_input_with_no_supported_language_is_refused(routed):
    with pytest.raises(InputError, match=r"is in Finnish.*English, German.*emocue train"):
        routed.predict(FINNISH)


def test_recording_in_unsupported_language_is_labelled_from_the_voice(routed, shared):
    clip = Clip(shared / "data/calls/sample.flac", 10, 13)
    turn = Utterance(FINNISH[0][1], "Aino", 10, 13, media=clip)
    with pytest.warns(EmocueWarning, match="without its words in Finnish"):
        result = routed.predict(Conversation("call", (turn,), language="fi"))
    assert (result[0].text, result[0].modalities, result.failures) == (turn.text, ("audio",), ())
    assert result[0].emotion


def test_live_session_switches_model_once(routed, monkeypatch):
    monkeypatch.setattr("emocue.pipeline.live.MAX_CONTEXT_TURNS", 2)
    session = routed.live()
    turns = [ENGLISH[1], *GERMAN, *[("Bo", "Thank you, I will check that now.")] * 3]
    models = [session.push(text, speaker).model for speaker, text in turns]
    assert models == ["base", *["bilingual"] * 5]


def test_live_session_refuses_unsupported_turn_and_continues(routed):
    session = routed.live()
    session.push(ENGLISH[0][1], "Ann")
    with pytest.raises(InputError, match="Finnish"):
        session.push(FINNISH[0][1], "Aino")
    answer = session.push(ENGLISH[1][1], "Bo")
    assert (answer.index, answer.language) == (1, "en")


@pytest.mark.parametrize("live", [False, True])
def test_evaluate_routes_and_notes_unscored_conversations(routed, live):
    conversations = [
        replace(c, utterances=tuple(replace(u, emotion="fear") for u in c.utterances))
        for c in map(build_conversation, "abc", [ENGLISH, GERMAN, FINNISH], strict=True)
    ]
    evaluation = emocue.evaluate(routed, conversations, live=live)
    assert (evaluation.emotion.count, evaluation.emotion.accuracy) == (4, 50)
    assert "Finnish" in evaluation.notes[0]


def test_load_takes_a_list_whose_fallbacks_are_read_on_demand(routed, tmp_path):
    _, fallback = routed.router.iterate_backends()
    Model(fallback.checkpoint).save(tmp_path / "german")
    model = pickle.loads(pickle.dumps(emocue.load(["base", tmp_path / "german"])))
    [route] = model.router.route_conversations([build_conversation("a", GERMAN)])
    assert route.backend.checkpoint.name == "german"

    (tmp_path / "german" / "config.json").unlink()
    model = emocue.load(["base", tmp_path / "german"])
    [route] = model.router.route_conversations([build_conversation("a", ENGLISH)])
    assert route.backend is model.backend
