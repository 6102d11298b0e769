import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from emocue.infra.atomic import write_atomically

WRITER = """
import sys
from pathlib import Path
from emocue.infra.atomic import write_atomically

with write_atomically(Path(sys.argv[1])) as temporary:
    temporary.write_text("theirs")
    print(flush=True)
    input()
"""


def start_paused_writer(target):
    """Start a process that has written its temporary file and finishes when it reads a line."""
    pipe = subprocess.PIPE
    process = subprocess.Popen([sys.executable, "-c", WRITER, target], stdin=pipe, stdout=pipe)
    process.stdout.readline()
    return process


def write_text(target, text="ours"):
    with write_atomically(target) as temporary:
        temporary.write_text(text)


def test_write_atomically_removes_only_abandoned_staging_directories(tmp_path):
    target = tmp_path / "out [1].csv"
    with start_paused_writer(target) as killed, start_paused_writer(target) as running:
        killed.kill()
        killed.wait()
        assert len(list(tmp_path.glob(".emocue-*/new.csv"))) == 2
        write_text(target)
        assert len(list(tmp_path.glob(".emocue-*"))) == 1
        running.communicate(b"\n")
    assert (running.returncode, target.read_text()) == (0, "theirs")
    assert list(tmp_path.iterdir()) == [target]


def test_write_atomically_keeps_abandoned_staging_until_its_target_is_written(tmp_path):
    with start_paused_writer(tmp_path / "out.csv") as killed:
        killed.kill()
    write_text(tmp_path / "other.csv")
    with pytest.raises(KeyError), write_atomically(tmp_path / "out.csv"):
        raise KeyError
    assert len(list(tmp_path.glob(".emocue-*/new.csv"))) == 1


def test_write_atomically_supports_concurrent_writers(tmp_path):
    target, texts = tmp_path / "out.csv", [str(n) * 99 for n in range(200)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_text, [target] * len(texts), texts))
    assert target.read_text() in texts
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize(
    ("existing", "mode", "expected"),
    [(0o644, 0o600, 0o600), (0o600, 0o644, 0o600), (0o644, 0o440, 0o640), (0o640, None, 0o640)],
)
def test_write_atomically_never_widens_permissions(tmp_path, existing, mode, expected):
    write_text(target := tmp_path / "out.csv")
    target.chmod(existing)
    with write_atomically(target, mode) as temporary:
        temporary.write_text("new")
    assert target.stat().st_mode & 0o777 == expected
