import pytest

from tests.readers.reading import read_timed_turns, read_turns

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "layout",
    [
        "[{time}] {name}: {text}\n",
        "{time} {name}: {text}\n",
        "({time}) - {name}: {text}\n",
        "{name} [{time}]: {text}\n",
        "{name} ({time}):\n{text}\n\n",
        "{name}: [{time}] {text}\n",
        "{name}   {time}\n{text}\n\n",
        "[{name}] {time}\n{text}\n\n",
        "**{name}** ({time}): {text}\n",
        "{time}\n{name}: {text}\n\n",
        "{time}\n{name}\n{text}\n\n",
        "{time} {name}\n{text}\n\n",
        "{name}\n{time}\n{text}\n\n",
        "{time}\t{name}:\t{text}\n",
        "{time} From {name} to Everyone:\n\t{text}\n",
    ],
)
def test_names_and_times_are_detected_in_any_position(layout):
    turns = [("Ann Lee", "0:05", "Meet me at 10:30"), ("Bo", "1:02", "Why?"), ("Bo", "1:10", "No.")]
    text = "".join(layout.format(name=name, time=time, text=text) for name, time, text in turns)
    assert read_timed_turns(text) == [
        ("Ann Lee", 5, None, "Meet me at 10:30"),
        ("Bo", 62, None, "Why?"),
        ("Bo", 70, None, "No."),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Ann: Well, hello.\nBo: Yes, text, words.\nAnn: Bye.",
        "Date: 3 May\nPresent: Ann, Bo\n---\nAnn:Well, hello.\nBo : Yes, text, words.\nAnn: Bye.",
        "**Ann:** Well,\nhello.\n\n**Bo**: Yes, text, words.\n\n**Ann:** Bye.",
        "Ann:\nWell, hello.\nBo:\nYes, text, words.\nAnn:\nBye.",
        "Ann\nWell, hello.\n\nBo\nYes, text,\nwords.\n\nAnn\nBye.",
        "Ann\tWell, hello.\nBo\tYes, text, words.\nAnn\tBye.",
        "\x1b[32mAnn: Well,\xa0hello.\x1b[0m\rBo: Yes, text, words.\rAnn: Bye.",
    ],
)
@pytest.mark.parametrize("name", ["talk.txt", "talk"])
def test_untimed_turns_are_detected_in_any_layout(text, name):
    assert read_turns(text, name) == [
        ("Ann", "Well, hello."),
        ("Bo", "Yes, text, words."),
        ("Ann", "Bye."),
    ]


@pytest.mark.parametrize(
    "line",
    [
        *("and then he said: no", "Two things: a", "https://example.org/a", "PS: soon", "at 9:30"),
        *("However: no", "Second: this", "For Example: that"),
    ],
)
def test_colon_in_wrapped_line_is_not_speaker(line):
    assert read_turns(f"Ann: Look\n{line}\nBo: Yes.") == [("Ann", f"Look {line}"), ("Bo", "Yes.")]


@pytest.mark.parametrize("layout", ["{}\n\n", "[0:05] {}\n"])
def test_layout_distinguishes_wrapped_line_from_rare_speaker(layout):
    full = "We went through all of last year's figures again and again in May."
    turns = [f"Ann: {full}\nResult: none.", f"Bo: {full}", "Waiter: Tea?", "Ann: No."]
    assert read_turns("".join(map(layout.format, turns))) == [
        ("Ann", f"{full} Result: none."),
        ("Bo", full),
        ("Waiter", "Tea?"),
        ("Ann", "No."),
    ]


@pytest.mark.parametrize("name", ["Subject", "PS", "So"])
def test_regular_speaker_may_be_named_like_heading(name):
    assert (
        read_turns(f"Ann: Why?\n{name}: Because.\n" * 2)
        == [("Ann", "Why?"), (name, "Because.")] * 2
    )


def test_names_may_be_in_lower_case_and_turn_may_be_empty():
    assert read_turns("user: hi\nagent 2:\nuser: hm") == [
        ("user", "hi"),
        ("agent 2", ""),
        ("user", "hm"),
    ]


def test_unnamed_lines_are_separate_turns():
    assert read_turns("I love it\n\nIt broke.\n") == [(None, "I love it"), (None, "It broke.")]


def test_transcript_copied_from_video_is_joined_into_sentences():
    text = "0:00\nI have waited\n0:02\nall day.\n0:04\nWhy?"
    assert read_timed_turns(text) == [
        (None, 0, 4, "I have waited all day."),
        (None, 4, None, "Why?"),
    ]


def test_single_colon_among_unnamed_lines_keeps_all_lines():
    lines = ["Hey!", "What is on?", "Die Hard: again.", "Yep."]
    assert read_turns("\n".join(lines)) == [(None, line) for line in lines]


def test_one_word_answer_below_name_is_not_name():
    assert read_turns("Ann\nOkay\n\nBo\nGood.") == [("Ann", "Okay"), ("Bo", "Good.")]
