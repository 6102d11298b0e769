import numpy as np

from emocue.vision.companions import find_companion_files, is_companion_file
from emocue.vision.openface import ACTION_UNITS
from tests.encoders.clips import write_openface


def test_find_companion_files_matches_openface_csv_by_stem(tmp_path):
    path = write_openface(tmp_path / "call.v1.csv")
    assert find_companion_files(tmp_path / "call.v1.mp4") == [path]
    assert find_companion_files(tmp_path / "call.mp4") == []
    assert is_companion_file(path)
    assert is_companion_file(tmp_path / "call_of_details.txt")


def test_is_companion_file_rejects_other_files(tmp_path):
    (tmp_path / "table.csv").write_text(f"Dialogue_ID,{','.join(ACTION_UNITS)}\n")
    np.save(tmp_path / "rows.npy", np.ones((2, 17)))
    names = ("table.csv", "rows.npy", "missing.csv", ".")
    assert not any(is_companion_file(tmp_path / name) for name in names)
