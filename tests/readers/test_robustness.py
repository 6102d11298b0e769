"""Properties of every format: round trips, and the handling of damaged files."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.transcripts import FORMATS, Turn, encode_transcript, make_turns
from emocue.core.errors import InputError
from tests.readers.reading import read_timed_turns, read_utterances

pytestmark = pytest.mark.filterwarnings("ignore::emocue.core.errors.EmocueWarning")
SENTENCES = st.lists(st.sampled_from(["café", "it’s", "12", "well,", "😀", "None"]), max_size=9)
TEXTS = st.text(
    st.characters(exclude_categories=["Cs", "Cc", "Cn", "Z"]) | st.sampled_from(' \n",')
)
INSERTIONS = [b"", b"\n", b"\r", b":", b'"', b",", b"\t", b"null", b"[]", b"<", b"9" * 30, b"\xff"]
REPLACEMENTS = [None, True, 10**400, "", "x", [], [[]], [1], {}, [{}]]
MUTATION_COUNT = 60
IN_PROCESS_FORMATS = [name for name in FORMATS if name != "table.parquet"]
"""Parquet starts a process for each file, so it has tests of its own with fewer cases."""


@pytest.mark.parametrize("name", IN_PROCESS_FORMATS)
@settings(max_examples=10)
@given(st.lists(SENTENCES, min_size=2, max_size=5))
def test_round_trip_keeps_text_speakers_and_times(name, sentences):
    _, missing_fields, speakers = FORMATS[name]
    turns = [
        Turn(speakers[i % 2], 4000.0 * i, 4000.0 * i + 2.25, " ".join(["So", *words, "yes."]))
        for i, words in enumerate(sentences)
    ]
    expected = [turn._replace(**dict.fromkeys(missing_fields)) for turn in turns]
    # The name has no suffix, so the format must be detected from the content.
    assert read_timed_turns(encode_transcript(name, turns), "upload") == expected


@pytest.mark.parametrize("name", ["table.csv", "table.jsonl", "table.xlsx"])
@settings(max_examples=25)
@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_table_keeps_any_text(name, texts):
    turns = [Turn("Ann", 1, 2, text.strip()) for text in texts]
    assert read_timed_turns(encode_transcript(name, turns), "upload") == turns


def read_or_reject(content, name):
    """Return the texts of valid utterances, or None after an InputError that names the file."""
    try:
        utterances = read_utterances(content, name)
    except InputError as error:
        message = str(error)
    else:
        assert [u.row for u in utterances] == list(range(len(utterances)))
        json.dumps([(u.speaker, u.start, u.end, u.text) for u in utterances], allow_nan=False)
        return [u.text for u in utterances]
    assert name in message
    return None


@pytest.mark.parametrize("name", IN_PROCESS_FORMATS)
def test_damaged_file_is_read_or_rejected(name):
    turns = make_turns(4, length=12)
    original, rng = encode_transcript(name, turns), random.Random(0)
    results = []
    for _ in range(MUTATION_COUNT):
        data = bytearray(original)
        for _ in range(rng.choice([1, 1, 3])):
            offset, insertion = rng.randrange(len(data)), rng.choice(INSERTIONS)
            data[offset : offset + rng.choice([0, 1, len(insertion), 30])] = insertion
        results.append(read_or_reject(bytes(data), name))
    # Local damage must not always cost the whole file, nor its undamaged turns.
    assert any(texts and sum(t.text in texts for t in turns) >= 3 for texts in results)


def iterate_slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from iterate_slots(node[key])


@pytest.mark.parametrize("name", [name for name in FORMATS if name.endswith(".json")])
def test_json_with_wrong_types_is_read_or_rejected(name):
    turns = make_turns(2, length=1)
    root = json.loads(encode_transcript(name, turns))
    results = []
    for node, key in iterate_slots(root):
        original = node[key]
        for node[key] in REPLACEMENTS:
            results.append(read_or_reject(json.dumps(root), name))
        node[key] = original
    assert [turn.text for turn in turns] in results
    assert None in results


@given(st.text(":0159 \n\t[]()-.,Aa*>#"), st.sampled_from(["a.txt", "a.csv", "a.vtt", "a.cha"]))
def test_any_text_is_read_or_rejected(text, name):
    read_or_reject(text, name)
    # After two ordinary turns, the same text is never a reason to reject or lose them.
    texts = read_or_reject(f"Ann: Where is it?\nBo: It is lost.\nAnn: Why? {text}", "a.txt")
    assert " ".join(texts).count("It is lost.") == 1
