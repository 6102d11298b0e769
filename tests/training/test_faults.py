import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import emocue
from emocue.core.errors import OutputError, SettingsError
from tests import toys

CORPUS = toys.attach_features(toys.build_corpus(), {"audio": 4})


def interrupt_at_step(step):
    def report_progress(task, done, total):
        if task.startswith("Training") and done == step:
            raise KeyboardInterrupt

    return report_progress


@pytest.mark.parametrize("step", [1, 9, 20])
def test_resumed_run_equals_uninterrupted_run(encoder_settings, tmp_path, step):
    options = {
        "settings": encoder_settings | {"batch_size": 3, "averaging": 0.9},
        "state": tmp_path / "state",
    }
    with pytest.raises(KeyboardInterrupt):
        emocue.train(CORPUS, progress=interrupt_at_step(step), **options)
    resumed = emocue.train(CORPUS, resume=True, **options)
    assert toys.have_equal_weights(resumed, emocue.train(CORPUS, settings=options["settings"]))


def test_resume_rejects_changed_settings(small_settings, tmp_path):
    emocue.train(
        CORPUS, settings=small_settings | {"modalities": "audio"}, state=tmp_path / "state"
    )
    with pytest.raises(SettingsError, match="other settings or data"):
        emocue.train(
            CORPUS,
            settings=small_settings | {"modalities": "audio", "seed": 1},
            state=tmp_path / "state",
            resume=True,
        )


def test_cli_resumes_after_sigkill(tmp_path):
    table = toys.write_table(CORPUS, tmp_path / "data.csv")
    audio = toys.write_features(CORPUS, "audio", tmp_path / "audio.npy")
    settings = {"modalities": "audio", "hidden": 16, "epochs": 40, "patience": 40}
    arguments = ["train", table, "--features", f"audio={audio}", "-o", tmp_path / "model"]
    arguments += [f"--set={key}={value}" for key, value in settings.items()]
    with subprocess.Popen(toys.build_command(*arguments)) as process:
        while not (tmp_path / "model.resume").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "model").exists()

    assert toys.run_cli(*arguments, "--resume").returncode == 0
    assert not (tmp_path / "model.resume").exists()
    uninterrupted = emocue.train(
        emocue.load_corpus(table, features={"audio": audio}), settings=settings
    )
    assert toys.have_equal_weights(emocue.load(tmp_path / "model"), uninterrupted)

    rerun = toys.run_cli(*arguments)
    assert (rerun.returncode, "--overwrite" in rerun.stderr) == (2, True)


def test_two_processes_match_one(encoder_settings, tmp_path, monkeypatch):
    table = toys.write_table(CORPUS, tmp_path / "data.csv")
    settings = encoder_settings | {
        "precision": "fp32",
        "encoder_dropout": 0,
        "epochs": 2,
        "batch_size": 5,
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", "emocue"]
    overrides = [f"--set={key}={value}" for key, value in settings.items()]
    subprocess.run([*torchrun, "train", table, "-o", tmp_path / "two", *overrides], check=True)

    one = emocue.train(emocue.load_corpus(table), settings=settings)
    two = emocue.load(tmp_path / "two")
    for name, values in one.checkpoint.weights.items():
        np.testing.assert_allclose(two.checkpoint.weights[name], values, atol=1e-4, err_msg=name)
    for expected, actual in zip(one.history, two.history, strict=True):
        assert actual == pytest.approx(expected | {"seconds": actual["seconds"]}, abs=1e-3)


def test_train_without_resume_keeps_existing_state(small_settings, tmp_path):
    options = {"settings": small_settings | {"modalities": "audio"}, "state": tmp_path / "state"}
    emocue.train(CORPUS, **options)
    state = options["state"].read_bytes()
    with pytest.raises(emocue.EmocueError, match="`resume=True`"):
        emocue.train(CORPUS, **options)
    assert options["state"].read_bytes() == state


@pytest.mark.parametrize("resume", [False, True])
def test_state_never_overwrites_user_file(small_settings, tmp_path, resume):
    (user_file := tmp_path / "model.resume").write_text("My CV")
    for state in (user_file, tmp_path):
        with pytest.raises(OutputError, match="something else"):
            emocue.train(CORPUS, settings=small_settings, state=state, resume=resume)
    assert user_file.read_text() == "My CV"
