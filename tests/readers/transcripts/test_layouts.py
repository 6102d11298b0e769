"""Layout inference, and the lines that do not fit the layout."""

import pytest

from benchmarks.transcripts import wrap_docx
from emocue.core.errors import EmocueWarning
from tests.readers.reading import read_timed_turns, read_turns

pytestmark = pytest.mark.filterwarnings("error")
TURNS = [
    ("Ann Lee", 5, "Where is my parcel?"),
    ("Bo", 62, "It left on Monday."),
    ("Ann Lee", 70, "That is far too late."),
    ("Bo", 75, "I am sorry."),
]
EXPECTED = [(name, text) for name, _, text in TURNS]
TIMED_LAYOUTS = [
    "[{time}] {name}: {text}\n",
    "**[{time}] {name}:** {text}\n\n",
    "- **{name}** ({time}): {text}\n",
    "{name}  {time}\n{text}\n\n",
    "{name}   {time}\n{text}\n",
    "### {name} ({time})\n\n{text}\n\n",
    "{name} | {time}\n{text}\n\n",
    "{time} - {name}\n{text}\n\n",
    "{time}:00 - 00:09:00:00\n{name}\n{text}\n\n",
    "{name}\n{time}\n{text}\n\n",
    "{name}   {time} {text}\n\n",
    "{name} [{time}] {text}\n",
    "{time}\t{name}\t{text}\n",
    "{name}\t{time}\t{text}\n",
    "{time}\t00:09:00\t{name}\t{text}\n",
    "{time} | {name} | {text}\n",
    "[{time}] {name} - {text}\n",
    "[{time}] <{name}> {text}\n",
    "[{time}] [{name}] {text}\n",
]
UNTIMED_LAYOUTS = [
    "{name}: {text}\n",
    "{name}:{text}\n\n",
    "{name}:\n{text}\n\n",
    "{name}\n{text}\n\n",
    "**{name}**\n\n{text}\n\n",
    "{name}\t{text}\n",
    "{name} - {text}\n",
    "[{name}] {text}\n",
    "> {name}: {text}\n\n",
    "{number}. {name}: {text}\n",
]


def format_transcript(layout):
    return "".join(
        layout.format(name=name, time=f"00:{s // 60:02}:{s % 60:02}", text=text, number=number)
        for number, (name, s, text) in enumerate(TURNS, 1)
    )


@pytest.mark.parametrize("layout", TIMED_LAYOUTS)
def test_timed_layout_gives_names_and_starts(layout):
    turns = read_timed_turns(format_transcript(layout))
    assert [(name, start, text) for name, start, _, text in turns] == TURNS


@pytest.mark.parametrize(
    ("header", "footer"),
    [
        ("", ""),
        ("# Parcel review\n\n", "\n\nTranscribed by https://otter.ai\n"),
        ("Parcel call\nDate: 3 May 2025\nParticipant: P04\nInterviewer: Dr. Ruiz\n\n", ""),
        ("Agent: Bo Reed\nChat ID: 88\nCustomer: Ann Lee\n\n", ""),
        ("Participant: P04\n\n", "\n[End of recording]\n"),
        ("Study: Deliveries\nCohort: B\nLocation: Leeds\n---\n", "\n---\nEnd of transcript\n"),
        (
            "Parcel-20250314_100012-Besprechungsaufzeichnung\n14. März 2025, 10:00AM\n"
            "1 Min. 6 Sek.\n\nAnn Lee Transkription gestartet\n",
            "Ann Lee Transkription beendet\n",
        ),
        (
            "Parcel (2025-03-14 10:00 GMT) - Transcript\nAttendees\nAnn Lee, Bo\nTranscript\nThis "
            "editable transcript was computer generated and might contain errors.\n",
            "\nMeeting ended after 00:01:40 👋\n",
        ),
        (
            "Parcel\nFri, Mar 14, 2025 10:00AM • 1:20\nSUMMARY KEYWORDS\nparcel, late, monday\n"
            "SPEAKERS\nAnn Lee, Bo\n\n",
            "",
        ),
    ],
)
def test_header_and_footer_are_not_speech_in_any_layout(header, footer):
    results = {
        layout: read_turns(header + format_transcript(layout) + footer)
        for layout in TIMED_LAYOUTS + UNTIMED_LAYOUTS[:-1]
    }
    assert {layout: turns for layout, turns in results.items() if turns != EXPECTED} == {}


def test_line_numbers_are_not_text():
    assert read_turns(format_transcript(UNTIMED_LAYOUTS[-1])) == EXPECTED


