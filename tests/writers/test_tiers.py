"""The ELAN and TextGrid writers."""

from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue import writers
from emocue.core.conversation import Clip, Utterance
from emocue.core.errors import InputError, OutputError
from emocue.corpora import load_corpus
from emocue.corpora.relabelling import check_label_origin
from emocue.readers import read
from emocue.readers.annotations import elan, textgrid
from emocue.readers.document import Document
from tests.writers.samples import build_conversation, build_meeting, build_prediction

SUFFIXES = pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
TEXTS = st.sampled_from(["", "sil", "Yes", 'She said "<b>&amp;"', "two\nlines", "日本 🙂", "! 5"])
SPEAKERS = st.sampled_from([None, "Ann", "Tone", "A - text", 'Zoë "Z" <1>', "emotion", "tx@2"])
INPUTS = {
    ".eaf": """<ANNOTATION_DOCUMENT FORMAT="3.0" VERSION="3.0"><HEADER>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///a.wav" RELATIVE_MEDIA_URL="./a.wav" TIME_ORIGIN="1000"/>
</HEADER><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="0"/>
<TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="1500"/></TIME_ORDER>
<TIER TIER_ID="Ann" LINGUISTIC_TYPE_REF="t"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2">
<ANNOTATION_VALUE>Good morning.</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="gesture" PARENT_REF="Ann" LINGUISTIC_TYPE_REF="r"><ANNOTATION>
<REF_ANNOTATION ANNOTATION_ID="a2" ANNOTATION_REF="a1"><ANNOTATION_VALUE>nod</ANNOTATION_VALUE>
</REF_ANNOTATION></ANNOTATION></TIER><LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="t"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="r"/><CONTROLLED_VOCABULARY CV_ID="v"/>
</ANNOTATION_DOCUMENT>""",
    ".TextGrid": """File type = "ooTextFile"\nObject class = "TextGrid"\n0 3 <exists> 2
"IntervalTier" "Ann" 0 3 3 0 1 "" 1 2.5 "Good morning." 2.5 3 ""
"TextTier" "gesture" 0 3 1 1 "nod"\n""",
}


def list_turns(path):
    [conversation] = read(path)
    return {(u.text, u.speaker, u.start, u.end, u.emotion) for u in conversation.utterances}


def list_tiers(path):
    reader = elan if path.suffix == ".eaf" else textgrid
    tiers = reader.read_tiers(Document.open(path))
    return {tier.name: [(i.start, i.text) for i in tier.intervals if i.text] for tier in tiers}


def relabel_file(source, target, label):
    [conversation] = read(source)
    writers.save([[build_prediction(conversation, [label])]], target)


@SUFFIXES
@given(
    st.lists(
        st.tuples(TEXTS, SPEAKERS, st.integers(0, 9), st.integers(1, 4)), min_size=1, max_size=6
    )
)
def test_tiers_round_trip_overlapping_turns(tmp_path_factory, suffix, rows):
    utterances = [Utterance(text, name, n / 8, (n + length) / 8) for text, name, n, length in rows]
    prediction = build_prediction(build_conversation(*utterances))
    writers.save([[prediction]], path := tmp_path_factory.getbasetemp() / f"tiers{suffix}")
    assert list_turns(path) == {
        (t.text, t.speaker, t.start, t.end, t.emotion) for t in prediction.turns
    }


@SUFFIXES
@pytest.mark.parametrize("input_suffix", INPUTS)
def test_input_tiers_are_kept_through_repeated_runs(tmp_path, input_suffix, suffix):
    (source := tmp_path / f"in{input_suffix}").write_text(INPUTS[input_suffix])
    relabel_file(source, first := tmp_path / f"first{suffix}", "joy")
    relabel_file(first, second := tmp_path / f"second{suffix}", "fear")
    assert list_turns(first) == {("Good morning.", "Ann", 1, 2.5, "joy")}
    assert list_turns(second) == {("Good morning.", "Ann", 1, 2.5, "fear")}
    tiers = list_tiers(second)
    assert list_tiers(source).items() <= tiers.items()
    assert tiers["Ann - emotion (input)"] == [(1, "joy")]


