import os
import pickle
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.core.errors import InputError
from emocue.corpora import load_corpus
from emocue.corpora.iemocap import USUAL_DEV
from emocue.corpora.unpickling import load_pickle
from tests.corpora.files import pickle_fields, write_pickle
from tests.readers.capped import read_with_limits

SIX = ["joy", "sadness", "neutral", "anger", "excited", "frustrated"]
MELD = ["neutral", "surprise", "fear", "sadness", "joy", "disgust", "anger"]
SCORES = [-2.33, 0.0, 0.67], ["highly negative", "neutral", "weakly positive"]


@pytest.mark.parametrize(
    ("length", "widths", "name", "labels", "emotions"),
    [
        (12, (1024, 1582, 342), "iemocap6", range(6), SIX),
        (14, (1024, 300, 342), "meld", range(7), MELD),
        (13, (1024, 300, 342), "meld", range(7), MELD),
        (9, (1024, 100, 512), "iemocap4", range(4), SIX[:4]),
        (9, (1024, 384, 35), "mosei", *SCORES),
        (9, (100, 1582, 342), "iemocap6", range(4), SIX[:4]),
        (9, (100, 100, 512), "iemocap6", range(6), SIX),
        (10, (600, 300, 342), "meld", range(7), MELD),
    ],
)
def test_every_published_layout_is_recognised(tmp_path, length, widths, name, labels, emotions):
    fields = pickle_fields(length, labels, widths, one_hot=name == "meld")
    corpus = load_corpus(write_pickle(tmp_path / "features", fields))

    assert corpus.name == name
    assert [c.id for c in corpus.train] == ["a", "b", "c"]
    (tested,) = corpus.test
    assert [u.emotion for u in tested.utterances] == emotions
    assert [u.speaker for u in tested.utterances[:2]] == (
        ["0", "3"] if name == "meld" else ["M", "F"]
    )
    assert tested.utterances[1].text == "Line 1."
    actual = [(f.values.shape[1], f.values[0, 0]) for f in tested.features.values()]
    assert actual == list(zip(widths, (1, 5, 6), strict=True))
    if length == 14:
        assert [u.sentiment for u in tested.utterances[:3]] == ["neutral", "positive", "negative"]


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol_is_read_with_any_suffix(tmp_path, protocol):
    fields = list(pickle_fields(9, np.arange(6)))
    fields[2], fields[8] = defaultdict(list, fields[2]), np.array(fields[8])
    (tested,) = load_corpus(write_pickle(tmp_path / "x.bin", fields, protocol)).test
    assert [u.emotion for u in tested.utterances] == SIX
    assert (tested.features["audio"].values == 5).all()


@pytest.mark.parametrize("protocol", [4, 5])
def test_transposed_arrays_keep_values(tmp_path, protocol):
    values = np.arange(24, dtype=np.float32).reshape(6, 4)
    permuted = np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2)  # Neither C nor Fortran order.
    fields = list(pickle_fields(9, range(6)))
    fields[0] = {"unused": permuted}
    fields[4] = dict.fromkeys(fields[4], values.T.copy().T)
    path = write_pickle(tmp_path / "x.pkl", fields, protocol)
    np.testing.assert_equal(load_corpus(path).test[0].features["audio"].values, values)
    np.testing.assert_equal(np.asarray(load_pickle(path)[0]["unused"]), permuted)


def test_pickle_from_numpy_1_is_read(tmp_path):
    data = pickle.dumps(pickle_fields(12, range(6)), 2).replace(b"numpy._core", b"numpy.core")
    (tmp_path / "old.pkl").write_bytes(data)
    assert load_corpus(tmp_path / "old.pkl").name == "iemocap6"


