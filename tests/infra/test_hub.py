"""Locating models, against a mock hub on loopback."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from emocue.core.errors import ModelError
from emocue.infra.hub import locate_model

COMMIT = "a" * 40
METADATA = {"config.json": b"{}", "tokenizer.json": b"[1]", "tokenizer_config.json": b"[2]"}
SINGLE = METADATA | {"model.safetensors": b"weights"}
SHARDED = METADATA | {
    "model.safetensors.index.json": b'{"weight_map": {"w": "model-00001-of-00001.safetensors"}}',
    "model-00001-of-00001.safetensors": b"shard",
}
UNUSED = dict.fromkeys(
    ["model.fp32-00001-of-00002.safetensors", "pytorch_model.bin", "onnx/config.json"], b"unused"
)
LOCATE_SCRIPT = """
import sys, time
from emocue.core.errors import ModelError
from emocue.infra.hub import locate_model

time.sleep = lambda seconds: sys.exit("The client waits to retry.")
try:
    print(locate_model("owner/model", *sys.argv[1:]))
except ModelError as error:
    print(error)
"""


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        files = self.server.files
        listing = [
            {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for name, data in files.items()
        ]
        document = listing if "/tree/" in self.path else {"id": "owner/model", "sha": COMMIT}
        body = files.get(self.path.partition(f"{COMMIT}/")[2], json.dumps(document).encode())
        is_refused = self.server.is_gated and "/resolve/" in self.path
        self.send_response(401 if is_refused else 200)
        if is_refused:
            self.send_header("X-Error-Code", "GatedRepo")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        self.server.request_count += 1
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.files, server.is_gated, server.request_count = SINGLE, False, 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def run_locate(tmp_path):
    """The hub client reads its environment on import, so each call has its own process."""

    def run_script(port, *revision, **variables):
        environment = {
            name: value
            for name, value in os.environ.items()
            if not (name.startswith("HF_") or name.lower().endswith("_proxy"))
        }
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(tmp_path)}
        command = [sys.executable, "-c", LOCATE_SCRIPT, *revision]
        return subprocess.check_output(command, env=environment | variables, text=True).strip()

    return run_script


def list_files(directory):
    return {str(path.relative_to(directory)) for path in Path(directory).rglob("*")}


def write_snapshot(home, files):
    """Store `files` as another program would, without the repository's file listing."""
    (snapshot := home / "hub/models--owner--model/snapshots" / COMMIT).mkdir(parents=True)
    for name, data in files.items():
        (snapshot / name).write_bytes(data)
    return snapshot


@pytest.mark.parametrize("needed", [SINGLE, SHARDED], ids=["single", "sharded"])
def test_locate_model_downloads_only_loaded_weights_and_only_once(hub, run_locate, needed):
    hub.files = needed | UNUSED
    snapshot = run_locate(hub.server_port, COMMIT)
    assert list_files(snapshot) == needed.keys()
    hub.request_count = 0
    assert run_locate(hub.server_port) == snapshot
    assert hub.request_count == 0


def test_locate_model_completes_a_snapshot_that_has_only_weights(hub, run_locate, tmp_path):
    snapshot = write_snapshot(tmp_path, {"model.safetensors": b"weights", "config.json": b"{}"})
    assert "Unset HF_HUB_OFFLINE" in run_locate(hub.server_port, HF_HUB_OFFLINE="1")
    assert run_locate(hub.server_port) == str(snapshot)
    assert list_files(snapshot) == SINGLE.keys()
    (snapshot / "tokenizer.json").unlink()
    run_locate(hub.server_port)
    assert list_files(snapshot) == SINGLE.keys()


def test_locate_model_accepts_a_copied_snapshot_offline(hub, run_locate, tmp_path):
    snapshot = write_snapshot(tmp_path, SINGLE)
    assert run_locate(hub.server_port, HF_HUB_OFFLINE="1") == str(snapshot)


def test_gated_model_error_names_the_login(hub, run_locate):
    hub.is_gated = True
    assert "gated. Accept its terms" in run_locate(hub.server_port, COMMIT)


@pytest.mark.parametrize(
    ("is_listening", "is_proxy", "expected"),
    [(False, False, "not respond"), (True, False, "not respond"), (False, True, "HTTPS_PROXY")],
    ids=["closed", "silent", "proxy"],
)
def test_unreachable_hub_fails_without_retrying(run_locate, is_listening, is_proxy, expected):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_listening:
            server.listen()
        port = server.getsockname()[1]
        proxy = {"HTTP_PROXY": f"http://127.0.0.1:{port}"} if is_proxy else {}
        message = run_locate(port, COMMIT, HF_HUB_ETAG_TIMEOUT="1", **proxy)
    assert expected in message
    assert f"hf download owner/model --revision {COMMIT}" in message


def test_local_directory_without_a_tokenizer_is_refused(tmp_path):
    snapshot = write_snapshot(tmp_path, SINGLE)
    copy = shutil.copytree(snapshot, tmp_path / "copy", ignore=shutil.ignore_patterns("token*"))
    assert locate_model(str(snapshot)) == snapshot
    with pytest.raises(ModelError, match="neither a tokenizer"):
        locate_model(str(copy))
