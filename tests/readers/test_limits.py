"""Input at and past the limits gets a result or a clear error, under caps on memory and time."""

import io
import re
import subprocess
import zipfile
import zlib

import numpy as np
import pytest

from benchmarks.transcripts import (
    FORMATS,
    Turn,
    compress_members,
    encode_transcript,
    encode_xlsx,
    make_turns,
    wrap_docx,
)
from emocue.core.errors import InputError
from emocue.pipeline.options import PredictOptions
from emocue.pipeline.sources import read_source
from emocue.readers import limits
from tests.readers.capped import read_with_limits
from tests.readers.reading import read_turns

MILLION = 10**6


@pytest.mark.parametrize("name", FORMATS)
def test_conversation_past_limit_is_rejected(name, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UTTERANCES", 5)
    assert len(read_turns(encode_transcript(name, make_turns(5)), name)) == 5
    with pytest.raises(InputError, match="more than 5 utterances"):
        read_turns(encode_transcript(name, make_turns(6)), name)


def test_python_list_past_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UTTERANCES", 5)
    with pytest.raises(InputError, match="more than 5 utterances"):
        read_source(["Hi"] * 6, PredictOptions())


def test_file_past_limit_is_rejected_unread(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    assert "limit of 1 GB" in read_with_limits(tmp_path / "huge.txt")


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_pipe_allocates_only_size(name):
    assert "2 utterances" in read_with_limits(name, input="Ann: Hi\nBo: Bye")


def test_unbounded_pipe_is_rejected_at_limit():
    with subprocess.Popen(["cat", "/dev/zero"], stdout=subprocess.PIPE) as source:
        call = "setattr(emocue.readers.limits, 'MAX_BYTES', 10**7) or emocue.read(path)"
        assert "limit of 0.01 GB" in read_with_limits("-", call=call, stdin=source.stdout)


def build_workbook(*changes):
    stream = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(encode_xlsx([Turn("Ann", 1, 2, "Hi")] * 100))) as source,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            xml = source.read(name)
            for old, new in changes:
                xml = re.sub(old, new, xml)
            target.writestr(name, xml)
    return stream.getvalue()


def test_workbook_over_unpacked_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", MILLION)
    with pytest.raises(InputError, match="unpacked"):
        read_turns(build_workbook((b"<sheetData>", b"<sheetData>" + b" " * MILLION)), "a.xlsx")


def build_bomb(member, *, declared_size=None):
    """Return a 1 MB zip file whose `member` unpacks to 1.1 GB, or claims `declared_size`."""
    compressor = zlib.compressobj(wbits=-15)
    block = compressor.compress(b" " * MILLION) + compressor.flush(zlib.Z_FULL_FLUSH)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(member, block * 1100 + compressor.flush())
        info = archive.getinfo(member)
        info.compress_type, info.file_size = zipfile.ZIP_DEFLATED, declared_size or 1100 * MILLION
    return stream.getvalue()


def build_nested_bomb():
    docx = build_bomb("word/document.xml", declared_size=400 * MILLION)
    return compress_members({f"{number}.docx": docx for number in range(3)})


NO_ADDRESSES = rb'<c r="\w+"', b"<c"
FAR_ROW = b'<row r="101"[^>]*>', b'<row r="1048576">' + b"<c><v>1</v></c>" * 99
EXTREMES = {
    "long string in every row.xlsx": (
        lambda: build_workbook((b">Hi<", b">" + b"a" * 11 * MILLION + b"<")),
        "unpacked, is larger than the limit",
    ),
    "last cell.xlsx": (lambda: build_workbook((b'"D101"', b'"XFD1048576"')), "column 16,384"),
    "stray cell.xlsx": (
        lambda: build_workbook((b'"D101"', b'"Z1000000"')),
        "1,000,000 and column 26",
    ),
    "stray row.xlsx": (lambda: build_workbook(NO_ADDRESSES, FAR_ROW), "row 1,048,576"),
    "no addresses.xlsx": (lambda: build_workbook(NO_ADDRESSES), "100 utterances"),
    "false extent.xlsx": (lambda: build_workbook((b"A1:D101", b"A1:XFD1048576")), "100 utterances"),
    "false count.xlsx": (
        lambda: build_workbook((b'Count="', b'Count="9999999999')),
        "100 utterances",
    ),
    "bomb.zip": (lambda: build_bomb("_chat.txt"), "unpacked, is larger than the limit"),
    "bomb.docx": (lambda: build_bomb("word/document.xml"), "unpacked, is larger than the limit"),
    "false size.zip": (lambda: build_bomb("_chat.txt", declared_size=99), "damaged"),
    "false size.docx": (lambda: build_bomb("word/document.xml", declared_size=99), "damaged"),
    "nested bomb.zip": (build_nested_bomb, "unpacked, is larger than the limit"),
    "bzip2.zip": (lambda: compress_members({"a.txt": "A: b"}, zipfile.ZIP_BZIP2), "not compressed"),
    "deep.docx": (lambda: wrap_docx("<w:p>" * MILLION), "levels deep"),
    "deep.ttml": (lambda: b"<tt>" + b"<div>" * MILLION, "levels deep"),
    "merged.xlsx": (
        lambda: build_workbook(
            (
                b"</sheetData>",
                b'</sheetData><mergeCells><mergeCell ref="A2:XFD1048576"/></mergeCells>',
            )
        ),
        "100 utterances",
    ),
    "deep.json": (lambda: b"[" * MILLION, "levels deep"),
    "deep.jsonl": (lambda: b'{"text": "Hi"}\n' + b'{"text":' * MILLION, "levels deep"),
    "deep.eaf": (lambda: b"<ANNOTATION_DOCUMENT>" + b"<a>" * MILLION, "levels deep"),
    "entity.eaf": (lambda: b'<!DOCTYPE a [<!ENTITY b "c">]><ANNOTATION_DOCUMENT>&b;', "entities"),
    "line.txt": (lambda: b"Ann: " + b"word " * MILLION, "1 utterances"),
    "cell.csv": (lambda: b"speaker,text\nAnn," + b"word " * MILLION, "1 utterances"),
    "wide.csv": (lambda: b"speaker,text" + b",a" * MILLION + b"\nAnn,Hi", "100,000 columns"),
    "commas.csv": (lambda: b"speaker,text\nAnn,Hi" + b"," * 31 * MILLION, "30,000,000 cells"),
    "blank.txt": (lambda: b"\n" * 31 * MILLION + b"Ann: Hi", "30,000,000 lines"),
    "settings.vtt": (lambda: b"0:01.0 --> 0:02.0" + b" a:b:c" * 50 + b" x\nHi", "no cue time"),
}


@pytest.mark.parametrize("name", EXTREMES)
def test_extreme_file_is_read_or_rejected_within_resource_limits(name, tmp_path):
    make, outcome = EXTREMES[name]
    (tmp_path / name).write_bytes(make())
    assert outcome in read_with_limits(tmp_path / name)


def test_memory_error_becomes_input_error(tmp_path):
    (tmp_path / "a.json").write_bytes(b"[" + b"[]," * 3 * MILLION + b"[]]")
    assert "a.json does not fit in the memory" in read_with_limits(
        tmp_path / "a.json", megabytes=150
    )


@pytest.mark.parametrize(("filled", "message"), [(0, "not a whole .npy"), (1, "100,000 columns")])
def test_array_that_declares_huge_size_is_rejected(filled, message, tmp_path):
    (tmp_path / "a.txt").write_text("Ann: Hi")
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (1, 100 * MILLION)}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(file.tell() + filled * 400 * MILLION)
    call = "emocue.load_corpus(path, features={'audio': others[0]})"
    assert message in read_with_limits(
        tmp_path / "a.txt", tmp_path / "a.npy", call=call, megabytes=1000
    )
