import hashlib
import os

from emocue.infra.fingerprints import fingerprint_path, hash_chunks, hash_file


def test_fingerprint_path_survives_a_move_and_detects_a_nested_edit(tmp_path):
    (tmp_path / "old/nested").mkdir(parents=True)
    (tmp_path / "old/nested/weights").write_text("1")
    expected = fingerprint_path(tmp_path / "old")
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert fingerprint_path(moved) == expected
    (moved / "nested/weights").write_text("12")
    assert fingerprint_path(moved) != expected
    assert fingerprint_path(tmp_path / "old") is None


def test_hash_file_reads_only_regular_files(tmp_path):
    (tmp_path / "file").write_bytes(b"content")
    os.mkfifo(tmp_path / "pipe")
    assert hash_file(tmp_path / "file") == hashlib.sha256(b"content").hexdigest()
    assert hash_file(tmp_path / "pipe") is hash_file(tmp_path / "missing") is None


def test_hash_chunks_covers_chunk_boundaries():
    assert hash_chunks([b"ab", b"c"]) != hash_chunks([b"a", b"bc"])
