import io
import os
import resource
import subprocess
import sys

import pytest

from emocue import writers
from emocue.core.conversation import Clip, Utterance
from emocue.core.errors import InputError, OutputError, SettingsError
from tests.writers.samples import build_conversation, build_meeting, build_prediction

SUFFIXES = [kind.suffix for kind in writers.FORMATS.values() if kind.suffix]


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("role", ["source", "media"])
def test_save_refuses_to_replace_input(tmp_path, link, role):
    input_file = target = tmp_path / "call.csv"
    input_file.write_text("mine")
    if link:
        link(input_file, target := tmp_path / "other.csv")
    if role == "source":
        conversation = build_conversation("Hi", source=input_file)
    else:
        conversation = build_conversation(Utterance("Hi", media=Clip(input_file)))
    with pytest.raises(OutputError, match="destroy the input"):
        writers.save(
            [[build_prediction(build_conversation("First"))], [build_prediction(conversation)]],
            target,
            overwrite=True,
        )
    with pytest.raises(OutputError, match="destroy the input"):
        writers.check_target(target, [tmp_path / "missing.txt", input_file])
    assert input_file.read_text() == target.read_text() == "mine"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_failed_save_keeps_existing_file(tmp_path, suffix):
    def generate_then_fail():
        yield from [[build_prediction(build_meeting(3))]]
        raise InputError("bad")

    target = tmp_path / f"out{suffix}"
    target.write_text("old")
    with pytest.raises(InputError):
        writers.save(generate_then_fail(), target, overwrite=True)
    with pytest.raises(OutputError, match="no result"):
        writers.save([], target, overwrite=True)
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_full_disk_raises_output_error_and_keeps_existing_file(tmp_path, suffix):
    group, target = [build_prediction(build_meeting(60))], tmp_path / f"out{suffix}"
    writers.save([group], target)
    size, limits = target.stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    for size_limit in range(size // 8, 20 * size, size // 4):
        target.write_text("old")
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, limits[1]))
        try:
            writers.save([group], target, overwrite=True)
            break
        except OutputError:
            assert target.read_text() == "old"
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert target.stat().st_size == pytest.approx(size, abs=10)  # A workbook holds the time.
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_save_accepts_lone_surrogates(tmp_path, suffix):
    target = tmp_path / "new" / f"out{suffix}"
    writers.save(
        [[build_prediction(build_conversation(Utterance("cut \ud83d", "\udc80", 0)))]], target
    )
    assert target.stat().st_size


def test_check_target_rejects_invalid_paths(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match=r"out\.pdf.*\.csv, \.jsonl"):
        writers.check_target(tmp_path / "out.pdf", [])
    with pytest.raises(OutputError, match="is a directory"):
        writers.check_target(tmp_path / "folder.csv", [])
    with pytest.raises(OutputError, match="file is not a directory"):
        writers.check_target(tmp_path / "file" / "deep" / "out.csv", [])
    with pytest.raises(SettingsError, match=r"NAME\.xlsx"):
        writers.dump([], io.StringIO(), "xlsx")


def test_writers_import_no_heavy_library():
    code = (
        "import sys, emocue.pipeline.result, emocue.writers.evaluation; "
        "print(*{'numpy', 'jinja2', 'rich', 'rustpy_xlsxwriter'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_save_replaces_only_unedited_result_unless_overwrite(tmp_path, suffix):
    target = tmp_path / f"out{suffix}"
    for turn_count in (2, 3):
        writers.save([[build_prediction(build_meeting(turn_count))]], target)
    target.write_bytes(edited := target.read_bytes() + b" ")
    with pytest.raises(OutputError, match="overwrite=True"):
        writers.save([[build_prediction(build_meeting(2))]], target)
    assert target.read_bytes() == edited
    writers.save([[build_prediction(build_meeting(2))]], target, overwrite=True)
    assert target.read_bytes() != edited
