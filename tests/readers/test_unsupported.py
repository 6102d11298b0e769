import random

import pytest

from benchmarks.transcripts import compress_members
from emocue.core.errors import InputError
from tests.readers.reading import read_turns


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xff\xd8\xff\xe0 JFIF", "picture"),
        (b"GIF89a plain looking", "picture"),
        (b"%PDF-1.4\n1 0 obj\n", "PDF"),
        (b"\x1f\x8b\x08\0", "compressed"),
        (b"RIFF\1\2\3\4WAVEfmt ", "recording"),
        (random.Random(0).randbytes(5000), "binary"),
        (bytes(random.Random(0).choices(range(1, 128), k=5000)), "binary"),
        ("Ann: Hello there".encode("utf-16-le"), "binary"),
        (b'<?xml version="1.0"?>\n<svg><text>Ann: Hi</text></svg>', "SVG picture"),
        (b"<chat>\n<line>Ann: Hi</line>\n</chat>", "XML"),
        (b"SPKR-INFO a 1 <NA> <NA> <NA> unknown s <NA>\n", "RTTM"),
        (b"0.12 0.55 0.91\n0.13 0.52 0.88\n", "numbers"),
        (compress_members({"mimetype": "application/epub+zip"}), "unsupported format"),
        (compress_members({"call.wav": ""}), "no transcript"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_non_transcript_is_rejected_with_type(content, cause):
    with pytest.raises(InputError, match=cause):
        read_turns(content, "a.txt")


@pytest.mark.parametrize("name", ["BM", "ID3", "MZ", "PAR1"])
def test_name_that_resembles_signature_is_read(name):
    assert read_turns(f"{name}: Hi.\nBo: Yes.")[0] == (name, "Hi.")
