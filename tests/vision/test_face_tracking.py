import numpy as np
import pytest

from emocue.core.conversation import Clip
from emocue.encoders.video_slicing import slice_clips
from emocue.vision.face_tracking import find_speaking_face, select_speaking_track, track_faces
from emocue.vision.images import FramePair, crop_box
from tests.encoders.clips import write_video


def find_boxes(*images):
    return [box for _, box in find_speaking_face([FramePair(i, i) for i in images], 16)]


@pytest.mark.parametrize("side", [0, 1])
def test_select_speaking_track_prefers_moving_mouth_to_moving_head(tmp_path, talking_frames, side):
    images = []
    for index, talking in enumerate(talking_frames):
        swaying = np.roll(talking_frames[0], round(5 * np.sin(index / 4)), axis=1)
        images.append(np.hstack([swaying, talking] if side else [talking, swaying]))
    path = write_video(tmp_path / "two.mp4", images, rate=30)
    (chunk,) = slice_clips(path, [Clip(path)])
    tracks = track_faces(chunk.data)
    assert [len(track) for track in tracks] == [len(chunk.data)] * 2
    assert {box.x // 288 for _, box in select_speaking_track(tracks)} == {side}


def test_track_faces_follows_face_between_full_scans(talking_frames):
    boxes = find_boxes(*(np.roll(talking_frames[0], 10 * n, axis=1) for n in range(4)))
    assert np.diff([box.x for box in boxes]) == pytest.approx([10] * 3, abs=5)


def test_find_speaking_face_detects_face_that_fills_image(talking_frames):
    (box,) = find_boxes(talking_frames[0])
    (close_up,) = find_boxes(crop_box(talking_frames[0], box, 200, 0.95))
    assert close_up.size > 160


def test_find_speaking_face_detects_face_that_enters_in_last_frame(talking_frames):
    assert len(find_boxes(np.zeros_like(talking_frames[0]), talking_frames[0])) == 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 640), (31, 31), (120, 160)])
def test_find_speaking_face_finds_nothing_in_noise(shape):
    assert not find_boxes(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
