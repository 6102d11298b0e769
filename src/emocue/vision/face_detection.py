"""Frontal face detection with the Haar cascade that OpenCV ships.

A coarse scan of the image proposes boxes, and a fine scan around each confirms and aligns it. The
fine scan costs a tenth of the coarse one, so it also follows a face through a video.
"""

import threading
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from emocue.core.errors import EmocueError, require_extra
from emocue.infra.cpu import count_usable_cores
from emocue.vision.images import Box, Image, crop_box

MIN_FACE_PIXELS = 32
"""A smaller face shows no usable expression."""
MIN_CONFIRMING_WINDOWS = 16
"""Windows of the fine scan that must agree. False boxes seldom reach 15, most faces exceed 30."""
SAME_FACE_IOU = 0.3
"""Boxes that overlap at least this much are the same face."""

_SEARCH_SCALE = 1.7  # The side of the fine scan's region, relative to the proposed box.
_SEARCH_PIXELS = 96
# OpenCV halves its stride above 40 pixels, so smaller windows would be counted differently.
_MIN_WINDOW, _MAX_WINDOW = (41, 41), (80, 80)
_CASCADE_LOCK = threading.Lock()  # A cascade holds the image that it is scanning.


def propose_faces(image: Image) -> list[Box]:
    """Return the unconfirmed boxes of a coarse scan of a grayscale `image`."""
    height, width = image.shape
    with _CASCADE_LOCK:
        found = _load_cascade().detectMultiScale(image, 1.25, 1, minSize=(MIN_FACE_PIXELS,) * 2)
    # The scan's window must fit in the image, so it misses a face that fills the image.
    close_up = Box(width / 2, height / 2, 0.9 * min(width, height))
    return [*(Box(x + size / 2, y + size / 2, size) for x, y, size, _ in found), close_up]


def confirm_faces(image: Image, proposals: Iterable[Box]) -> list[Box]:
    """Return one aligned box for each distinct face near a proposal.

    Args:
        image: A grayscale image.
        proposals: Boxes from `propose_faces`, or those of the faces in an earlier frame.
    """
    faces: list[Box] = []
    for proposal in proposals:
        face = _align_face(image, proposal)
        if face and all(face.compute_iou(other) < SAME_FACE_IOU for other in faces):
            faces.append(face)
    return faces


def _align_face(image: Image, proposal: Box) -> Box | None:
    region = crop_box(image, proposal, _SEARCH_PIXELS, _SEARCH_SCALE)
    with _CASCADE_LOCK:
        found, window_counts = _load_cascade().detectMultiScale2(
            region, 1.08, MIN_CONFIRMING_WINDOWS - 1, minSize=_MIN_WINDOW, maxSize=_MAX_WINDOW
        )
    if not len(found):
        return None
    left, top, size, _ = found[window_counts.argmax()].tolist()
    scale = proposal.size * _SEARCH_SCALE / _SEARCH_PIXELS
    offset = (size - _SEARCH_PIXELS) / 2
    face = Box(
        proposal.x + (left + offset) * scale, proposal.y + (top + offset) * scale, size * scale
    )
    return face if face.size >= MIN_FACE_PIXELS else None


@cache
def _load_cascade() -> Any:
    require_extra("media", "cv2")
    import cv2

    cv2.setNumThreads(count_usable_cores())
    path = Path(cv2.__file__).parent / "data/haarcascade_frontalface_alt2.xml"
    if not (hasattr(cv2, "CascadeClassifier") and path.is_file()):
        raise EmocueError(
            f"OpenCV {cv2.__version__} has no face detector: another opencv-python package has "
            "replaced its files. Uninstall those packages, and run "
            "`pip install --force-reinstall opencv-contrib-python-headless`."
        )
    return cv2.CascadeClassifier(str(path))
