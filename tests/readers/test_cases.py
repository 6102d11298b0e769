"""Small files with known results, and ordinary files from other programs."""

import json
import re
from pathlib import Path

import pytest

from emocue.core.errors import InputError
from emocue.readers import read
from emocue.text import language
from tests.readers.reading import sort_by_row

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))
pytestmark = pytest.mark.filterwarnings("error")


def read_english(path):
    actual = sort_by_row(read(path))
    if (code := language.detect_language(u.text for u in actual)) not in (None, "en"):
        raise InputError(f"The text is in {language.get_language_name(code)}.")
    return actual


@pytest.mark.parametrize("name", [name for name in EXPECTED if "rows" in EXPECTED[name]])
def test_read_case_gives_expected_rows(name):
    assert [[u.speaker, u.text] for u in read_english(CASES / name)] == EXPECTED[name]["rows"]


@pytest.mark.parametrize("name", [name for name in EXPECTED if "rows" not in EXPECTED[name]])
def test_read_invalid_case_names_cause(name):
    with pytest.raises(InputError) as caught:
        read_english(CASES / name)
    assert EXPECTED[name]["error_mentions"] in str(caught.value).replace(name, "")


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("excel_semicolons.csv", [(0.5, None), (3.25, None), (6, None)]),
        ("typed.txt", [(5, None), (9, None), (62, None)]),
        ("name_above.txt", [(3, None), (8, None), (72, None)]),
        ("split_sentence.srt", [(1, 4.5), (5, 6)]),
        ("asr_gaps.json", [(0, 2.1), (9, 9.6)]),
    ],
)
def test_read_case_keeps_times(name, times):
    assert [(u.start, u.end) for u in sort_by_row(read(CASES / name))] == times


@pytest.fixture
def transcripts(shared):
    return shared / "data" / "transcripts"


def list_words(path):
    return [(u.speaker, word) for u in read_english(path) for word in u.text.split()]


def test_read_aws_keeps_speaker_of_each_word(transcripts):
    path = transcripts / "aws__03-speaker-identification.json"
    results = json.loads(path.read_text())["results"]
    labels = [i["speaker_label"] for s in results["speaker_labels"]["segments"] for i in s["items"]]
    words = results["transcripts"][0]["transcript"].split()
    assert list_words(path) == list(zip(labels, words, strict=True))


def test_read_deepgram_keeps_speaker_of_each_word(transcripts):
    path = transcripts / "dgcaptions__dg_speakers.json"
    words = json.loads(path.read_text())["results"]["channels"][0]["alternatives"][0]["words"]
    assert list_words(path) == [(f"Speaker {w['speaker']}", w["punctuated_word"]) for w in words]


@pytest.mark.parametrize("name", ["assemblyai_utterances", "whisper_timestamped"])
def test_service_words_match_full_text(transcripts, name):
    path = transcripts / f"dgcaptions__{name}.json"
    assert [word for _, word in list_words(path)] == json.loads(path.read_text())["text"].split()


@pytest.mark.parametrize("name", ["zoom__meeting001_transcript.vtt", "podcast__buzzcast.srt"])
def test_long_subtitles_keep_each_word_once(transcripts, name):
    text = (transcripts / name).read_text(encoding="utf-8-sig")
    bare = re.sub(r"(?m)^WEBVTT|^\d+\n.* --> .*\n([A-Z]\w+( [A-Z]\w+)?: )?", "", text)
    assert [word for _, word in list_words(transcripts / name)] == bare.split()


@pytest.mark.parametrize(
    ("name", "speakers", "start", "end", "words"),
    [
        ("praatio__mary.TextGrid", {None}, 0.315, 1.518, 4),
        ("sktalk__file01.cha", {"MS. A", "BertramKIBBEL"}, 0, 25.746, 37),
        ("sktalk__file02.eaf", {"A", "B"}, 0, 9.66, 36),
        ("webvttpy__youtube_dl.vtt", {None}, 286.07, 305.069, 8),
        ("webvttpy__captions_with_bom.vtt", {None}, 0.5, 21.58, 12),
        ("webvttpy__sample.srt", {None}, 0.5, 23.88, 15),
        ("pysrt__bom-utf-16-le.srt", {None}, 6.5, 50, 111),
        ("pysrt__no-indexes.srt", {None}, 6.5, 50, 111),
        ("turnchunk__teams.vtt", {"Alice Chen", "Bob Ferreira"}, 1, 15.8, 33),
        ("turnchunk__whisperx_diarized.json", {"SPEAKER_00", "SPEAKER_01"}, 0.5, 12.6, 22),
        ("../calls/sample.stm", {"Diane", "Sheila"}, 6.68, 29.987, 81),
    ],
)
def test_read_real_file_keeps_speakers_times_and_words(
    transcripts, name, speakers, start, end, words
):
    actual = read_english(transcripts / name)
    assert {u.speaker for u in actual} == speakers
    assert (actual[0].start, actual[-1].end) == pytest.approx((start, end), abs=0.001)
    assert sum(len(u.text.split()) for u in actual) == words


def test_whatsapp_locales_give_same_utterances(transcripts):
    european = read_english(transcripts / "whatsapp__test_ddmmyy_24hrs.txt")
    assert len(european) == 7
    assert european == read_english(transcripts / "whatsapp__test_mmddyyyy_12hrs.txt")
