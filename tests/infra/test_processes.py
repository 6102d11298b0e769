import os
import subprocess
import sys
from itertools import count, islice

import psutil
import pytest

from emocue.core.errors import EmocueWarning, InputError, warn
from emocue.infra.processes import ProcessPool, WorkerCrashError, Workers, run_isolated

UNGUARDED_SCRIPT = """
import os, time
from emocue.infra.processes import run_isolated

def sleep_forever(progress):
    progress("pid", os.getpid(), 0)
    time.sleep(600)

run_isolated(sleep_forever, progress=lambda task, pid, total: print(pid, flush=True))
"""


@pytest.mark.parametrize("workers", [Workers(), ProcessPool(2)], ids=["inline", "pool"])
def test_map_relays_results_progress_warnings_and_errors_in_order(workers):
    def square(item, progress):
        if item == 30:
            raise InputError("item 30")
        progress("square", item, 30)
        warn(f"item {item}")
        return item * item

    reports = []
    results = workers.map(square, count(), lambda task, done, total: reports.append(done))
    with pytest.warns(EmocueWarning) as caught:
        assert list(islice(results, 30)) == [item * item for item in range(30)]
    assert [str(one.message) for one in caught] == [f"item {item}" for item in range(30)]
    assert set(range(30)) <= set(reports)
    with pytest.raises(InputError, match="item 30"):
        next(results)


@pytest.mark.parametrize("preload", [(), ("json",)])
def test_run_isolated_names_the_call_that_crashed(preload):
    assert run_isolated(lambda _: os.getpid(), preload=preload) != os.getpid()
    with pytest.raises(WorkerCrashError, match=r"huge\.mp4: .*crashed"):
        run_isolated(lambda _: os._exit(1), name="huge.mp4", preload=preload)


def test_worker_ignores_working_directory_and_exits_with_parent(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    (data := tmp_path / "data").mkdir()
    (data / "random.py").write_text("open('imported', 'w')")
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, cwd=data) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    _, alive = psutil.wait_procs([worker], timeout=10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    assert not (data / "imported").exists()


def test_finished_worker_leaks_no_semaphore():
    script = (
        "import tqdm; from emocue.infra.processes import run_isolated;"
        "run_isolated(lambda _: bool(tqdm.tqdm.get_lock()))"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
