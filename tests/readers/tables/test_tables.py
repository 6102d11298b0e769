import datetime
import io

import pytest
import xlsxwriter

from emocue.core.conversation import Clip
from emocue.core.errors import EmocueWarning, InputError, SettingsError
from emocue.corpora import load_corpus
from emocue.pipeline.inputs import discover_inputs
from emocue.readers import read, read_bytes
from emocue.readers.table_files import read_rows
from tests.readers.reading import read_timed_turns, read_turns, read_utterances

pytestmark = pytest.mark.filterwarnings("error")
TALK = [("Ann", "Café, or not?"), ("Bo", "None")]
CLEAN = 'speaker,text\nAnn,"Café, or not?"\nBo,None\n'


@pytest.mark.parametrize("name", ["talk.csv", "talk.txt", "talk"])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("cp1252"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        f"Calls, week 3\n\n{CLEAN},\n\n",
        f"Transcript\n{CLEAN}",
        f"# exported today, by hand\n{CLEAN}",
        f"```csv\n{CLEAN}```\n",
        "sep=;\nAuthor;Message\nAnn;Café, or not?\nBo;None",
        "ROLE\tContent\nAnn\tCafé,\xa0or not?\nBo\tNone",
        'speaker, text\nAnn, "Café, or not?"\nBo, None',
        "speaker|text||\nAnn|Café, or not?||\nspeaker|text||\nBo|None",
        '[{"speaker": "Ann", "text": "Café, or not?"}, {"text": "None", "speaker": "Bo"}]',
    ],
)
def test_table_is_same_in_any_dialect_and_encoding(content, name):
    assert read_turns(content, name) == TALK


def test_lone_text_column_keeps_commas():
    assert read_turns("text\nYes, please\nNo\n", "a.csv") == [(None, "Yes, please"), (None, "No")]


def test_quotes_in_unquoted_tab_separated_text_are_kept():
    assert read_turns('speaker\ttext\nAnn\t"No," he said\n', "a.tsv") == [("Ann", '"No," he said')]


def test_data_cell_named_like_column_is_not_header():
    with pytest.raises(InputError, match="'kind', 'said'"):
        read_utterances("kind,said\nmessage,Hello there\nmessage,Bye now\n", "a.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("speaker,text\nAnn,Hi\nBo,Yes, please\n", "line 3: there are more cells"),
        ('speaker,text\nAnn,"Hi\nBo,Yes\n', "line 2: a cell opens a double quote"),
        ("text,text\na,b\n", "two columns named 'text'"),
        ("speaker,text\n", "no utterances"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
    ],
)
def test_invalid_table_error_names_location_and_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_utterances(content, "a.csv")


def test_columns_can_be_picked_and_others_are_carried():
    table = "Wer,Gesagt,text,Nr\nAnn,Hi,x,007\n"
    (only,) = read_utterances(table, "a.csv", columns={"text": "gesagt", "speaker": "Wer"})
    assert (only.speaker, only.text, only.extra) == ("Ann", "Hi", {"text": "x", "Nr": "007"})
    with pytest.raises(InputError, match="no column 'Body'"):
        read_utterances(table, "a.csv", columns={"text": "Body"})
    with pytest.raises(SettingsError, match="no field 'words'"):
        read_utterances(table, "a.csv", columns={"words": "Gesagt"})


