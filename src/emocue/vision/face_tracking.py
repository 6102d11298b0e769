"""Tracking faces through a few seconds of video, and selecting the one that speaks."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from emocue.vision.face_detection import SAME_FACE_IOU, confirm_faces, propose_faces
from emocue.vision.images import Box, FramePair, Image, convert_to_grayscale, crop_box

FULL_SCAN_INTERVAL = 4
"""Sampled frames from one scan of the whole image to the next. The others follow known faces."""

_PATCH_PIXELS = 48
_MAX_HEAD_SHIFT_PIXELS = 3  # In a patch, between the two frames of a pair.
_BASE_MOUTH_MOTION = 0.02  # Added for every face, so that size decides between motionless ones.
_MAX_MOUTH_MOTION = 0.5  # Larger values come from a shot change or an occlusion.

Track = list[tuple[FramePair, Box]]


def find_speaking_face(frames: Sequence[FramePair], max_count: int) -> list[tuple[Image, Box]]:
    """Return evenly spaced images of the speaker with the box of the face in each.

    Args:
        frames: Consecutive samples of a video.
        max_count: The largest number of images to return. There are none if no face is detected.
    """
    if not (tracks := track_faces(frames)):
        return []
    track = select_speaking_track(tracks)
    parts = np.array_split(np.arange(len(track)), min(max_count, len(track)))
    return [(frame.image, box) for frame, box in (track[part[len(part) // 2]] for part in parts)]


def track_faces(frames: Sequence[FramePair]) -> list[Track]:
    """Detect the faces in `frames`, and append each to the track whose last box it overlaps."""
    tracks: list[Track] = []
    for index, frame in enumerate(frames):
        image = convert_to_grayscale(frame.image)
        proposals = [track[-1][1] for track in tracks]
        # Without a face so far, the last frame is the last chance to find one.
        if index % FULL_SCAN_INTERVAL == 0 or (not tracks and frame is frames[-1]):
            proposals += propose_faces(image)
        for box in confirm_faces(image, proposals):
            unmatched = [track for track in tracks if track[-1][0] is not frame]
            nearest = max(unmatched, key=lambda track: box.compute_iou(track[-1][1]), default=None)
            if nearest is not None and box.compute_iou(nearest[-1][1]) >= SAME_FACE_IOU:
                nearest.append((frame, box))
            else:
                tracks.append([(frame, box)])
    return tracks


def select_speaking_track(tracks: Sequence[Track]) -> Track:
    """Return the one of `tracks` with the most mouth motion, weighted by size and duration."""
    if len(tracks) == 1:
        return tracks[0]
    return max(
        tracks,
        key=lambda track: sum(
            box.size * (_BASE_MOUTH_MOTION + _measure_mouth_motion(frame, box))
            for frame, box in track
        ),
    )


def _measure_mouth_motion(frame: FramePair, box: Box) -> float:
    """Return the change of the mouth less that of the eyes and nose, after aligning the head."""
    before, after = _extract_patch(frame.image, box), _extract_patch(frame.next_image, box)
    margin = _MAX_HEAD_SHIFT_PIXELS
    side = _PATCH_PIXELS - 2 * margin
    differences = [
        np.abs(after[top : top + side, left : left + side] - before[margin:-margin, margin:-margin])
        for top, left in product(range(2 * margin + 1), repeat=2)
    ]
    columns = slice(side // 5, -side // 5)
    eyes, mouth = (slice(side // 5, side * 3 // 5), columns), (slice(side * 2 // 3, side), columns)
    aligned = min(differences, key=lambda difference: float(difference[eyes].mean()))
    return float(np.clip(aligned[mouth].mean() - aligned[eyes].mean(), 0, _MAX_MOUTH_MOTION))


def _extract_patch(image: Image, box: Box) -> NDArray[np.float32]:
    """Return the face in grayscale, with standardized size, brightness and contrast."""
    patch = convert_to_grayscale(crop_box(image, box, _PATCH_PIXELS)).astype(np.float32)
    return np.asarray((patch - patch.mean()) / (patch.std() + 1), np.float32)
