"""The number of CPU cores that this process may use, and the thread settings that follow."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OPENMP_SPIN_COUNT = 1000
"""GNU OpenMP's default of 300,000 makes a job several times slower beside another busy process."""


def count_usable_cores() -> int:
    """Return the minimum of the CPU affinity, any cgroup CPU quota, and OMP_NUM_THREADS."""
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limits = [os.process_cpu_count(), int(requested) if requested.isdecimal() else None]
    return min(filter(None, [*limits, *_read_cpu_quotas()]), default=1)


def set_thread_defaults() -> None:
    """Set the environment from which PyTorch, CTranslate2 and OpenBLAS configure their threads.

    A variable that is already set is kept. A library that is already loaded is not affected.
    """
    if (core_count := count_usable_cores()) < (os.process_cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(core_count))
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(_OPENMP_SPIN_COUNT))


def _read_cpu_quotas() -> Iterator[int]:
    """Yield the quota, in cores, of this process's cgroup and of each of its ancestors."""
    try:
        memberships = _CGROUP_MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in memberships):
        if not controllers:  # cgroup v2
            root, names = _CGROUP_ROOT, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            root, names = _CGROUP_ROOT / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        relative = Path(group.lstrip("/"))
        for directory in (relative, *relative.parents):
            with suppress(OSError, ValueError):  # Without a quota, the value is "max" or -1.
                text = " ".join((root / directory / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield math.ceil(quota / period)
