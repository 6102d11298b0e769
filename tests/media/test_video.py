import numpy as np
import pytest

from emocue.media.video import read_frames
from tests.encoders.clips import write_video


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_to_image_applies_display_matrix(tmp_path, degrees, mirrored):
    expected = np.zeros((48, 64, 3), np.uint8)
    expected[:16, :16] = 255
    stored = np.rot90(expected[:, ::-1] if mirrored else expected, -degrees // 90)
    path = write_video(tmp_path / "phone.mp4", [stored] * 3, rotation=degrees, mirrored=mirrored)
    assert np.abs(next(read_frames(path)).to_image().astype(int) - expected).mean() < 5
