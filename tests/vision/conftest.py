import pytest

from emocue.media.video import read_frames


@pytest.fixture(scope="session")
def talking_frames(shared):
    """The central 288 columns of each frame of a person who says a sentence."""
    path = shared / "data/faces/1001_DFA_ANG_XX.flv"
    return [frame.to_image()[:, 80:368].copy() for frame in read_frames(path)]