def test_pickle_that_names_another_callable_is_rejected_and_nothing_runs(tmp_path):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = write_pickle(tmp_path / "x.pkl", (*pickle_fields(9, range(6)), Planted()))
    with pytest.raises(InputError, match=r"refused.*mkdir"):
        load_corpus(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", [np.load, eval, getattr, np.memmap])
def test_naming_callable_is_enough_to_be_rejected(tmp_path, name):
    with pytest.raises(InputError, match="refused"):
        load_corpus(write_pickle(tmp_path / "x.pkl", (name,)))


def test_ambiguous_pickle_error_names_layout(tmp_path):
    path = write_pickle(tmp_path / "x.pkl", pickle_fields(9, range(4)))
    with pytest.raises(InputError, match='`layout="iemocap6"` or `layout="iemocap4"`'):
        load_corpus(path)
    assert load_corpus(path, layout="iemocap4").name == "iemocap4"


def test_layout_that_labels_contradict_is_rejected(tmp_path):
    path = write_pickle(tmp_path / "x.pkl", pickle_fields(9, range(6)))
    with pytest.raises(InputError, match="run from 0 to 5, are not those of iemocap4"):
        load_corpus(path, layout="iemocap4")


def test_unknown_or_inconsistent_pickle_error_names_cause(tmp_path):
    short, absent = pickle_fields(9, range(6)), pickle_fields(9, range(6))
    short[4]["b"] = short[4]["b"][:2]
    del absent[5]["c"]
    for content, cause in [
        ({"train": 1}, "holds a dict"),
        ((1, 2), "has 2 fields"),
        ((1,) * 9, "position of 'speakers'"),
        (short, "dialogue 'b', field 'audio': 2 entries for 6 labels"),
        (absent, "dialogue 'c', field 'visual': missing"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_corpus(write_pickle(tmp_path / "x.pkl", content))


@given(st.floats(0, 0.999))
def test_truncated_pickle_is_rejected(tmp_path_factory, share):
    data = pickle.dumps(pickle_fields(9, range(6)))
    path = tmp_path_factory.getbasetemp() / "cut.pkl"
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(InputError, match="damaged or truncated"):
        load_corpus(path)


class Overstated:
    def __reduce__(self):
        make, arguments, _ = np.empty(0).__reduce__()
        return make, arguments, (1, (10**7,), np.dtype(object), False, [])


@pytest.mark.parametrize(
    "data",
    [
        pickle.PROTO + b"\4" + pickle.BINBYTES8 + (10**12).to_bytes(8, "little") + pickle.STOP,
        pickle.PROTO + b"\4" + pickle.FRAME + (10**12).to_bytes(8, "little") + pickle.STOP,
        pickle.EMPTY_LIST + pickle.LONG_BINPUT + (10**9).to_bytes(4, "little") + pickle.STOP,
        pickle.dumps(Overstated()),
        pickle.dumps(np.empty((10**12, 0)), 5),
    ],
    ids=["bytes", "frame", "memo", "array of objects", "array without columns"],
)
def test_pickle_that_declares_huge_size_is_rejected(tmp_path, data):
    (tmp_path / "x.pkl").write_bytes(data)
    assert "damaged or truncated" in read_with_limits(
        tmp_path / "x.pkl", call="emocue.load_corpus(path)"
    )


def test_python_2s_strings_are_read_as_latin_1(tmp_path):
    data = pickle.dumps(pickle_fields(9, range(6)), 0).replace(b"VLine 0.", rb"S'Caf\xe9'")
    (tmp_path / "old.pkl").write_bytes(data)
    assert load_corpus(tmp_path / "old.pkl").test[0].utterances[0].text == "Café"


def test_infinite_measures_are_left_to_be_imputed(tmp_path):
    fields = pickle_fields(9, SCORES[0])
    fields[4]["d"] = np.array([[-np.inf, 1, 1, 1], [np.nan] * 4, [1] * 4])
    audio = load_corpus(write_pickle(tmp_path / "x.pkl", fields)).test[0].features["audio"]
    assert np.isnan(audio.values[0, 0])
    assert audio.present.tolist() == [True, False, True]


def test_usual_dev_dialogues_are_split_from_train(tmp_path):
    fields = pickle_fields(12, range(6), keys=(*USUAL_DEV, "Ses01F_impro01", "Ses05F_impro01"))
    corpus = load_corpus(write_pickle(tmp_path / "x.pkl", fields))
    assert {c.id for c in corpus.dev} == USUAL_DEV
    assert [c.id for c in corpus.train] == ["Ses01F_impro01"]


def test_meld_dev_is_split_only_if_size_matches(tmp_path):
    keys = (0, *range(1039, 1154))
    fields = pickle_fields(10, [0] * 9, keys=keys)
    assert not load_corpus(write_pickle(tmp_path / "x.pkl", fields)).dev
    for field, longer in zip(fields[:7], pickle_fields(10, [0] * 92, keys=keys), strict=False):
        field[1039] = longer[1039]
    assert sum(map(len, load_corpus(write_pickle(tmp_path / "x.pkl", fields)).dev)) == 1109
