import pytest

from emocue.core.errors import InputError
from tests.readers.reading import read_timed_turns, read_turns


def build_srt(*payloads):
    cues = (
        f"{i + 1}\n00:00:{i:02},000 --> 00:00:{i + 1:02},000\n{p}\n" for i, p in enumerate(payloads)
    )
    return "\n".join(cues)


@pytest.mark.parametrize(
    "damage", [str, lambda s: s.replace("\n\n", "\n"), lambda s: s.replace("\n", "\n\n")]
)
def test_lost_or_doubled_blank_lines_change_nothing(damage):
    text = damage(
        build_srt("Ann: It was in\n1999", "Bo: {\\an8}<font color=red>I <3 it > you.</font>")
    )
    assert read_timed_turns(text) == [
        ("Ann", 0, 1, "It was in 1999"),
        ("Bo", 1, 2, "I <3 it > you."),
    ]


def test_colon_in_sentence_is_not_speaker():
    text = build_srt("Here is what I", "wanted: a refund.", "Thanks.", "Warning: it is hot.")
    assert {speaker for speaker, _ in read_turns(text)} == {None}


def test_dashes_divide_turns_even_without_full_stop():
    assert read_turns(build_srt("- I thought\n- You did not.")) == [
        (None, "I thought"),
        (None, "You did not."),
    ]


def test_unnamed_cue_has_no_speaker_if_all_others_are_named():
    text = build_srt("Ann: So.", "Ann: Well.", "Ann: Go.", "Yes.", "bo lee: No.")
    assert [speaker for speaker, _ in read_turns(text)] == ["Ann", "Ann", "Ann", None, "bo lee"]


def test_teams_names_above_words_are_speakers():
    text = "".join(
        f"0:0:{i}.0 --> 0:0:{i}.500\n{name}\nYes.\n" for i, name in enumerate(["Ann", "Bo", "Ann"])
    )
    assert read_timed_turns(text)[1:] == [("Bo", 1, 1.5, "Yes."), ("Ann", 2, 2.5, "Yes.")]


def test_rolling_captions_lose_repeats_but_not_speakers():
    rolling = [" \nno<00:00:00.500><c> no</c>", "no no\n ", "no no\nno<00:00:02.500><c> no</c>"]
    text = "WEBVTT\n\n" + build_srt(*rolling, "no no\n ", "no no\nplease")
    assert read_turns(text) == [(None, "no no no no please")]


def test_ordinary_cues_that_repeat_are_kept():
    assert read_turns(build_srt("No.", "No.")) == [(None, "No."), (None, "No.")]


def test_ruby_annotation_does_not_repeat_word():
    assert read_turns(build_srt("<ruby>東京<rt>とうきょう</rt></ruby>へ")) == [(None, "東京へ")]


def test_youtubes_sbv_is_read():
    assert read_timed_turns("0:00:01.000,0:00:02.500\n>> ANN: Hi.\n") == [("ANN", 1, 2.5, "Hi.")]


def test_result_subtitles_are_read_without_labels():
    text = build_srt(
        "<v Ann><c.emotion.joy>[joy]</c> so &lt;b&gt;", "<c.emotion.fear>[fear?]</c> Bo: no"
    )
    assert read_turns(f"WEBVTT\n\n{text}") == [("Ann", "so <b>"), (None, "Bo: no")]


def test_damaged_time_is_rejected_with_line():
    with pytest.raises(InputError, match="line 6"):
        read_turns(build_srt("a", "b").replace("00:00:02,000", "00:00:0x"), "a.srt")


@pytest.mark.parametrize("label", ["[{}] ", "({})\n", "({}) ", "[{}]: "])
def test_bracketed_name_is_speaker_and_sound_is_not(label):
    text = build_srt(
        label.format("ANN") + "Hi.", "[SIGHS] Well.", "[TYRES SCREECH]", label.format("BO") + "No."
    )
    assert read_turns(text) == [
        ("ANN", "Hi."),
        ("ANN", "[SIGHS] Well."),
        ("ANN", "[TYRES SCREECH]"),
        ("BO", "No."),
    ]


def test_whisper_cpp_label_is_speaker():
    text = build_srt("(speaker 0) Hi.", "(speaker 1)Yes.", "(speaker ?) Oh.")
    assert read_turns(text) == [("speaker 0", "Hi."), ("speaker 1", "Yes."), (None, "Oh.")]


def test_highlighted_words_merge_but_repeated_line_does_not():
    text = build_srt("<u>Oh</u> no.", "Oh no.", "Oh <u>no.</u>", "<u>Oh</u> no.", "Oh <u>no.</u>")
    assert read_timed_turns(text) == [(None, 0, 3, "Oh no."), (None, 3, 5, "Oh no.")]


def test_ass_skips_comments_drawings_and_repeated_layers():
    events = [
        "Dialogue: 0,0:00:05.00,0:00:06.00,Default,Bo,0,0,0,,Yes,\\hI did.",
        "Dialogue: 1,0:00:05.00,0:00:06.00,Default,Bo,0,0,0,,{\\blur2}Yes,\\hI did.",
        "Comment: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,check this",
        "Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 9",
        "Dialogue: 0,0:00:01.00,0:00:02.50,Default,Ann,0,0,0,,Did\\Nyou?",
    ]
    text = "[Script Info]\r\n[Events]\r\n" + "\r\n".join(events)
    assert read_timed_turns(text) == [("Ann", 1, 2.5, "Did you?"), ("Bo", 5, 6, "Yes, I did.")]


@pytest.mark.parametrize(
    "times",
    [
        'begin="10000000t" end="25000000t"',
        'begin="00:00:01:00" end="00:00:02:10"',
        'begin="1000ms" dur="1.5s"',
    ],
)
def test_ttml_resolves_times_and_agents(times):
    text = f"""<?xml version="1.0"?><tt:tt ttp:tickRate="10000000" ttp:frameRate="20"><tt:head>
        <ttm:title>Call</ttm:title><ttm:agent xml:id="a"><ttm:name>Ann</ttm:name></ttm:agent>
        </tt:head><tt:body><tt:div begin="10s"><tt:p {times} ttm:agent="a">It is<tt:br/>
        <tt:span>la</tt:span>te &amp; wet.</tt:p></tt:div></tt:body></tt:tt>"""
    assert read_timed_turns(text, "a.xml") == [("Ann", 11, 12.5, "It is late & wet.")]


@pytest.mark.parametrize("layout", ["{0}\n{1}\n{2}\nYes.\n\n", "{2}\n{1}\nYes.\n"])
def test_name_on_own_line_is_speaker(layout):
    cues = [(1, "Lee, Ann", "0:0:1.0 --> 0:0:2.0"), (2, "Bo Reed", "0:0:3.0 --> 0:0:4.0")]
    text = "WEBVTT\n\n" + "".join(layout.format(*cue) for cue in cues)
    assert read_turns(text) == [("Lee, Ann", "Yes."), ("Bo Reed", "Yes.")]
