import asyncio
import json
import select
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from socket import create_connection, create_server

import httpx
import pytest
from starlette.exceptions import HTTPException
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from emocue.core.errors import SettingsError
from emocue.server import uploads
from emocue.server.options import ServerOptions
from tests.server.harness import ALLOWED_ORIGIN, PLAIN_TEXT, TOKEN, TURNS, wait_until
from tests.toys import run_cli

BEARER = {"Authorization": f"Bearer {TOKEN}"}


def get_handshake_status(open_socket):
    with pytest.raises(InvalidStatus) as raised, open_socket():
        pass
    return raised.value.response.status_code


def test_public_address_requires_token():
    for host in ("127.0.0.1", "::1", "LocalHost"):
        ServerOptions(host=host)
    for exposed in (
        {"host": "0.0.0.0"},
        {"host": ""},
        {"host": "::"},
        {"allow_host": ("proxy.test",)},
    ):
        with pytest.raises(SettingsError, match="needs a token"):
            ServerOptions(**exposed, token="")
        ServerOptions(**exposed, token=TOKEN)


def test_server_listens_only_on_loopback(server):
    listening = [c.laddr for c in server.process.net_connections() if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", server.port)]


def test_port_in_use_is_reported():
    with create_server(("127.0.0.1", 0)) as occupied:
        process = run_cli("serve", "--port", occupied.getsockname()[1], timeout=60)
    assert process.returncode == 2
    assert "is in use" in process.stderr
    assert "--port" in process.stderr
    assert "Traceback" not in process.stderr


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1234", 200),
        ("[::1]:80", 200),
        ("emotions.test", 200),
        ("other.test", 403),
        ("127.0.0.1.other.test", 403),
        ("localhost@other.test", 403),
        ("", 403),
    ],
)
def test_unknown_host_is_refused(restricted, host, status):
    assert restricted.http.get("/health", headers={"Host": host}).status_code == status


def test_unknown_host_is_refused_for_websocket(server):
    with create_connection(("127.0.0.1", server.port)) as client:
        assert (
            get_handshake_status(lambda: connect("ws://other.test/live", sock=client, proxy=None))
            == 403
        )


@pytest.mark.parametrize("origin", ["https://other.test", "null", "http://127.0.0.1:1", ""])
def test_unknown_origin_is_refused(server, origin):
    response = server.http.post("/predict", json={"turns": TURNS}, headers={"Origin": origin})
    assert response.status_code == 403
    assert (
        get_handshake_status(lambda: server.connect_live(additional_headers={"Origin": origin}))
        == 403
    )


@pytest.mark.parametrize("authorization", [b"", b"Bearer", b"Bearer wrong", b"Bearer \xe9", TOKEN])
def test_wrong_token_is_refused(restricted, authorization):
    for path in ("/predict", "/predict/file", "/predict/"):
        response = restricted.http.post(
            path, json={"turns": TURNS}, headers={"Authorization": authorization}
        )
        assert response.status_code == 401


def test_token_is_required_except_for_public_paths(restricted):
    assert httpx.get(f"{restricted.url}/health", trust_env=False).json()["status"] == "ok"
    assert restricted.upload_file("chat.txt", PLAIN_TEXT).status_code == 200
    assert get_handshake_status(restricted.connect_live) == 401
    assert (
        get_handshake_status(lambda: restricted.connect_live(subprotocols=["emocue", "token.00"]))
        == 401
    )
    with restricted.connect_live(additional_headers=BEARER) as socket:
        socket.send("Hello.")
        assert json.loads(socket.recv(60))["emotion"]


def test_oversized_body_returns_413_with_or_without_length(restricted):
    exact = json.dumps({"turns": TURNS}).encode().ljust(10**6)
    assert restricted.http.post("/predict", content=exact).status_code == 200
    form = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n'
    for response in (
        restricted.http.post("/predict", content=exact + b" "),
        restricted.http.post("/predict", content=iter([exact, b" "])),
        restricted.upload_file("big.txt", exact),
        restricted.http.post(
            "/predict/file",
            content=iter([form, exact, exact]),
            headers={"Content-Type": "multipart/form-data; boundary=b"},
        ),
    ):
        assert response.status_code == 413
        assert "limit of 1 MB" in response.json()["error"]


def test_oversized_body_is_refused_early_and_drained(restricted):
    with restricted.start_request("/predict", b"", length=10**10) as client:
        assert client.recv(12) == b"HTTP/1.1 413"
    request = urllib.request.Request(f"{restricted.url}/predict", bytes(30 * 10**6), BEARER)
    with pytest.raises(urllib.error.HTTPError, match="413"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)


