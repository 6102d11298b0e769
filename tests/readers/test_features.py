import numpy as np
import pytest

from emocue.core.errors import InputError
from emocue.readers import read
from emocue.readers.features import attach_features

DATA = "Dialogue_ID,Utterance_ID,text,duration\n007,0,a,1\n7,0,b,1\n007,1,c,1\n"
BY_SPLIT = "split,Dialogue_ID,Utterance_ID,pitch\ntrain,7,0,1\ntest,7,0,2\n"


@pytest.fixture
def attach_audio(tmp_path):
    def audio(features, data=DATA, name="data.csv"):
        (tmp_path / name).write_text(data)
        if isinstance(features, str):
            (path := tmp_path / "audio.csv").write_text(features)
        else:
            np.save(path := tmp_path / "audio.npy", features)
        return [
            c.features["audio"] for c in attach_features(read(tmp_path / name), {"audio": path})
        ]

    return audio


def test_array_follows_rows_of_interleaved_conversations(attach_audio):
    first, second = attach_audio(np.array([[0], [1], [2]]))
    assert (first.values.tolist(), second.values.tolist()) == ([[0], [2]], [[1]])


def test_table_joins_on_ids_and_marks_what_is_missing(attach_audio):
    table = "dialogue id;utterance_id;emotion;duration;pitch\n007;1;joy;2,5;inf\n7;0;joy;;3\n"
    first, second = attach_audio(table)
    assert first.columns == ("duration", "pitch")
    assert first.present.tolist() == [False, True]
    np.testing.assert_equal(first.values[1], [2.5, np.nan])
    np.testing.assert_equal(second.values, [[np.nan, 3]])


def test_table_joins_on_names_of_media_files(attach_audio):
    (only,) = attach_audio("file,pitch\nx/b.wav,2\nx/a.wav,1\n", "media\na.opus\nb.opus\n")
    assert only.values.tolist() == [[1], [2]]


def test_data_files_name_can_say_which_split_it_is(attach_audio):
    assert attach_audio(BY_SPLIT, name="test_sent_emo.csv")[1].values.tolist() == [[2]]
    with pytest.raises(InputError, match=r"line 3: Dialogue_ID='7'.*Add a 'split' column"):
        attach_audio(BY_SPLIT, name="latest.csv")


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (np.zeros((4, 2)), r"shape \[4, 2\], but the data has 3"),
        (np.zeros(3), r"shape \[3\]"),
        (np.array([["a"]] * 3), "not numbers"),
        (np.array([[{}]] * 3), "not a whole .npy array of numbers"),
        ("Dialogue_ID,Utterance_ID,pitch\n7,0,high\n", "line 2: 'high' in the column 'pitch'"),
        ("Dialogue_ID,Utterance_ID,pitch\n8,0,1\n", "matches no utterance"),
        ("Dialogue_ID,pitch\n007,1\n", "fits several utterances"),
        ("pitch,loudness\n1,2\n", "shares no id column"),
    ],
)
def test_features_that_do_not_fit_are_rejected_with_cause(attach_audio, features, message):
    with pytest.raises(InputError, match=message):
        attach_audio(features)


def test_melds_audio_joins_to_all_but_one_training_utterance(shared):
    meld = shared / "data" / "meld"
    actual = attach_features(
        read(meld / "train_sent_emo.csv"), {"audio": meld / "features" / "audio.csv"}
    )
    assert (len(actual), sum(c.features["audio"].present.sum() for c in actual)) == (1038, 9988)
    assert actual[0].features["audio"].values[1, :2].tolist() == pytest.approx([1.5, 69.87])
