"""Small exports of other programs, each with its result in `exports/expected.json`."""

import json
from pathlib import Path

import pytest

from emocue.core.errors import InputError
from emocue.readers import read

EXPORTS = Path(__file__).parent / "exports"
EXPECTED = json.loads((EXPORTS / "expected.json").read_text(encoding="utf-8"))
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", [name for name in EXPECTED if "rows" in EXPECTED[name]])
def test_read_export_gives_expected_rows(name):
    expected = EXPECTED[name]
    conversations = read(EXPORTS / name)
    turns = sorted((u.row, i, u) for c in conversations for i, u in enumerate(c.utterances))
    assert [[u.speaker, " ".join(u.text.split())] for *_, u in turns] == expected["rows"]
    if "starts" in expected:
        assert [u.start for *_, u in turns] == pytest.approx(expected["starts"], abs=0.01)
    if "indexes" in expected:
        assert [index for _, index, _ in turns] == expected["indexes"]
    if "conversations" in expected:
        assert len(conversations) == expected["conversations"]


@pytest.mark.parametrize("name", [name for name in EXPECTED if "rows" not in EXPECTED[name]])
def test_read_non_transcript_names_cause(name):
    with pytest.raises(InputError) as caught:
        read(EXPORTS / name)
    assert EXPECTED[name]["error_mentions"] in str(caught.value).replace(name, "").lower()
