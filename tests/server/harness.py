"""A real `emocue serve` on a free loopback port, and sample requests."""

import email
import email.policy
import io
import os
import re
import socket
import subprocess
import time
import wave
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import psutil
from websockets.sync.client import connect

from tests.toys import build_command

TOKEN = "s3cret/with+signs="
ALLOWED_ORIGIN = "http://localhost:3000"
PAIRS = [
    ("Ann", "You came! I can't believe it!"),
    ("Bo", "The train leaves at nine."),
    ("Ann", "I hate you! Get out of my house!"),
    ("Bo", "I'm so sorry. I feel terrible."),
]
TURNS = [{"speaker": speaker, "text": text} for speaker, text in PAIRS]
PLAIN_TEXT = "".join(f"{speaker}: {text}\n" for speaker, text in PAIRS).encode()
TIMED_CSV = b"speaker,start,end,text\nAnn,0,1,You came!\nBo,1,2,I had to.\n"


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    port: int
    directory: Path
    http: httpx.Client

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def read_log(self):
        return (self.directory / "log").read_text()

    def list_files(self):
        """Return the files in its temporary directory, which is also its working directory."""
        return [path for path in (self.directory / "tmp").rglob("*") if path.is_file()]

    def post_json(self, format="json", **request):
        return self.http.post("/predict", params={"format": format}, json=request)

    def upload_file(self, name, data, *, media=None, format="json", **fields):
        files = {"file": (name, data)} | ({"media": media} if media else {})
        return self.http.post("/predict/file", params={"format": format}, files=files, data=fields)

    def connect_live(self, query="", **options):
        return connect(f"ws://127.0.0.1:{self.port}/live?{query}", proxy=None, **options)

    def get_queue_length(self, name):
        return self.http.get("/health").json()["queues"][name]

    def start_request(self, path, body, length=None, content_type="application/json"):
        """Send a request, or only its start if `length` is larger, and return the connection."""
        client = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        client.sendall(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
            f"Content-Type: {content_type}\r\n"
            f"Content-Length: {length or len(body)}\r\n\r\n".encode()
            + body
        )
        return client


@contextmanager
def run_server(directory, *arguments, env=None, wrapper=()):
    """Yield a running server. `wrapper` is a program that runs it as a child, such as strace."""
    temporary, log = directory / "tmp", directory / "log"
    temporary.mkdir()
    with log.open("w") as output:
        child = subprocess.Popen(
            [*wrapper, *build_command("serve", "--port", 0, *arguments)],
            stdout=output,
            stderr=output,
            cwd=temporary,
            env={**os.environ, "EMOCUE_TOKEN": "", "TMPDIR": str(temporary), **(env or {})},
        )
    process = psutil.Process(child.pid)
    try:
        wait_until(lambda: "Listening" in log.read_text() or child.poll() is not None, 600)
        match = re.search(r"Listening on (http://127\.0\.0\.1:(\d+))", log.read_text())
        assert match, log.read_text()
        process = process.children()[0] if wrapper else process
        with httpx.Client(base_url=match[1], timeout=300, trust_env=False) as http:
            yield Server(process, int(match[2]), directory, http)
    finally:
        if child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        try:
            child.wait(60)
        except subprocess.TimeoutExpired:
            process.kill()
            raise


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition was false for {timeout} s"
        time.sleep(0.05)


def parse_form(response):
    """Return the last part of each name in a multipart response, as bytes."""
    head = f"Content-Type: {response.headers['Content-Type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + response.content, policy=email.policy.HTTP).iter_parts()
    return {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
        for part in parts
    }


def encode_wav(pcm):
    """Return a WAV file of 16 kHz mono 16-bit `pcm`."""
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 16000, 0, "NONE", ""))
        writer.writeframes(pcm)
    return file.getvalue()


def synthesize_wav(seconds=2.0):
    """Return a WAV file of a tone with a measurable pitch."""
    times = np.arange(int(16000 * seconds)) / 16000
    phase = 2 * np.pi * (140 * times + 3 * np.sin(4 * times))
    return encode_wav((8000 * np.sin(phase) + 3000 * np.sin(2 * phase)).astype("<i2").tobytes())