def test_oversized_message_closes_websocket(restricted):
    def send_oversized(socket):
        socket.send("x" * (10**6 + 1))
        socket.recv(60)

    with (
        restricted.connect_live(additional_headers=BEARER) as socket,
        pytest.raises(ConnectionClosed) as raised,
    ):
        send_oversized(socket)
    assert raised.value.rcvd.code == 1009


def test_full_live_queue_returns_503(restricted):
    wait_until(lambda: restricted.get_queue_length("live") == 0)
    with (
        restricted.connect_live(additional_headers=BEARER),
        restricted.connect_live(additional_headers=BEARER),
    ):
        assert (
            get_handshake_status(lambda: restricted.connect_live(additional_headers=BEARER)) == 503
        )


def test_allow_origin_is_validated_and_normalized():
    options = ServerOptions(allow_origin=("HTTPS://App.test:443/", "http://app.test:8080"))
    assert options.origins == ["https://app.test", "http://app.test:8080"]
    for origin in ("app.test", "null", "https://app.test/page", "*"):
        with pytest.raises(SettingsError, match="`allow_origin`"):
            ServerOptions(allow_origin=(origin,))
    ServerOptions(allow_origin=("*",), token=TOKEN)


def test_allowed_origin_gets_cors_headers_and_still_needs_token(restricted):
    origin = {"Origin": ALLOWED_ORIGIN}
    preflight = origin | {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type",
    }
    url, request = f"{restricted.url}/predict", {"turns": TURNS}
    responses = [
        httpx.options(url, headers=preflight, trust_env=False),
        httpx.post(url, json=request, headers=origin, trust_env=False),
        restricted.http.post(url, json=request, headers=origin),
    ]
    assert [response.status_code for response in responses] == [200, 401, 200]
    assert {r.headers["Access-Control-Allow-Origin"] for r in responses} == {ALLOWED_ORIGIN}
    with restricted.connect_live(additional_headers=BEARER | origin) as socket:
        socket.send("Hello.")
        assert json.loads(socket.recv(60))["emotion"]
    other = restricted.http.post(url, json=request, headers={"Origin": "http://localhost:3001"})
    assert other.status_code == 403
    assert "Access-Control-Allow-Origin" not in other.headers


def test_stalled_uploads_do_not_fill_any_queue(restricted):
    with ExitStack() as clients:
        for length in [99, 900_000] * 4:
            clients.enter_context(restricted.start_request("/predict", b"{", length))
        assert restricted.post_json(turns=TURNS).status_code == 200
        assert restricted.post_json(turns=[{"text": ""}] * 201).status_code == 200
        assert restricted.upload_file("a.txt", PLAIN_TEXT.ljust(300_000)).status_code == 200


def test_longest_idle_upload_is_evicted_when_pool_is_full(restricted):
    with ExitStack() as stack:
        clients = [
            stack.enter_context(restricted.start_request("/predict", bytes(900_000), 10**6))
            for _ in range(3)
        ]
        [evicted], _, _ = select.select(clients, [], [], 60)
        assert evicted.recv(12) == b"HTTP/1.1 503"
        assert restricted.upload_file("a.txt", PLAIN_TEXT.ljust(900_000)).status_code == 200


@pytest.mark.parametrize("interval", [10, 0.01], ids=["idle", "trickling"])
def test_slow_body_times_out(monkeypatch, interval):
    async def receive_byte():
        await asyncio.sleep(interval)
        return {"body": b"x", "more_body": True}

    async def read_body():
        reader = uploads.BodyReader(receive_byte, 10**6, uploads.UploadPool(10**6))
        for _ in range(300):
            await reader.receive_message()

    monkeypatch.setattr(uploads, "IDLE_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(HTTPException, match="408"), ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, read_body()).result()  # Playwright may own this thread's loop.


def test_full_long_queue_returns_503_until_clients_disconnect(restricted):
    body = json.dumps({"turns": [{"text": "No!"}] * 5000, "explain": True}).encode()
    with restricted.start_request("/predict", body), restricted.start_request("/predict", body):
        wait_until(lambda: restricted.get_queue_length("long") == 2)
        assert restricted.post_json(turns=TURNS).status_code == 200
        response = restricted.post_json(turns=[{"text": "No!"}] * 201)
        assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
        assert "queue of long requests is full" in response.json()["error"]
    wait_until(lambda: restricted.get_queue_length("long") == 0)
