import numpy as np
import pytest

from emocue.core.conversation import Clip
from emocue.encoders.video_slicing import slice_clips
from tests.encoders.clips import write_video


def test_slice_clips_samples_long_clip_to_its_end_in_bounded_chunks(tmp_path):
    images = [np.full((48, 48, 3), level, np.uint8) for level in range(200)]
    path = write_video(tmp_path / "long.mp4", images, rate=10)
    chunks = list(slice_clips(path, [Clip(path, 2, None)]))
    assert [len(chunk.data) for chunk in chunks] == [16, 16, 13]
    levels = [pair.image.mean() for chunk in chunks for pair in chunk.data]
    assert levels == pytest.approx(range(20, 200, 4), abs=3)
