"""A real Ray cluster of two one-core nodes, bound to loopback.

`ray start` cannot make one: in loopback mode it refuses a second node, and otherwise it swaps
127.0.0.1 for the machine's outward address. Ray's class for clusters on one machine can.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from huggingface_hub.constants import HF_HOME

_SUPERVISOR_SCRIPT = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
for _ in range(2):
    cluster.add_node(num_cpus=1, object_store_memory=100_000_000, include_dashboard=False)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@dataclass(frozen=True)
class Cluster:
    address: str
    supervisor: psutil.Process

    def list_processes(self):
        return [self.supervisor, *self.supervisor.children(recursive=True)]


@contextmanager
def start_two_nodes():
    # Not under pytest's directory, whose path is too long for Ray's Unix sockets.
    with tempfile.TemporaryDirectory(prefix="ray") as home, pytest.MonkeyPatch.context() as patch:
        # Without this file the head asks three clouds' metadata addresses where it is running.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        for name, value in {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system: use loopback alone.
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # Or it reports that statistics are off.
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_TMPDIR": home,
            "RAY_raylet_start_wait_time_s": "180",  # for a busy machine
        }.items():
            patch.setenv(name, value)
        environment = os.environ | {"HOME": home, "HF_HOME": HF_HOME, "HF_HUB_OFFLINE": "1"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen(
            [sys.executable, "-c", _SUPERVISOR_SCRIPT], env=environment, **pipes
        ) as supervisor:
            address = supervisor.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield Cluster(address, psutil.Process(supervisor.pid))
