import os

import pytest

from emocue.infra import cpu

V1_PERIOD = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "threads", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000\n"}, "", 64),
        ("0::/", {"cpu.max": "150000 100000\n"}, "", 2),
        ("0::/", {"cpu.max": "400000 100000\n"}, "3,1", 3),
        ("0::/a/b", {"a/b/cpu.max": "max 100000\n", "a/cpu.max": "50000 100000\n"}, "", 1),
        ("2:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "400000\n"} | V1_PERIOD, "", 4),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n"} | V1_PERIOD, "many", 64),
    ],
)
def test_count_usable_cores_applies_the_lowest_limit(
    tmp_path, monkeypatch, membership, files, threads, expected
):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cpu, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cpu, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    assert cpu.count_usable_cores() == expected


def test_set_thread_defaults_applies_the_quota_and_keeps_user_values(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(cpu, "_read_cpu_quotas", lambda: [2])
    monkeypatch.setattr(os, "environ", {})
    cpu.set_thread_defaults()
    assert os.environ == {"OMP_NUM_THREADS": "2", "GOMP_SPINCOUNT": "1000"}
    user_values = {"OMP_NUM_THREADS": "8", "OMP_WAIT_POLICY": "ACTIVE"}
    monkeypatch.setattr(os, "environ", dict(user_values))
    cpu.set_thread_defaults()
    assert os.environ == user_values
