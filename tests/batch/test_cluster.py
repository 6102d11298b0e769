import ipaddress
import os
import signal
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas
import psutil
import pytest
import typer
from typer.testing import CliRunner

import emocue
from emocue.batch import predict_files
from emocue.cli.extract import extract
from emocue.cli.study import study
from emocue.core.errors import EmocueError, EmocueWarning, InputError, SettingsError, warn
from emocue.encoders import audio_slicing as sound
from emocue.encoders import extraction
from emocue.infra import cluster
from emocue.infra.processes import Workers
from emocue.studies.results import read_result
from tests import toys
from tests.batch.nodes import start_two_nodes
from tests.batch.samples import read_rows, write_calls, write_recorded_call
from tests.encoders.clips import PROSODY, voice, write_wav
from tests.studies.data import write_corpus, write_study


@pytest.fixture(scope="module")
def nodes():
    """The tests share one connection, and so their workers."""
    with pytest.MonkeyPatch.context() as patch:
        # Workers import this file's jobs.
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
        with start_two_nodes() as started, cluster.connect_workers(started.address):
            yield started


@pytest.fixture
def pool(nodes):
    with cluster.connect_workers(nodes.address) as workers:
        yield workers


def invoke_command(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done


@dataclass
class CountingJob:
    seen: list = field(default_factory=list)

    def __call__(self, item, progress):
        self.seen.append(item)
        return item, os.getpid(), len(self.seen)


def warn_and_fail(item, progress):
    warn(f"Item {item}.")
    if item == 1:
        raise InputError("Not that one.")
    return item


def kill_worker(item, progress):
    os.kill(os.getpid(), signal.SIGKILL)


def test_map_is_lazy_and_ordered_and_workers_keep_their_job(pool):
    items = count()
    results = list(islice(pool.map(CountingJob(), items), 20))
    assert [item for item, _, _ in results] == list(range(20))
    assert next(items) <= 20 + 8
    for worker in {pid for _, pid, _ in results}:
        calls = [number for _, pid, number in results if pid == worker]
        assert len(set(calls)) == len(calls)
        assert worker != os.getpid()


def test_warnings_and_errors_match_a_local_run(pool):
    for workers in (Workers(), pool):
        with pytest.warns(EmocueWarning) as caught, pytest.raises(InputError, match="that one"):
            list(workers.map(warn_and_fail, range(3)))
        messages = [str(one.message) for one in caught if one.category is EmocueWarning]
        assert messages == ["Item 0.", "Item 1."]


def test_item_that_crashes_every_worker_is_named(pool, monkeypatch):
    monkeypatch.setattr(cluster, "_MAX_RETRIES", 0)
    with pytest.raises(EmocueError, match=r"huge\.mp4: .*WorkerCrashed.* memory"):
        list(pool.map(kill_worker, ["huge.mp4"]))


def flatten_row(row):
    return pandas.json_normalize(row).drop(columns="modalities").iloc[0].to_dict()


def test_predict_matches_a_local_run(base, nodes, tmp_path):
    base.warm()
    write_recorded_call(calls := write_calls(tmp_path / "calls", 3), "000")
    (calls / "empty.txt").touch()
    outcomes = []
    for options in ([], ["--ray", nodes.address]):
        done = toys.run_cli("predict", "calls", "-o", "all.jsonl", *options, cwd=tmp_path)
        assert (tmp_path / "all.jsonl").exists(), done.stderr
        messages = [line for line in done.stderr.splitlines() if not line.startswith("Labelling")]
        outcomes.append((done.returncode, messages, read_rows(tmp_path / "all.jsonl")))
        (tmp_path / "all.jsonl").unlink()
    status, messages, rows = outcomes[0]
    assert (status, len(messages), len(rows)) == (2, 4, 6)
    assert outcomes[1][:2] == (status, messages)
    # A worker has one thread, which changes the voice encoder's sums in the last digit.
    for row, expected in zip(outcomes[1][2], rows, strict=True):
        assert flatten_row(row) == pytest.approx(flatten_row(expected), abs=1e-3)


def test_killed_workers_lose_and_duplicate_no_rows(base, nodes, tmp_path, monkeypatch):
    monkeypatch.setattr("emocue.pipeline.bundles.BUNDLE_FILES", 2)
    calls, killed = write_calls(tmp_path / "calls", 40), []

    def kill_busy_workers(task, done, total):
        for process in nodes.list_processes() if done and not killed else []:
            with suppress(psutil.NoSuchProcess):
                if "".join(process.cmdline()).startswith("ray::_run_task"):
                    process.kill()
                    killed.append(process)

    predict_files(calls, tmp_path / "local.jsonl", model=base)
    options = {"model": base, "ray": nodes.address, "progress": kill_busy_workers}
    predict_files(calls, tmp_path / "remote.jsonl", **options)
    assert killed
    assert read_rows(tmp_path / "remote.jsonl") == read_rows(tmp_path / "local.jsonl")


def test_store_and_pipe_are_refused(base, nodes, tmp_path):
    with pytest.raises(SettingsError, match="`store`"):
        next(base.predict_many([["Hello."]], ray=nodes.address, store=tmp_path))
    with pytest.raises(SettingsError, match="pipe"):
        next(base.predict_many("-", ray=nodes.address))


def test_extract_matches_a_local_run(nodes, tmp_path, monkeypatch):
    for n in range(10):
        write_wav(tmp_path / f"{n}.wav", voice(0.5, 120 + 20 * n))
    table = tmp_path / "clips.csv"
    table.write_text("media,emotion\n" + "".join(f"{n}.wav,joy\n" for n in range(11)))
    conversations = emocue.load_corpus(table).conversations
    missing = r"missing: .*10\.wav"
    with pytest.warns(EmocueWarning, match=missing):
        (local,) = extraction.extract(conversations, PROSODY)

    monkeypatch.setattr(
        sound, "slice_clips", lambda path, clips: pytest.fail("decoded by the driver")
    )
    options = ["--set", "audio_encoder=prosody", "--ray", nodes.address]
    with pytest.warns(EmocueWarning, match=missing):
        assert (
            "10 of 11" in invoke_command(extract, table, "-o", tmp_path / "store", *options).stderr
        )
    found = [conversations[0].slice_rows(slice(10))]
    (remote,) = extraction.extract(found, PROSODY, store=tmp_path / "store")
    np.testing.assert_array_equal(
        remote.features["audio"].values, local.features["audio"].values[:10]
    )


def test_study_matches_a_local_run(nodes, tmp_path, monkeypatch):
    write_corpus(tmp_path)
    file = write_study(tmp_path, "seeds = 2\nconfusion = false")
    invoke_command(study, file, "-o", tmp_path / "local")
    monkeypatch.setattr("emocue.studies.running.run_isolated", None)  # The driver must not train.
    invoke_command(study, file, "-o", tmp_path / "remote", "--keep-models", "--ray", nodes.address)
    names = [directory.name for directory in (tmp_path / "local" / "runs").iterdir()]
    assert len(names) == 2
    for name in names:
        local, remote = (
            read_result(tmp_path / side / "runs" / name) for side in ("local", "remote")
        )
        assert remote.scores == local.scores
        assert (tmp_path / "remote" / "runs" / name / "model").is_dir()


def test_cluster_has_two_nodes_on_loopback(nodes):
    import ray

    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 2
    addresses = set()
    for process in nodes.list_processes():
        with suppress(psutil.NoSuchProcess):
            ends = (end for one in process.net_connections() for end in (one.laddr, one.raddr))
            addresses |= {end.ip.removeprefix("::ffff:") for end in ends if end}
    assert addresses
    assert all(ipaddress.ip_address(address).is_loopback for address in addresses)


def test_address_without_a_cluster_is_refused():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        own = f"127.0.0.1:{closed.getsockname()[1]}"
        for address, cause in {own: "no cluster", "local": "HOST:PORT", "": "HOST:PORT"}.items():
            with pytest.raises(SettingsError, match=cause), cluster.connect_workers(address):
                pass