def test_header_field_may_share_key_with_speaker():
    text = "Participant: P04\nInterviewer: JS\nInterviewer: Ready?\nParticipant: Yes.\n"
    assert read_turns(text) == [("Interviewer", "Ready?"), ("Participant", "Yes.")]


@pytest.mark.parametrize("first", ["Hello", "Refund", "New York"])
def test_short_first_turn_is_not_header_field(first):
    turns = [("Customer", first), ("Bo", "Hi"), ("Customer", "Bye")]
    assert read_turns("".join(f"{name}: {text}\n" for name, text in turns)) == turns


@pytest.mark.parametrize("layout", ["{name}: {text}\n", "{name}  {time}\n{text}\n\n"])
def test_unnamed_speech_above_first_name_is_kept(layout):
    text = "Parcel call\n\nThanks for calling.\nis anyone there\n\n" + format_transcript(layout)
    assert read_turns(text) == [(None, "Thanks for calling."), (None, "is anyone there"), *EXPECTED]


def test_unnamed_speech_keeps_timestamp():
    turns = read_timed_turns("0:01\nHello there.\n\nAnn  0:04\nHi.\n\nBo  0:09\nYes.\n")
    assert turns[0] == (None, 1, None, "Hello there.")


def test_summary_above_transcript_heading_is_skipped_with_warning():
    text = "Summary\nThe parcel was late.\n\nTranscript\n" + format_transcript(UNTIMED_LAYOUTS[0])
    with pytest.warns(EmocueWarning, match="'The parcel was late.'"):
        assert read_turns(text) == EXPECTED


@pytest.mark.parametrize("paragraph", ["It was a long week.", "Can you send me the transcript?"])
def test_last_paragraph_of_speech_is_not_footer(paragraph):
    text = format_transcript(UNTIMED_LAYOUTS[1]) + paragraph
    assert read_turns(text)[-1] == ("Bo", f"I am sorry. {paragraph}")


def test_notice_between_turns_is_skipped():
    text = "Ann: Hello.\nBo joined the meeting\nBo: Hi.\nShe left the meeting.\nAnn: Why?"
    assert read_turns(text) == [
        ("Ann", "Hello."),
        ("Bo", "Hi. She left the meeting."),
        ("Ann", "Why?"),
    ]


@pytest.mark.parametrize("word", ["Result", "Verdict", "Plan B"])
@pytest.mark.parametrize("separator", ["\n", "\n\n"])
def test_wrapped_line_with_colon_is_not_speaker(word, separator):
    turns = ["Ann: Hello.", f"Bo: We checked all the figures again and here is the\n{word}: none."]
    text = separator.join([*turns, "Ann: Really?", "Waiter: Tea?", "Bo: Yes."])
    assert [name for name, _ in read_turns(text)] == ["Ann", "Bo", "Ann", "Waiter", "Bo"]


def test_pasted_dialogue_below_heading_stays_in_turn():
    text = "Ann  0:04\nThey wrote:\nAgent: Sorry.\nAgent: Bye.\n\nBo  0:09\nOh.\n"
    assert read_turns(text) == [("Ann", "They wrote: Agent: Sorry. Agent: Bye."), ("Bo", "Oh.")]


def test_whisper_cpp_speaker_label_is_removed_from_text():
    line = "[00:00:0{0}.000 --> 00:00:0{1}.000]  (speaker {2}) {3}\n"
    text = (
        line.format(0, 2, 0, "Hi.") + line.format(2, 4, 1, "Yes.") + line.format(4, 5, "?", "Oh.")
    )
    assert read_timed_turns(text) == [
        ("speaker 0", 0, 2, "Hi."),
        ("speaker 1", 2, 4, "Yes."),
        (None, 4, 5, "Oh."),
    ]


def test_f4_mark_is_end_time():
    text = "I: Why? #00:00:07-2#\n\nB: Well, #00:00:09-0# because. #00:00:12-5#\n"
    assert read_timed_turns(text) == [("I", None, 7.2, "Why?"), ("B", 7.2, 12.5, "Well, because.")]


@pytest.mark.parametrize(
    "heading", ["{}, [14.03.2025 10:0{}]", "{} — 14/03/2025 10:0{}", "{} — Today at 10:0{} AM"]
)
def test_chat_copied_from_app_is_read(heading):
    text = f"{heading.format('Ann', 4)}\nHi\n\n{heading.format('bo_92', 5)}\nYes\n"
    assert read_timed_turns(text) == [("Ann", 0, None, "Hi"), ("bo_92", 60, None, "Yes")]


