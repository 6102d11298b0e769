"""Tables whose conversations, order or turns are not simply their rows."""

import io
import json

import polars
import pytest
import xlsxwriter

from emocue.core.errors import EmocueWarning
from emocue.readers import read_bytes
from tests.readers.reading import read_timed_turns, read_turns, read_utterances

pytestmark = pytest.mark.filterwarnings("error")
ANN, BO = {"speaker": "Ann", "text": "Hi there"}, {"speaker": "Bo", "text": "Yes, hi"}


def read_groups(content, name="a.csv"):
    data = content if isinstance(content, bytes) else content.encode()
    return {c.id: [u.text for u in c.utterances] for c in read_bytes(data, name)}


@pytest.mark.parametrize(
    "header",
    [
        "Ticket ID,Comment Author,Comment Created At,Comment Body",
        "Case Number,Created By: Name,Created Date,Body",
        "conversation_uuid,part_author_name,part_created_at,part_body",
        "Interaction ID,Participant Type,Sent At,Message Text",
        "Issue key,From Name,Date,Comment",
    ],
)
def test_help_desk_columns_are_detected(header):
    rows = "7,Ann,2025-03-14 10:00:04,Hi there\n7,Bo,2025-03-14 10:00:09,Yes\n8,Cy,2025-03-15,No\n"
    turns = read_timed_turns(f"{header}\n{rows}", "a.csv")
    assert turns == [("Ann", 0, None, "Hi there"), ("Bo", 5, None, "Yes"), ("Cy", 0, None, "No")]


def test_html_bodies_become_text():
    table = "author,body\nAnn,<p>It&#39;s <b>late</b></p><p>Why?</p>\nBo,<div>1 &lt; 2</div>\n"
    assert read_turns(table, "a.csv") == [("Ann", "It's late\nWhy?"), ("Bo", "1 < 2")]


def test_id_column_of_any_name_separates_conversations():
    rows = "speaker,text\n1,Ann,a\n1,Bo,b\n2,Cy,c\n2,Bo,d\n"
    with pytest.warns(EmocueWarning, match="'enquiry_ref' was read as the conversation id"):
        first, second = read_bytes(f"enquiry_ref,{rows}".encode(), "a.csv")
    assert (first.id, len(first), second.utterances[0].extra) == ("1", 2, {"enquiry_ref": "2"})
    assert len(read_groups(f"question_no,{rows}")) == 1


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("start_ms,end_s,text\n500,2.5,Hi", (0.5, 2.5)),
        ("start_s,end_ms,text\n0.5,2500,Hi", (0.5, 2.5)),
        ("start_ms,end,text\n500,2500,Hi", (0.5, 2.5)),
        ("start,end,text\n500,2500,Hi there", (0.5, 2.5)),
        ("start,end,text\n500.0,2 500,Hi there\n,,No", (0.5, 2.5)),
        ("start,end,text\n500,504,Hi there", (500, 504)),
    ],
)
def test_each_time_column_has_own_unit(table, expected):
    assert read_timed_turns(table, "a.csv")[0][1:3] == expected


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("date", ["2025-03-14 10:01", "2025-03-14 10:01", "2025-03-14 10:00"], "cba"),
        ("date", ["2025-03-14 10:01", "2025-03-14 10:00", "2025-03-14 10:02"], "bac"),
        ("date", ["2025-03-14 10:01", "", "2025-03-14 10:00"], "cba"),
        ("start", ["9", "5", "1"], "cba"),
        ("start", ["5", "1", "9"], "abc"),
    ],
)
def test_conversation_follows_time_order(column, cells, expected):
    rows = "".join(f"{cell},{text}\n" for cell, text in zip(cells, "abc", strict=True))
    assert read_groups(f"{column},text\n{rows}") == {"a": list(expected)}


@pytest.mark.parametrize("separator", ["\n", " "])
def test_dialogue_cell_gives_turns_and_carries_row_label(separator):
    cell = f"Customer: It broke.{separator}Agent: Sorry."
    table = f'ticket,emotion,transcript\nx,anger,"{cell}"\ny,joy,"{cell}"\n'
    assert read_groups(table) == {"x": ["It broke.", "Sorry."], "y": ["It broke.", "Sorry."]}
    last = read_utterances(table, "a.csv")[-1]
    assert (last.speaker, last.emotion, last.extra["emotion"]) == ("Agent", None, "joy")