@pytest.mark.parametrize(
    ("column", "cells", "seconds"),
    [
        ("start", ["0,5", "1.206", "1.207,25"], [0.5, 1206, 1207.25]),
        ("start", ["0.5", "1,206", "n/a"], [0.5, 1206, None]),
        ("Start Time", ["00:16:16,059", "1:02", "1m 5s"], [976.059, 62, 65]),
        ("start (ms)", ["500", "1250"], [0.5, 1.25]),
        ("start", ["０．５", "１：０２"], [0.5, 62]),
        ("time", ["11:59 PM", "12:01 AM"], [0, 120]),
        ("timestamp", ["2024-01-31T23:00:00Z", "2024-02-01T00:00:30+01:00"], [0, 30]),
        ("timestamp", ["1700000000000", "1700000002500"], [0, 2.5]),
        ("date", ["01/02/2024 09:00", "13/02/2024 09:00"], [0, 12 * 86400]),
        ("date", ["01.02.2024 09:00", "02.02.2024 09:00"], [0, 86400]),
        ("date", ["Jan 31, 2024 9:00 am", "1 February 2024 09:00"], [0, 86400]),
        ("date", ["Tue Oct 31 22:10:47 +0000 2017", "Wed Nov 1 22:10:47 2017"], [0, 86400]),
        ("time", ["morning", "evening"], [None, None]),
    ],
)
def test_times_become_seconds(column, cells, seconds):
    table = f"{column};text\n" + "".join(f"{cell};Hi\n" for cell in cells)
    assert [u.start for u in read_utterances(table, "a.csv")] == seconds


@pytest.mark.parametrize(
    ("table", "warning", "seconds"),
    [
        ("start;text\n1;a\nsoon;b", "line 3: 'soon'", [1, None]),
        ("start;text\n1,250;a\n2,500;b", "decimals or thousands", [1.25, 2.5]),
        ("date;text\n01/02/24 9:00;a\n01/03/24 9:00;b", "read month first", [0, 86400]),
        ("date;text\n45293.5;a\n45293.75;b", "spreadsheet's dates", [0, 21600]),
    ],
)
def test_ambiguous_time_warns(table, warning, seconds):
    with pytest.warns(EmocueWarning, match=warning):
        assert [u.start for u in read_utterances(table, "a.csv")] == seconds


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["POS", " Negative", "neu", "N/A"], ["positive", "negative", "neutral", None]),
        (["-1", "0", "1.0"], ["negative", "neutral", "positive"]),
        (["0", "1", "Mixed"], ["0", "1", "mixed"]),
    ],
)
def test_sentiments_are_spelled_alike_and_unknown_ones_are_not_guessed(cells, labels):
    table = "text,sentiment\n" + "".join(f"Hi,{cell}\n" for cell in cells)
    assert [u.sentiment for u in read_utterances(table, "a.csv")] == labels


@pytest.mark.parametrize(
    ("above", "below", "start", "warning"),
    [
        (",-,\n", "", 500, "line 2: .* units"),
        (",(ms),\n", "", 0.5, "line 2: .* units"),
        ("", "Total,500,\n", 500, "line 3: the row 'Total'"),
        ("", "Sum:,500,\nAVERAGE,500,-\n", 500, "has no text"),
    ],
)
def test_rows_of_units_and_totals_are_not_turns(above, below, start, warning):
    with pytest.warns(EmocueWarning, match=warning):
        actual = read_timed_turns(f"speaker,start,text\n{above}Ann,500,Hi\n{below}", "a.csv")
    assert actual == [("Ann", start, None, "Hi")]


@pytest.mark.parametrize(
    "rows",
    ["Ann,-,\nBo,1,Total", ",-,(sighs)\nTotal,1,Hi", ",0,\nBo,1,", "Sum,0,Hi\nSum,1,"],
)
def test_turn_that_resembles_units_or_totals_is_kept(rows):
    assert len(read_turns(f"speaker,start,text\n{rows}", "a.csv")) == 2


def read_structure(table):
    return [(c.id, c.split, len(c)) for c in read_bytes(table.encode(), "a.csv")]


def test_ids_that_restart_in_each_split_are_separate_conversations():
    table = "split,dialogue_id,text\nTrain,0,a\n,0,b\nvalid,0,c\ntest,1,d\n"
    assert read_structure(table) == [("0", "train", 2), ("0", "dev", 1), ("1", "test", 1)]


