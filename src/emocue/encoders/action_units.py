"""OpenFace's action units as the visual modality."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from emocue.core.conversation import Clip, Conversation
from emocue.core.errors import InputError
from emocue.encoders.base import Encoder, Row, stack_features
from emocue.encoders.chunks import ClipChunk, fill_clip_ends, get_clip_span
from emocue.vision.openface import ACTION_UNITS, read_action_units


class ActionUnitEncoder(Encoder):
    """Passes on the mean action units of a clip."""

    modality, input_type, columns = "visual", "action_units", ACTION_UNITS

    def encode(self, chunk: Row) -> tuple[int, Row]:
        return 1, chunk


def slice_clips(path: Path, clips: Sequence[Clip]) -> Iterator[ClipChunk]:
    """Yield the mean action units of each of `clips` in the OpenFace CSV at `path`."""
    frames = read_action_units(path)
    return (ClipChunk(clip, frames.compute_mean(*get_clip_span(clip))) for clip in clips)


def attach_action_units(conversations: Sequence[Conversation], path: Path) -> list[Conversation]:
    """Give each timed utterance the mean action units of its frames, as the visual modality.

    Args:
        conversations: Conversations whose times refer to one recording.
        path: OpenFace's CSV for that recording.

    Raises:
        InputError: If the frames cannot be matched to the utterances by time.
    """
    frames = read_action_units(path)
    utterances = [u for conversation in conversations for u in conversation.utterances]
    clips = [None if u.start is None else Clip(path, u.start, u.end) for u in utterances]
    if clips == [None]:
        clips = [Clip(path)]
    rows = [
        frames.compute_mean(*get_clip_span(clip)) if clip else None
        for clip in fill_clip_ends(clips)
    ]
    if clips and not any(clips):
        raise InputError(
            f"{path}: OpenFace's frames are matched to utterances by time, and the transcript has "
            "no times. Use a timed one, or add start and end columns."
        )
    if len(clips) > 1 and len(set(frames.face_ids)) < len(frames.times) and not frames.times.any():
        raise InputError(
            f"{path}: every frame's timestamp is 0, as OpenFace writes for a directory of images. "
            "Run it on the video with -f, or fill that column with seconds."
        )
    if frames.times.size and rows and all(row is None for row in rows):
        raise InputError(
            f"{path}: its faces, from {frames.times[0]:g} s to {frames.times[-1]:g} s, fall in no "
            "utterance. Check that it was made from the transcript's recording."
        )
    stacked = stack_features(rows, map(len, conversations), len(ACTION_UNITS), ACTION_UNITS)
    return [
        replace(conversation, features={**conversation.features, "visual": features})
        for conversation, features in zip(conversations, stacked, strict=True)
    ]