def test_elan_output_has_unique_ids_schema_order_and_rebased_media(tmp_path):
    (tmp_path / "in.eaf").write_text(INPUTS[".eaf"])
    relabel_file(tmp_path / "in.eaf", tmp_path / "out" / "out.eaf", "joy")
    root = ElementTree.parse(tmp_path / "out" / "out.eaf").getroot()
    assert list(dict.fromkeys(child.tag for child in root)) == [
        *("HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "CONSTRAINT", "CONTROLLED_VOCABULARY")
    ]
    assert [a.get("ANNOTATION_ID") for a in root.iterfind("TIER/*/*")] == ["a1", "a2", "a3", "a4"]
    assert root.find("CONSTRAINT").get("DESCRIPTION")  # pympi requires it.
    assert root.find("HEADER/MEDIA_DESCRIPTOR").get("RELATIVE_MEDIA_URL") == "../a.wav"


def test_dependent_elan_tier_is_not_speech_in_textgrid(tmp_path):
    (tmp_path / "in.eaf").write_text(INPUTS[".eaf"].replace("gesture", "Deutsch"))
    relabel_file(tmp_path / "in.eaf", tmp_path / "out.TextGrid", "joy")
    assert list_tiers(tmp_path / "out.TextGrid")["Deutsch (input)"] == [(1, "nod")]
    assert len(list_turns(tmp_path / "out.TextGrid")) == 1


def test_elan_output_links_recording(tmp_path):
    utterance = Utterance("Hi\x01", "Ann", 0, 1, media=Clip(tmp_path / "call.wav", 0, 1))
    writers.save([[build_prediction(build_conversation(utterance))]], tmp_path / "out.eaf")
    media = ElementTree.parse(tmp_path / "out.eaf").find("HEADER/MEDIA_DESCRIPTOR")
    assert media.get("RELATIVE_MEDIA_URL") == "./call.wav"


def test_praat_opens_textgrid(tmp_path):
    parselmouth = pytest.importorskip("parselmouth")
    (tmp_path / "in.TextGrid").write_text(INPUTS[".TextGrid"].replace("Good", 'Güt ""'), "utf-8")
    relabel_file(tmp_path / "in.TextGrid", tmp_path / "out.TextGrid", "joy")
    grid = parselmouth.read(str(tmp_path / "out.TextGrid"))
    labels = [parselmouth.praat.call(grid, "Get label of interval", tier, 2) for tier in (3, 4)]
    assert labels == ['Güt " morning.', "joy"]
    assert parselmouth.praat.call(grid, "Get label of point", 2, 1) == "nod"


@SUFFIXES
def test_tiers_reject_untimed_and_multiple_conversations(tmp_path, suffix):
    with pytest.raises(OutputError, match="has no times"):
        writers.save([[build_prediction(build_meeting(2, timed=False))]], tmp_path / f"out{suffix}")
    with pytest.raises(OutputError, match="holds 1 conversation"):
        writers.save([[build_prediction(build_meeting(2))]] * 2, tmp_path / f"out{suffix}")


@SUFFIXES
@pytest.mark.parametrize(("label", "origin"), [("joy", "model"), ("fear", "corrected")])
def test_written_tiers_are_not_human_labels(tmp_path, suffix, label, origin):
    (source := tmp_path / f"in{suffix}").write_text(INPUTS[suffix])
    relabel_file(source, result := tmp_path / f"out{suffix}", "joy")
    result.write_bytes(result.read_bytes().replace(b"joy", label.encode()))
    assert [read(path)[0].label_origin for path in (source, result)] == ["input", origin]
    with pytest.raises(InputError, match="scored against itself"):
        check_label_origin(load_corpus(result), is_evaluation=True)
    check_label_origin(load_corpus(result, columns={"emotion": "emotion"}), is_evaluation=True)