def test_deposition_has_questions_and_answers():
    lines = [
        "BY MS. LEE:",
        "Q.  Where was it?",
        "A.  At home, like",
        "A lot of things.",
        "Q.  Why?",
    ]
    text = "".join(f"{number:2}   {line}\n" for number, line in enumerate(lines, 1))
    assert read_turns(text) == [
        ("Q", "Where was it?"),
        ("A", "At home, like A lot of things."),
        ("Q", "Why?"),
    ]


def test_screenplay_keeps_only_dialogue():
    text = (
        "FADE IN:\n\nEXT. STREET - NIGHT\n\nRain. A VAN stops.\n\n     MRS. LEE (V.O.)\n"
        "   (quietly)\n  It never\n  came.\n\nBANG!\n\n     DRIVER #2\n  NO!\n\nCUT TO:\n"
    )
    assert read_turns(text) == [("MRS. LEE", "It never came."), ("DRIVER #2", "NO!")]


def format_paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def test_docx_skips_deleted_and_hidden_text():
    body = (
        '<w:p><w:pPr><w:tabs><w:tab w:pos="9"/></w:tabs></w:pPr><w:r><w:t>Ann:</w:t><w:tab/></w:r>'
        "<w:del><w:r><w:delText>No</w:delText></w:r></w:del><w:ins><w:r><w:t>Yes</w:t></w:r></w:ins>"
        "<w:r><w:rPr><w:vanish/></w:rPr><w:t>private</w:t></w:r><w:r><w:t>.</w:t></w:r></w:p>"
    )
    turns = read_turns(wrap_docx(body + format_paragraph("Bo: Fine.")), "a.docx")
    assert turns == [("Ann", "Yes."), ("Bo", "Fine.")]


@pytest.mark.parametrize("header", [[], [("Time", "Speaker", "Text")]])
def test_docx_table_gives_turn_for_each_row(header):
    rows = header + [(f"{start // 60}:{start % 60:02}", name, text) for name, start, text in TURNS]
    cells = ("".join(f"<w:tc>{format_paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    table = f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"
    turns = read_timed_turns(wrap_docx(format_paragraph("Parcel call") + table), "a.docx")
    assert [(name, start, text) for name, start, _, text in turns] == TURNS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Lee, Ann (HR)   0:04\nHi.\nSee You 10:30\n\nreed, bo   0:09\nYes.\n",
            [("Lee, Ann (HR)", 4, "Hi. See You 10:30"), ("reed, bo", 9, "Yes.")],
        ),
        (
            "Ann\n0 minutes 4 seconds0:04\nAnn 0 minutes 4 seconds\nHi.\n"
            "Bo\n0 minutes 9 seconds0:09\nBo 0 minutes 9 seconds\nYes.\n",
            [("Ann", 4, "Hi."), ("Bo", 9, "Yes.")],
        ),
        (
            "### 00:00:04 {#00:00:04}\n\n**Ann:** Hi\\!  \n**edw:** Yes.\n",
            [("Ann", 4, "Hi!"), ("edw", None, "Yes.")],
        ),
        ("[Ann] 0:04\nHi.\n\n[bo] 0:09\nYes.\n", [("Ann", 4, "Hi."), ("bo", 9, "Yes.")]),
        (
            "Ann  0:04\nHi.\n\n0:09\nWho?\n\nAnn  0:12\nMe.\n",
            [("Ann", 4, "Hi."), (None, 9, "Who?"), ("Ann", 12, "Me.")],
        ),
        (
            "Ann (0:04):\nHi.\n\n(0:09)\nMore.\n\nBo (0:12):\nYes.\n",
            [("Ann", 4, "Hi."), ("Ann", 9, "More."), ("Bo", 12, "Yes.")],
        ),
        (
            "Audio file\nparcel 2.m4a\nTranscript\n00:00:04\nHi.\n00:00:09\nYes.\n",
            [(None, 4, "Hi."), (None, 9, "Yes.")],
        ),
        (
            "Audio file\nparcel.m4a\nTranscript\nSpeaker 1\nHi.\nSpeaker 2\nYes.\n",
            [("Speaker 1", None, "Hi."), ("Speaker 2", None, "Yes.")],
        ),
        ("S1 [0.5 - 3.2]: Hi.\nS2 [3.5 - 5.0]: Yes.\n", [("S1", 0.5, "Hi."), ("S2", 3.5, "Yes.")]),
        ("Hello\nHi\nThanks\nBye\n", [(None, None, t) for t in ("Hello", "Hi", "Thanks", "Bye")]),
    ],
)
def test_export_variant_gives_expected_turns(text, expected):
    assert [(name, start, text) for name, start, _, text in read_timed_turns(text)] == expected
