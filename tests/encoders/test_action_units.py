import numpy as np
import pytest

from emocue.core.conversation import Clip, Conversation, Utterance
from emocue.core.encoder_spec import EncoderSpec
from emocue.core.errors import EmocueWarning, InputError
from emocue.encoders.action_units import attach_action_units
from emocue.encoders.extraction import find_available_modalities
from emocue.vision.openface import ACTION_UNITS
from tests.encoders.clips import (
    UNIT_OFFSETS,
    build_conversation,
    extract_clips,
    voice,
    write_openface,
    write_wav,
)

pytestmark = pytest.mark.filterwarnings("error")

OPENFACE = {"visual": EncoderSpec(name="openface")}


def attach_units(path, *times):
    dialogue = Conversation("dialogue", tuple(Utterance("Hi.", start=a, end=b) for a, b in times))
    return attach_action_units([dialogue], path)[0].features["visual"]


def test_attach_action_units_averages_tracked_frames(tmp_path):
    actual = attach_units(
        write_openface(tmp_path / "a.csv"), (0, 1), (1, None), (2, 3), (None, None)
    )
    assert actual.columns == ACTION_UNITS
    assert actual.present.tolist() == [True, True, False, False]
    assert actual.values[:2] == pytest.approx(np.array([1.5 + UNIT_OFFSETS, 4 + UNIT_OFFSETS]))


def test_attach_action_units_selects_face_with_most_mouth_motion(tmp_path):
    frames = [(0, 0, 1, 4), (0, 1, 1, 0), (0.5, 0, 1, 4), (0.5, 1, 1, 2)]
    assert attach_units(write_openface(tmp_path / "a.csv", frames), (0, 1)).values[0, 0] == 1


def test_attach_action_units_reads_semicolons_and_decimal_commas(tmp_path):
    plain, saved = write_openface(tmp_path / "a.csv"), tmp_path / "b.csv"
    text = plain.read_text().replace(", ", ";").replace(".", ",")
    saved.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert np.array_equal(attach_units(saved, (0, 1)).values, attach_units(plain, (0, 1)).values)


def test_attach_action_units_marks_untracked_video_absent(tmp_path):
    assert not attach_units(write_openface(tmp_path / "a.csv", []), (0, 1)).present.any()


@pytest.mark.parametrize(
    ("change", "times", "message"),
    [
        (str, [(None, None)] * 2, "has no times"),
        (str, [(60, 61)], "fall in no utterance"),
        (lambda text: text[:-40], [(0, 1)], "line 6"),
        (lambda text: text.replace("AU04_r", "other"), [(0, 1)], "AU04_r.*-aus"),
    ],
)
def test_attach_action_units_explains_unmatched_file(tmp_path, change, times, message):
    path = write_openface(tmp_path / "a.csv")
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=message):
        attach_units(path, *times)


def test_attach_action_units_rejects_zero_timestamps(tmp_path):
    path = write_openface(tmp_path / "a.csv", [(0, 0, 1, 1), (0, 0, 1, 2)])
    with pytest.raises(InputError, match="directory of images"):
        attach_units(path, (0, 1), (1, 2))
    assert attach_units(path, (None, None)).values[0, 0] == 1.5


def test_extract_uses_optional_companion_files(tmp_path):
    tracked, untracked = (write_wav(tmp_path / name, voice(0.2)) for name in ("a.v1.wav", "b.wav"))
    write_openface(tmp_path / "a.v1.csv")
    (tmp_path / "b.csv").write_text("speaker,text\nAnn,A transcript of the same name.\n")
    actual = extract_clips(tracked, Clip(tracked, 1, 2), untracked, specs=OPENFACE)
    assert actual.present.tolist() == [True, True, False]
    assert actual.values[:2, 0] == pytest.approx([7 / 3, 4])
    assert extract_clips(untracked, specs=OPENFACE) is None
    assert find_available_modalities([build_conversation(tracked)]) == ("audio", "visual")


def test_extract_warns_of_damaged_companion_file(tmp_path):
    write_openface(tmp_path / "a.csv")
    damaged = write_openface(tmp_path / "b.csv")
    damaged.write_text(damaged.read_text()[:-40])
    with pytest.warns(EmocueWarning, match=r"unreadable: .*b\.csv"):
        actual = extract_clips(tmp_path / "a.mp4", tmp_path / "b.mp4", specs=OPENFACE)
    assert actual.present.tolist() == [True, False]
