import csv
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from emocue.readers import read_bytes
from emocue.server.responses import MEDIA_TYPES
from emocue.writers.rows import build_record
from tests.server.harness import PAIRS, PLAIN_TEXT, TIMED_CSV, TURNS, parse_form, synthesize_wav


def test_json_rows_equal_library_rows(server, base):
    response = server.http.post("/predict", json={"turns": TURNS}).json()
    assert response == {
        "rows": [build_record(turn) for turn in base.predict(PAIRS)],
        "warnings": [],
    }


def test_conversations_are_labelled_independently(server):
    conversations = [{"id": "a", "turns": TURNS[:2]}, {"turns": TURNS[2:]}]
    rows = server.http.post("/predict", json={"conversations": conversations}).json()["rows"]
    separate = server.http.post("/predict", json={"turns": TURNS[2:]}).json()["rows"]
    assert [row["conversation"] for row in rows] == ["a", "a", "2", "2"]
    assert rows[2:] == [row | {"conversation": "2"} for row in separate]


def test_explain_adds_ablations(server):
    request = {"turns": TURNS, "explain": True, "modalities": ["text"]}
    rows = server.http.post("/predict", json=request).json()["rows"]
    assert rows[1]["without"]["context"].keys() == rows[1]["probabilities"].keys()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"Ann: hello", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (json.dumps(dict.fromkeys(range(101))), "101 keys"),
        (json.dumps({"turns": [{"text": "Hi", "speaker": "A" * 1001}]}), "turns.0.speaker"),
        (b"[]", "JSON object"),
        (b'{"turns": [{"text": "Hi", "score": NaN}]}', "NaN"),
        (b'{"turns": [{"text": "Hi", "start": "noon"}]}', "ISO 8601"),
        (b'{"turns": [{"text": "", "start": 1, "end": "2024-01-31T09:30"}]}', "mixes seconds"),
        (
            b'{"turns": [{"text": "", "start": "2024-01-31T09:30Z", "end": "2024-01-31T09:31"}]}',
            "UTC offset",
        ),
        (b"{}", "exactly one of 'turns', 'messages', 'conversations'"),
        (b'{"turns": [{"text": "Hi"}, {"txt": "Hi"}]}', "turns.1.text"),
        (b'{"turns": [{"text": "Hi", "start": NaN}]}', "turns.0.start"),
        (b'{"turns": [{"text": "Hi"}], "modalities": ["visual"]}', "visual"),
        (json.dumps({"conversations": [{"id": "a", "turns": TURNS}] * 2}), "the id 'a'"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_invalid_request_returns_cause(server, body, cause):
    response = server.http.post("/predict", content=body)
    assert response.status_code == 422
    assert cause in response.json()["error"]


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_lone_surrogate_is_accepted(server, format):
    turn = {"text": "Oh \ud83d \0", "speaker": "\udc00", "start": 1, "tags": ["\ud83d"]}
    body = json.dumps({"turns": [turn]})
    assert server.http.post("/predict", params={"format": format}, content=body).status_code == 200


def test_input_moved_to_long_queue_is_complete(server):
    turns = [{"text": ""}] * 300 + TURNS
    table = b"speaker,text\n" + b"Ann,\n" * 300 + b"Bo,Hello.\n" * 4
    for response in (
        server.http.post("/predict", json={"turns": turns}),
        server.upload_file("a.csv", table),
    ):
        assert [row["index"] for row in response.json()["rows"]] == list(range(304))


def test_uploaded_table_keeps_row_order_and_columns(server):
    table = b"conversation,Said,Ticket\n1,You came!,007\n2,Go away.,008\n1,I had to.,009\n"
    rows = server.upload_file("t.csv", table, column="text=Said").json()["rows"]
    assert [(row["conversation"], row["Ticket"]) for row in rows] == [
        ("1", "007"),
        ("2", "008"),
        ("1", "009"),
    ]


@pytest.mark.parametrize("format", ["jsonl", "csv", "xlsx", "parquet", "vtt", "eaf", "textgrid"])
def test_file_formats_round_trip(server, format):
    response = server.upload_file("call.csv", TIMED_CSV, format=format)
    [conversation] = read_bytes(response.content, f"out.{format}")
    assert [(u.speaker, u.start) for u in conversation.utterances] == [("Ann", 0), ("Bo", 1)]


def test_unsuitable_format_returns_cause(server):
    response = server.upload_file("chat.txt", PLAIN_TEXT, format="vtt")
    assert response.status_code == 422
    assert "no times" in response.json()["error"]


def test_paired_recording_is_used_and_its_path_is_hidden(server):
    media = ("call.wav", synthesize_wav())
    rows = server.upload_file("call.csv", TIMED_CSV, media=media).json()["rows"]
    assert [row["modalities"] for row in rows] == [["text", "audio"]] * 2
    for format in ("json", "csv", "html"):
        assert (
            "emocue-"
            not in server.upload_file("call.csv", TIMED_CSV, media=media, format=format).text
        )
    assert server.list_files() == []


def test_headerless_recording_is_transcribed(server, speech_pcm):
    response = server.upload_file("Monday's call.SLN16", speech_pcm, speakers="1")
    rows = response.json()["rows"]
    assert "hello" in " ".join(row["text"] for row in rows).lower()
    assert {row["conversation"] for row in rows} == {"Monday's call"}
    assert "emocue-" not in response.text
    assert server.list_files() == []


def test_damaged_recording_error_uses_upload_name(server):
    response = server.upload_file("C:\\calls\\mine.mp3", b"not sound")
    assert response.status_code == 422
    assert response.json()["error"].startswith("mine.mp3: it is damaged")
    assert server.list_files() == []


def test_concurrent_clients_get_own_rows_and_warnings(server, base):
    def build_pairs(client):
        return [(f"P{client}", f"{PAIRS[client % 4][1]} Number {client}."), PAIRS[client // 8]]

    def send_request(client):
        if client % 2:
            turns = [{"speaker": speaker, "text": text} for speaker, text in build_pairs(client)]
            return server.http.post("/predict", json={"turns": turns}).json()
        # Only the first turn has a time, so the subtitles warn, naming the conversation.
        turns = [{"text": "Yes.", "start": 1}, {"text": "No."}]
        request = {"conversations": [{"id": f"c{client}", "turns": turns}]}
        response = server.http.post("/predict?format=vtt", json=request)
        return json.loads(response.headers["Emocue-Warnings"])

    expected = [
        {"rows": [build_record(turn) for turn in base.predict(build_pairs(client))], "warnings": []}
        if client % 2
        else [f"The output omits 1 untimed turn of conversation 'c{client}'."]
        for client in range(32)
    ]
    with ThreadPoolExecutor(32) as clients:
        assert list(clients.map(send_request, range(32))) == expected
    assert "omits" not in server.read_log()


def test_other_fields_are_returned_with_their_types(server):
    fields = {"id": 7, "tags": ["a", {"b": None}], "urgent": True, "code": "007"}
    turns = [TURNS[0] | fields | {"emotion": "mine"}, TURNS[1]]
    form = parse_form(server.post_json(["json", "jsonl", "csv"], turns=turns))
    first, second = rows = json.loads(form["json"])["rows"]
    assert first.items() >= (fields | {"input_emotion": "mine"}).items()
    assert second["id"] is None
    assert list(map(json.loads, form["jsonl"].splitlines())) == rows
    cells = next(csv.DictReader(form["csv"].decode("utf-8-sig").splitlines()))
    assert [cells[name] for name in fields] == ["7", '["a", {"b": null}]', "true", "007"]


def test_conversation_field_groups_turns_and_keeps_row_order(server):
    turns = [turn | {"conversation": index % 2} for index, turn in enumerate(TURNS)]
    rows = server.post_json(turns=turns).json()["rows"]
    assert [(row["conversation"], row["index"]) for row in rows] == [
        (name, index) for index in (0, 1) for name in "01"
    ]


@pytest.mark.parametrize(("field", "column"), [("start", "input_start"), ("timestamp",) * 2])
def test_iso_times_become_offsets_and_decide_order(server, field, column):
    times = ["2024-01-31T11:31:00+02:00", "2024-01-31T09:30:02.500Z", "2024-01-31 09:30Z"]
    turns = [turn | {field: time} for turn, time in zip(TURNS, times, strict=False)]
    rows = server.post_json(turns=turns).json()["rows"]
    assert [(row["start"], row["index"]) for row in rows] == [(60, 2), (2.5, 1), (0, 0)]
    assert [row[column] for row in rows] == times


def test_messages_equal_turns(server):
    messages = [{"role": speaker, "content": text} for speaker, text in PAIRS]
    messages[1]["content"] = [{"type": "text", "text": PAIRS[1][1]}, {"type": "image_url"}]
    assert server.post_json(messages=messages).json() == server.post_json(turns=TURNS).json()


def test_sentences_have_their_turn_and_its_fields(server):
    text = "I was so happy when we arrived. Then the house burned down and I cried."
    rows = server.post_json(turns=[TURNS[1], {"text": text, "id": "b"}], sentences=True).json()
    assert [(row["turn"], row["id"]) for row in rows["rows"]] == [(0, None), (1, "b"), (1, "b")]
    rows = server.upload_file("a.txt", f"Ann: {text}".encode(), sentences="true").json()
    assert [row["turn"] for row in rows["rows"]] == [0, 0]


def test_unsupported_language_does_not_fail_request(server):
    # Tajik, which no bundled model reads.
    text = "Ман имрӯз хеле хурсанд ҳастам, зеро бо дӯстони худ дар шаҳри Душанбе вохӯрдам."
    conversations = [{"id": "tg", "turns": [{"text": text}] * 4}, {"id": "en", "turns": TURNS}]
    form = parse_form(server.post_json(["json", "html"], conversations=conversations))
    response = json.loads(form["json"])
    labels = [(row["language"], row["model"], bool(row["emotion"])) for row in response["rows"]]
    assert labels == [("tg", None, False)] * 4 + [("en", "base", True)] * 4
    assert "conversation tg" in response["warnings"][0]
    assert b"conversation tg" in form["html"]
    assert "`" not in response["warnings"][0]


def test_unsuitable_format_does_not_fail_other_formats(server):
    form = parse_form(server.upload_file("chat.txt", PLAIN_TEXT, format=["vtt", "csv"]))
    assert b"no times" in form["vtt.error"]
    assert form["csv"] == server.upload_file("chat.txt", PLAIN_TEXT, format="csv").content


def test_error_names_request_option(server):
    error = server.upload_file("a.csv", b"speaker,start,Said\nAnn,1,Hi\nBo,2,Hello\n").json()[
        "error"
    ]
    assert "the column option text=NAME" in error