def test_form_fields_are_not_dialogue_cells():
    table = 'body\n"Product: Lamp\nIssue: It broke."\n"Product: Desk\nIssue: It is late."\n'
    assert [speaker for speaker, _ in read_turns(table, "a.csv")] == [None, None]


def test_multiline_messages_are_not_dialogue_cells():
    table = 'text\n"Order: 5\nStatus: late"\n"Why?"\n"Hello\nthere"\n'
    assert len(read_turns(table, "a.csv")) == 3


def test_quoted_tsv_cell_may_span_lines():
    assert read_turns('speaker\ttext\nAnn\t"a\nb"\nBo\tc\n', "a.tsv") == [
        ("Ann", "a\nb"),
        ("Bo", "c"),
    ]


@pytest.mark.parametrize(
    ("root", "expected"),
    [
        ({"x": {"messages": [ANN, BO]}, "y": {"messages": [ANN]}}, {"x": 2, "y": 1}),
        ({"data": {"x": [ANN, BO], "y": [ANN]}}, {"x": 2, "y": 1}),
        ({"x": {"topic": "a", "content": [ANN, BO]}, "y": {"content": [BO]}}, {"x": 2, "y": 1}),
        ({"train": [[ANN, BO]], "test": [[ANN]]}, {"a-1": 2, "a-2": 1}),
        ({"m1": ANN, "m2": BO}, {"a": 2}),
        ({"result": {"transcription": {"utterances": [ANN, BO]}}}, {"a": 2}),
        ({"summary": [{"text": "A greeting"}], "transcript": [ANN, BO]}, {"a": 2}),
        ({"speaker": ["Ann", "Bo"], "text": ["Hi", "Yes"]}, {"a": 2}),
        ({"speaker": {"0": "Ann", "1": "Bo"}, "text": {"0": "Hi", "1": "Yes"}}, {"a": 2}),
        ([{"uuid": "x", "name": "Chat", "chat_messages": [ANN, BO]}], {"x": 2}),
        ([{"id": "x", "title": "Late", "description": "d", "comments": [ANN, BO]}], {"x": 2}),
    ],
)
def test_nested_json_gives_every_turn(root, expected):
    groups = read_groups(json.dumps(root), "a.json")
    assert {name: len(texts) for name, texts in groups.items()} == expected


def test_parquet_column_of_messages_gives_conversations():
    stream = io.BytesIO()
    polars.DataFrame({"id": ["x", "y"], "messages": [[ANN, BO], [BO]]}).write_parquet(stream)
    assert read_groups(stream.getvalue()) == {"x": ["Hi there", "Yes, hi"], "y": ["Yes, hi"]}


def build_workbook():
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Talk")
        sheet.write_row(0, 0, ["call_id", "speaker", "salary", "text"])
        sheet.merge_range("A2:A5", "c1")
        for row, (speaker, text) in enumerate([("Ann", "private"), ("Bo", "Hi")], 1):
            sheet.write_row(row, 1, [speaker, 900, text])
        sheet.write_column("B4", ["Cy", "Di"])
        sheet.merge_range("D4:D5", "Once")
        sheet.set_row(1, options={"hidden": True})
        sheet.set_column("C:C", options={"hidden": True})
    return stream.getvalue()


def test_workbook_skips_hidden_cells_and_fills_merged_ones():
    with pytest.warns(EmocueWarning, match=r"hidden rows \(1\) and hidden columns \(1\)"):
        (conversation,) = read_bytes(build_workbook(), "a.xlsx")
    assert conversation.id == "c1"
    assert [(u.text, u.extra) for u in conversation.utterances] == [
        ("Hi", {}),
        ("Once", {}),
        ("", {}),
    ]


def test_hidden_column_is_read_if_selected():
    with pytest.warns(EmocueWarning, match=r"hidden columns \(0\)"):
        turns = read_turns(build_workbook(), "a.xlsx", columns={"speaker": "salary"})
    assert turns[0] == ("900", "Hi")


@pytest.mark.parametrize("extra", ["p_id", "p_id,p_value", "p_joy"])
def test_labelled_table_with_result_like_columns_keeps_them(extra):
    names = ["index", "confidence", "shift", *extra.split(",")]
    table = f"text,emotion,{','.join(names)}\nHi,joy{',1' * len(names)}\n"
    (conversation,) = read_bytes(table.encode(), "a.csv")
    assert (list(conversation.utterances[0].extra), conversation.label_origin) == (names, "input")
