import numpy as np
import pytest

from emocue.vision.face_classifier import EMOTIONS, compute_face_log_odds, embed_faces
from emocue.vision.face_tracking import find_speaking_face
from emocue.vision.images import FramePair


def test_embed_faces_is_stable_under_brightness_and_contrast(talking_frames):
    faces = find_speaking_face([FramePair(image, image) for image in talking_frames[::12]], 8)
    dimmed = [(image // 2 + 10, box) for image, box in faces]
    logits = slice(len(EMOTIONS))
    assert embed_faces(dimmed)[logits] == pytest.approx(embed_faces(faces)[logits], abs=0.3)


def test_compute_face_log_odds_subtracts_usual_face_except_smile():
    sadness, joy = EMOTIONS.index("sadness"), EMOTIONS.index("joy")
    rows = np.zeros((4, len(EMOTIONS) + 5), np.float32)
    rows[:, sadness], rows[:, joy] = [2, 2, 5, 2], 3
    log_odds = compute_face_log_odds(rows, np.array([0, 0, 0, 1]))
    assert log_odds[:, sadness].tolist() == [0, 0, 3, 2]
    assert log_odds[:, joy].tolist() == [3] * 4
