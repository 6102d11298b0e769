import pytest

from emocue.core.errors import InputError
from emocue.readers import read_bytes
from tests.readers.reading import read_timed_turns, read_turns, read_utterances


def build_textgrid(tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', 0, 9, "<exists>", len(tiers)]
    for name, labels in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, 9, len(labels)]
        lines += [part for i, label in enumerate(labels) for part in (i, i + 1, f'"{label}"')]
    return "\n".join(map(str, lines))


def test_aligners_word_tiers_give_each_speakers_sentences():
    grid = {
        "Ann - words": ["i", "sp", "see"],
        "Ann - phones": ["AY", "S"],
        "Bo - words": ["", "oh"],
    }
    assert read_timed_turns(build_textgrid(grid)) == [("Ann", 0, 3, "i see"), ("Bo", 1, 2, "oh")]


def test_utterance_tier_takes_priority_over_word_tier():
    grid = {"Ann": ['a ""b""', "c d"], "words": ["a", "b", "c", "d"], "comments": ["a cough"]}
    assert read_turns(build_textgrid(grid)) == [("Ann", 'a "b"'), ("Ann", "c d")]


def test_textgrid_that_is_cut_short_is_rejected():
    with pytest.raises(InputError, match="truncated"):
        read_turns(build_textgrid({"Ann": ["a b", "c d"]})[:-8])


@pytest.mark.parametrize(
    ("kind", "link"), [("REF", 'ANNOTATION_REF="a"'), ("ALIGNABLE", 'TIME_SLOT_REF1="1"')]
)
def test_elan_words_under_reference_tier_are_read_with_times(kind, link):
    document = f"""<ANNOTATION_DOCUMENT><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="1" TIME_VALUE="500"/>
        <TIME_SLOT TIME_SLOT_ID="2"/></TIME_ORDER><TIER TIER_ID="ref@Ann"><ANNOTATION>
        <ALIGNABLE_ANNOTATION ANNOTATION_ID="a" TIME_SLOT_REF1="1" TIME_SLOT_REF2="2">
        <ANNOTATION_VALUE>001</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
        <TIER TIER_ID="tx@Ann" PARENT_REF="ref@Ann"><ANNOTATION><{kind}_ANNOTATION {link}>
        <ANNOTATION_VALUE>You &amp; I</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION></TIER>
        </ANNOTATION_DOCUMENT>"""
    assert read_timed_turns(document) == [("Ann", 0.5, None, "You & I")]


def test_chats_codes_are_not_words():
    text = (
        "@Begin\n*CHI:\t&-um <I wa:nt> [/] I want (.) ice_cream &=laughs\n"
        "\t(be)cause xxx +... \x151000_2500\x15\n%mor:\tpro|I\n\tv|want\n*MOT:\t0 [=! nods] .\n@End"
    )
    assert read_timed_turns(text) == [
        ("CHI", 1, 2.5, "um I want I want ice cream because..."),
        ("MOT", None, None, ""),
    ]


def test_stm_gives_conversation_for_each_recording_in_time_order():
    text = (
        ";; comment\nx A ann 5 6 <o,f0,female> later\nx B bo 1 2 first\n"
        "x B inter_segment_gap 2 5\ny A cy 0 1 other\n"
    )
    actual = read_bytes(text.encode(), "set")
    assert [(c.id, [u.text for u in c.utterances]) for c in actual] == [
        ("x", ["first", "later"]),
        ("y", ["other"]),
    ]


def read_labels(content):
    return [(u.speaker, u.text, u.emotion) for u in read_utterances(content)]


def test_textgrid_emotion_tier_gives_labels():
    grid = {"Ann": ["a b", ""], "Bo": ["", "c d"], "emotion@Ann": ["Anger"], "Emotion": ["", "joy"]}
    assert read_labels(build_textgrid(grid)) == [("Ann", "a b", "anger"), ("Bo", "c d", "joy")]


def test_paired_tiers_are_read_verbatim_and_once():
    grid = {
        "Word - text": ["sp", "a", "", "b"],
        "Word - emotion": ["joy", "fear", "anger", ""],
        "input": ["a b"],
    }
    expected = [("sp", "joy"), ("a", "fear"), ("", "anger"), ("b", None)]
    assert read_labels(build_textgrid(grid)) == [("Word", *turn) for turn in expected]


def test_scheme_tier_is_not_speech():
    assert read_turns(build_textgrid({"Ann": ["a b"], "ToBI": ["H* L-L%"]})) == [("Ann", "a b")]


@pytest.mark.parametrize(
    ("parent", "kind", "link"),
    [
        ('PARENT_REF="Ann"', "REF", 'ANNOTATION_REF="a"'),
        ("", "ALIGNABLE", 'TIME_SLOT_REF1="3" TIME_SLOT_REF2="2"'),
    ],
)
def test_elan_applies_time_origin_and_emotion_tier(parent, kind, link):
    document = f"""<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR TIME_ORIGIN="2000"/></HEADER>
        <TIME_SLOT TIME_SLOT_ID="1" TIME_VALUE="500"/>
        <TIME_SLOT TIME_SLOT_ID="2" TIME_VALUE="1500"/>
        <TIME_SLOT TIME_SLOT_ID="3" TIME_VALUE="600"/>
        <TIER TIER_ID="emotion" {parent}><{kind}_ANNOTATION {link}>
        <ANNOTATION_VALUE>Joy</ANNOTATION_VALUE></{kind}_ANNOTATION></TIER><TIER TIER_ID="Ann">
        <ALIGNABLE_ANNOTATION ANNOTATION_ID="a" TIME_SLOT_REF1="1" TIME_SLOT_REF2="2">
        <ANNOTATION_VALUE>Hi there</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></TIER>
        </ANNOTATION_DOCUMENT>"""
    (utterance,) = read_utterances(document)
    assert (utterance.start, utterance.end, utterance.emotion) == (2.5, 3.5, "joy")
