"""Requests within the size limit that would still exhaust the server's memory."""

import gzip
import io
import json
import resource

import pytest
import xlsxwriter

from tests.server.harness import TURNS


@pytest.fixture
def memory_limited(server):
    """The server, with 400 MB of memory to spare. It must still respond afterwards."""
    original = server.process.rlimit(resource.RLIMIT_DATA)
    limit = server.process.memory_info().data + 400 * 10**6
    server.process.rlimit(resource.RLIMIT_DATA, (limit, original[1]))
    yield server
    server.process.rlimit(resource.RLIMIT_DATA, original)
    assert server.http.post("/predict", json={"turns": TURNS}).status_code == 200


def get_limit_error(response):
    assert response.status_code == 413, response.text[:200]
    return response.json()["error"]


def build_workbook(texts):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet().write_column(0, 0, ["text", *texts])
    return file.getvalue()


def test_json_with_too_many_values_is_refused_before_parsing(memory_limited):
    body = b"[" + b"[]," * 10**7 + b"[]]"
    assert "10,000,000 commas" in get_limit_error(
        memory_limited.http.post("/predict", content=body)
    )
    assert "10,000,000 commas" in get_limit_error(memory_limited.upload_file("a.json", body))


def test_turn_limit_counts_all_conversations(memory_limited):
    half = b'{"turns": [' + b'{"text": ""},' * 500_000 + b'{"text": ""}]}'
    body = b'{"conversations": [%s, %s]}' % (half, half)
    assert "1,000,000 turns" in get_limit_error(memory_limited.http.post("/predict", content=body))
    table = b"conversation,text\n" + b"a,No\nb,No\nc,No\n" * 700_000
    assert "2,000,000 lines" in get_limit_error(memory_limited.upload_file("a.csv", table))


def test_oversized_turn_is_named_in_error(memory_limited):
    text = "we waited all day, " * 499_999 + "we waited all week."
    for response in (
        memory_limited.http.post("/predict", json={"turns": [{"text": "Hi"}, {"text": text}]}),
        memory_limited.upload_file("a.csv", f"text\nHi\n{text}\n".encode()),
    ):
        assert "Turn 2 has 9,500,000 characters" in get_limit_error(response)


def test_size_limit_applies_to_unpacked_workbook(restricted):
    distinct = build_workbook(f"{n} {'no ' * 10_000}" for n in range(40))
    assert "a.xlsx, unpacked, is larger" in get_limit_error(
        restricted.upload_file("a.xlsx", distinct)
    )
    repeated = build_workbook(["no " * 10_000] * 40)
    assert "text of the turns is larger" in get_limit_error(
        restricted.upload_file("a.xlsx", repeated)
    )


def test_compressed_body_is_refused(server):
    body = gzip.compress(json.dumps({"turns": TURNS}).encode())
    response = server.http.post("/predict", content=body, headers={"Content-Encoding": "gzip"})
    assert response.status_code == 415


def test_memory_error_returns_503(memory_limited):
    body = b"[" + b'{"a": 0},' * 4_000_000 + b"0]"
    response = memory_limited.http.post("/predict", content=body)
    assert response.status_code == 503
    assert "ran out of memory" in response.json()["error"]


def test_fields_that_rows_repeat_are_limited(restricted):
    distinct = [{"text": "", f"field{index}": 1} for index in range(101)]
    assert "100 distinct field names" in get_limit_error(restricted.post_json(turns=distinct))
    turn = {"text": "It is late. We must go. Are you ready?", "note": "x" * 400_000}
    assert restricted.post_json(turns=[turn]).status_code == 200
    assert "other fields" in get_limit_error(restricted.post_json(turns=[turn], sentences=True))
