import json
import re
import shutil
import signal
from socket import create_server

import pytest
from starlette.testclient import TestClient

from emocue.server.app import create_app
from emocue.server.options import ServerOptions
from tests.server.harness import PLAIN_TEXT, TIMED_CSV, run_server, synthesize_wav, wait_until

SECRET = "Zebulon"


@pytest.fixture
def listener():
    """A loopback port, whose `accept` raises BlockingIOError unless a client has connected."""
    with create_server(("127.0.0.1", 0)) as socket:
        socket.setblocking(False)
        yield socket, f"http://127.0.0.1:{socket.getsockname()[1]}"


def test_paths_and_urls_in_request_are_not_opened(server, listener, tmp_path):
    socket, url = listener
    clip = tmp_path / "clip.wav"
    clip.write_bytes(synthesize_wav())
    table = f"text,media\nHello.,{clip}\nGoodbye.,{url}/a.wav\n".encode()
    rows = server.upload_file("t.csv", table).json()["rows"]
    assert [row["modalities"] for row in rows] == [["text"], ["text"]]
    for response in (
        server.upload_file("a.mp3", f"#EXTM3U\n#EXTINF:2,\n{url}/a.wav\n#EXT-X-ENDLIST\n".encode()),
        server.upload_file("a.wav", f"ffconcat version 1.0\nfile '{clip}'\n".encode()),
        server.upload_file(str(clip), b"not sound"),
        server.upload_file("t.csv", TIMED_CSV, whisper=str(tmp_path)),
        server.http.post("/predict/file", data={"file": str(clip)}),
        server.http.post(
            "/predict/file", files={"file": ("t.csv", TIMED_CSV)}, data={"media": url}
        ),
    ):
        assert response.status_code == 422
    [row] = server.post_json(turns=[{"text": "Hi", "audio": str(clip), "media": url}]).json()[
        "rows"
    ]
    assert (row["modalities"], row["audio"]) == (["text"], str(clip))
    assert clip.read_bytes() == synthesize_wav()
    with pytest.raises(BlockingIOError):
        socket.accept()


def test_server_opens_no_connection_and_retains_no_input(listener, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("strace is not on PATH")
    trace = tmp_path / "trace"
    tracer = ["strace", "-f", "--seccomp-bpf", "-e", "trace=%network", "-o", trace]
    telemetry_variables = {
        "FASTAPI_OTEL_AUTO_CONFIGURE": "true",
        "OTEL_EXPORTER_OTLP_ENDPOINT": listener[1],
    }
    with run_server(tmp_path, env=telemetry_variables, wrapper=tracer) as server:
        initial_log = server.read_log()
        untimed = TIMED_CSV + f"Ann,,,{SECRET}\n".encode()
        paired = server.upload_file(
            f"{SECRET}.csv", untimed, media=(f"{SECRET}.wav", synthesize_wav())
        )
        assert "no start" in paired.json()["warnings"][0]
        server.upload_file(f"{SECRET}.txt", PLAIN_TEXT, format="xlsx")
        server.upload_file(f"{SECRET}.mp3", SECRET.encode())
        server.http.post(f"/predict?{SECRET}", json={"turns": SECRET})
        malformed = {"Content-Type": "multipart/form-data; boundary=b"}
        assert (
            server.http.post("/predict/file", content=SECRET, headers=malformed).status_code == 400
        )
        with server.connect_live() as socket:
            socket.send(f"{SECRET}: Hello.")
            assert json.loads(socket.recv(60))["speaker"] == SECRET
        assert server.list_files() == []
        unfinished = server.start_request("/predict", SECRET.encode(), length=99)
        server.http.get("/health")  # The server has accepted the earlier connection by now.
    with unfinished:
        assert unfinished.recv(12) == b"HTTP/1.1 503"
    assert server.read_log() == initial_log
    assert list((tmp_path / "tmp").glob("emocue-*")) == []
    calls = trace.read_text()
    assert re.search(r"accept4?\(.*AF_INET", calls)
    assert re.findall(r"(?:connect|sendto|sendm+sg)\(.*AF_INET.*", calls) == []


def test_exception_is_logged_without_request_data(base, monkeypatch, tmp_path):
    def raise_error(self, source, *arguments):
        raise KeyError(source)

    monkeypatch.setattr(type(base), "run", raise_error)
    log = []
    client = TestClient(create_app(base, ServerOptions(), tmp_path, log.append), "http://localhost")
    response = client.post("/predict", json={"turns": [{"text": SECRET}]})
    assert response.status_code == 500
    assert "KeyError" in log[0]
    assert "in raise_error" in log[0]
    assert SECRET not in log[0] + response.text
    assert client.get("/health").json()["queues"]["short"] == 0


def test_elan_result_keeps_tiers_of_upload_and_not_of_local_file(server):
    elan = server.upload_file("call.csv", TIMED_CSV, format="eaf").content

    def add_tier(name):
        tier = f'<TIER TIER_ID="{name}" LINGUISTIC_TYPE_REF="default-lt"/>'
        return elan.replace(b"<TIER ", f"{tier}<TIER ".encode(), 1)

    local = server.directory / "tmp/call.eaf"
    local.write_bytes(add_tier(SECRET))
    try:
        response = server.upload_file("call.eaf", add_tier("gestures"), format="eaf")
    finally:
        local.unlink()
    assert 'TIER_ID="gestures"' in response.text
    assert SECRET not in response.text
    assert server.list_files() == []


def test_sighup_removes_recording_in_progress(tmp_path, speech_pcm):
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="call.sln16"\r\n\r\n'
    body = head + speech_pcm * 150 + b"\r\n--b--\r\n"
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.
    try:
        with (
            run_server(tmp_path, "--whisper", "tiny") as server,
            server.start_request("/predict/file", body, None, "multipart/form-data; boundary=b"),
        ):
            wait_until(server.list_files)
            server.process.send_signal(signal.SIGHUP)
            wait_until(lambda: server.process.status() == "zombie")
    finally:
        signal.signal(signal.SIGHUP, inherited)
    assert server.list_files() == []
