import stat

import pytest

from emocue.core.errors import OutputError
from emocue.infra import results


def write_text(path, text, **options):
    with results.write_result(path, **options) as draft:
        draft.write_text(text)


def test_write_result_replaces_only_unedited_result(tmp_path):
    path = tmp_path / "out.csv"
    path.touch()
    write_text(path, "first")
    write_text(path, "second")
    path.write_text("second, corrected")
    with pytest.raises(OutputError, match="`overwrite=True`"):
        write_text(path, "third")
    assert path.read_text() == "second, corrected"
    write_text(path, "third", overwrite=True)
    assert path.read_text() == "third"


def test_write_result_keeps_file_edited_during_the_run(tmp_path):
    path = tmp_path / "out.csv"
    write_text(path, "first")

    def edit_while_writing():
        with results.write_result(path) as draft:
            draft.write_text("second")
            path.write_text("edited meanwhile")

    with pytest.raises(OutputError):
        edit_while_writing()
    assert path.read_text() == "edited meanwhile"


@pytest.mark.parametrize(
    ("source_mode", "expected"), [(0o600, 0o600), (0o440, 0o640), (0o444, 0o644)]
)
def test_write_result_is_no_more_readable_than_sources(tmp_path, source_mode, expected):
    source, path = tmp_path / "call.txt", tmp_path / "out.csv"
    source.touch()
    source.chmod(source_mode)
    write_text(path, "first")
    path.chmod(0o644)
    write_text(path, "second", sources=[source, tmp_path / "missing.txt"])
    assert stat.S_IMODE(path.stat().st_mode) == expected


def test_would_lose_rows_compares_each_input(tmp_path):
    path, first, second = (tmp_path / name for name in ("out.csv", "a.txt", "b.txt"))
    assert not results.would_lose_rows(path, {})
    write_text(path, "rows")
    results.record_row_counts(path, {first: 3})
    assert not results.would_lose_rows(path, {first: 3, second: 1})
    assert results.would_lose_rows(path, {first: 2, second: 9})