def test_scenes_that_restart_in_each_episode_are_separate_conversations():
    assert read_structure("Episode,Scene_ID,text\n1,1,a\n2,1,b\n") == [
        ("1/1", None, 1),
        ("2/1", None, 1),
    ]


def test_id_given_once_covers_rows_below_it():
    with pytest.warns(EmocueWarning, match="no conversation id"):
        assert read_structure("conversation,text\nx,a\n,b\ny,c\n") == [
            ("x", None, 2),
            ("y", None, 1),
        ]


def test_media_cells_become_clips_but_never_in_upload(tmp_path):
    table = tmp_path / "a.csv"
    table.write_text("media,start,end\nclips\\a.wav,60,61\nall.wav,1,2\nall.wav,3,4\n")
    assert [u.media for u in read(table)[0].utterances] == [
        Clip(tmp_path / "clips" / "a.wav"),
        Clip(tmp_path / "all.wav", 1, 2),
        Clip(tmp_path / "all.wav", 3, 4),
    ]
    assert [u.media for u in read_utterances(table.read_bytes(), "a.csv")] == [None] * 3


RESULT = """\
source,conversation,index,speaker,text,emotion,confidence,sentiment,shift,modalities,p_joy,p_anger,id
a.csv,1,0,'@ann,'=1+1,joy,0.9,positive,,text,0.9,0.1,-5
a.csv,1,1,Bo,''- no,Anger,0.9,positive,false,text,0.9,0.1,2
b.csv,1,0,Bo,'tis,anger,0.8,neutral,,text,0.2,0.8,3
"""


def test_result_table_round_trips_to_input():
    assert read_structure(RESULT) == [("a.csv/1", None, 2), ("b.csv/1", None, 1)]
    assert read_turns(RESULT, "a.csv") == [("@ann", "=1+1"), ("Bo", "'- no"), ("Bo", "'tis")]
    assert read_utterances(RESULT, "a.csv")[0].extra == {"id": "-5"}


def test_only_corrected_emotion_drops_sentiment_that_contradicts_it():
    assert [u.sentiment for u in read_utterances(RESULT, "a.csv")] == ["positive", None, "neutral"]


def test_apostrophes_are_kept_in_table_that_is_not_result():
    assert read_turns("text,confidence\n'=1,0.5\n", "a.csv") == [(None, "'=1")]


def test_workbook_reads_sheet_with_text_column():
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        book.add_worksheet("About").write("A1", "Made in March")
        sheet = book.add_worksheet("Talk")
        sheet.write("B1", "Week 3")
        sheet.write_row("B3", ["Speaker", "Start", "Text"])
        sheet.write_row("B4", [7, None, "One\r\ntwo"])
        sheet.write("C4", datetime.time(0, 1, 2), book.add_format({"num_format": "h:mm:ss"}))
        sheet.write_row("B6", ["007", 63.5, 1234567890123456])
    assert read_timed_turns(stream.getvalue(), "misnamed.csv") == [
        ("7", 62, None, "One\ntwo"),
        ("007", 63.5, None, "1234567890123456"),
    ]


def test_any_table_gives_cells_as_text(tmp_path):
    (tmp_path / "a.csv").write_text("Scores\n\nkey;value\n007;1,5\n8;\n9;2\n10;3\n")
    header, rows = read_rows(tmp_path / "a.csv")
    assert (header, rows[:2]) == (["key", "value"], [["007", "1,5"], ["8", ""]])


def test_standard_input_is_recognised_by_content(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    (conversation,) = read("-")
    assert (conversation.id, conversation.source, len(conversation)) == ("stdin", None, 2)


def test_tilde_expands_as_in_shell(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "~draft.csv"):
        (tmp_path / name).write_text(CLEAN, encoding="utf-8")
    assert [call.path.name for call in discover_inputs(["~"]).calls] == ["a.csv", "~draft.csv"]
    assert len(load_corpus("~draft.csv").conversations) == 1
