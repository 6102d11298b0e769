import base64
import json
from contextlib import suppress

import pytest
from starlette.testclient import TestClient
from websockets.exceptions import ConnectionClosed

from emocue.server import live
from emocue.server.app import create_app
from emocue.server.options import ServerOptions
from emocue.writers.rows import build_record
from tests.server.harness import PAIRS, TURNS, synthesize_wav, wait_until

END = json.dumps({"event": "end"})


def send_turn(socket, message):
    socket.send(json.dumps(message) if isinstance(message, dict) else message)
    return json.loads(socket.recv(60))


def stream_messages(server, messages, query=""):
    """Send `messages`, and return every response until the server closes the connection."""
    responses = []
    with server.connect_live(query) as socket, suppress(ConnectionClosed):
        for message in messages:
            socket.send(message)
        while True:
            responses.append(json.loads(socket.recv(120)))
    return [response for response in responses if response.get("event") != "warning"]


def join_texts(rows):
    return " ".join(row["text"] for row in rows).lower()


def test_connections_are_independent_sessions(server, base):
    first_session, second_session = base.live(), base.live()
    with server.connect_live() as first, server.connect_live() as second:
        for (speaker, text), turn in zip(PAIRS, reversed(TURNS), strict=True):
            expected = build_record(first_session.push(text, speaker))
            assert send_turn(first, f"{speaker}: {text}") == expected
            assert send_turn(second, turn) == build_record(second_session.push(**turn))
    wait_until(lambda: server.get_queue_length("live") == 0)


def test_pipelined_turns_are_answered_in_order(server):
    texts = ["One.", "And two. " * 5, "", "Three."]
    *rows, end = stream_messages(server, [*(json.dumps({"text": text}) for text in texts), END])
    assert ([row["text"] for row in rows], end) == (texts, {"event": "end"})


def test_turn_returns_other_fields_and_iso_offsets(server):
    with server.connect_live() as socket:
        send_turn(socket, {"text": "Hi.", "start": "2024-01-31T09:30:00Z"})
        row = send_turn(socket, {"text": "Yes.", "start": "2024-01-31T09:31Z", "id": 2, "error": 0})
    assert (row["start"], row["id"], row["input_error"]) == (60, 2, 0)
    assert "error" not in row


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[00:12] Ann: Yes: now.", ["Ann", 12, "Yes: now."]),
        ("Ann (1:02): Yes.", ["Ann", 62, "Yes."]),
        ("[10:31 AM] Speaker 1: Yes.", ["Speaker 1", None, "Yes."]),
        ("Ann: 10:30 is fine.", ["Ann", None, "10:30 is fine."]),
        ("At 4:30 I said: no.", [None, None, "At 4:30 I said: no."]),
    ],
)
def test_timed_line_keeps_speaker(server, line, expected):
    with server.connect_live() as socket:
        row = send_turn(socket, line)
    assert [row["speaker"], row["start"], row["text"]] == expected


def test_turn_with_clip_uses_audio(server):
    with server.connect_live() as socket:
        clip = base64.encodebytes(synthesize_wav()).decode()
        assert send_turn(socket, {"text": "Fine.", "audio": clip})["modalities"] == [
            "text",
            "audio",
        ]
    assert server.list_files() == []


def test_refused_turn_leaves_session_unchanged(server, tmp_path):
    clip = tmp_path / "clip.wav"
    clip.write_bytes(synthesize_wav())
    causes = {
        '{"text": ': "not JSON",
        '{"text": 7}': "'text'",
        '{"txt": "Hi"}': "neither 'text' nor 'audio'",
        '{"text": ' + "[" * 100_000: "nested too deeply",
        "a" * 1_000_001: "the limit is 1,000,000",
        json.dumps({"audio": str(clip)}): "opens no path",
        '{"audio": "bm90IHNvdW5k"}': "The turn's audio: it is damaged",
    }
    with server.connect_live() as socket:
        for message, cause in causes.items():
            assert cause in send_turn(socket, message)["error"]
        assert send_turn(socket, "Hello.")["index"] == 0


def test_pcm_stream_returns_rows_before_it_ends_and_stores_nothing(server, speech_pcm):
    pcm = speech_pcm + bytes(3 * 32000)
    with server.connect_live("sample_rate=16000") as socket:
        for offset in range(0, len(pcm), 3333):  # An odd size splits samples.
            socket.send(pcm[offset : offset + 3333])
        first = next(m for m in iter(lambda: json.loads(socket.recv(120)), None) if "text" in m)
        assert server.list_files() == []
        socket.send(END)
        assert [json.loads(message) for message in socket][-1] == {"event": "end"}
    assert "hello" in first["text"].lower()
    assert first["modalities"] == ["text", "audio"]
    assert first["speaker"]
    assert 0 <= first["start"] < first["end"] < 5
    wait_until(lambda: server.get_queue_length("streams") == 0)


@pytest.mark.parametrize(
    ("ending", "cause"), [([b"\0", END], "within a sample"), (["AAAA"], "A text message")]
)
def test_malformed_stream_returns_rows_and_then_error(server, speech_pcm, ending, cause):
    *rows, last = stream_messages(server, [speech_pcm, *ending])
    assert "hello" in join_texts(rows)
    assert cause in last["error"]


@pytest.mark.parametrize(
    ("query", "messages", "cause"),
    [
        ("", [synthesize_wav(0.1)], "header of a file format"),
        ("", [b"\x1aE\xdf\xa3 webm"], "header of a file format"),
        ("channels=3", [bytes(12)], "the channels option is 3"),
        ("sample_rate=5", [bytes(12)], "the sample_rate option is 5"),
        ("sample_rate=fast", [], "'sample_rate'"),
        ("rate=8000", [], "'rate'"),
    ],
    ids=["wav", "webm", "channels", "low rate", "invalid rate", "unknown parameter"],
)
def test_unsupported_audio_format_is_refused(server, query, messages, cause):
    [response] = stream_messages(server, messages, query)
    assert cause in response["error"]


def test_stalled_stream_returns_rows_and_then_error(base, speech_pcm, tmp_path, monkeypatch):
    monkeypatch.setattr(live, "AUDIO_IDLE_TIMEOUT_SECONDS", 0.1)
    app = create_app(base, ServerOptions(whisper="tiny"), tmp_path, pytest.fail)
    rows = []
    with TestClient(app, "http://localhost").websocket_connect("ws://localhost/live") as socket:
        socket.send_bytes(speech_pcm)
        while "error" not in (message := socket.receive_json()):
            rows += [message] * ("text" in message)
    assert "hello" in join_texts(rows)
    assert "cut off" in message["error"]
