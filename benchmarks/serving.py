"""The server against the command: concurrent clients, then the latency of single requests.

Run from the checkout: python -m benchmarks.serving TABLE [--seconds 20] [--clients 32]
TABLE has many conversations, as MELD's test_sent_emo.csv does. Each request is one of them, and
each response is compared with the command's rows. The clients share the machine with the server.
The exit status is 1 for a wrong or lost response, or at under 80% of the command's throughput.
"""

import argparse
import http.client
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.server.harness import Server, run_server
from tests.toys import build_command

type Rows = list[dict]

COMPARED_FIELDS = ("conversation", "index", "speaker", "text", "emotion", "probabilities")
MEMORY_SAMPLE_COUNT = 10
MIN_THROUGHPUT_RATIO = 0.8


def run_command(table: Path, options: list[str]) -> tuple[list[Rows], float]:
    """Return each conversation's rows, and the command's seconds on a warm cache."""
    predict = build_command("predict", "--format", "jsonl", *options)
    subprocess.run([*predict, "-"], input=b"Ann: Hello.\n", capture_output=True, check=True)
    start_time = time.perf_counter()
    output = subprocess.run([*predict, table], capture_output=True, check=True).stdout
    seconds = time.perf_counter() - start_time
    conversations = defaultdict(list)
    for row in map(json.loads, output.splitlines()):
        conversations[row["conversation"]].append(row)
    return list(conversations.values()), seconds


def build_turn(row: dict) -> dict:
    return {"speaker": row["speaker"], "text": row["text"]}


def build_request(conversations: list[Rows]) -> bytes:
    dialogues = [
        {"id": rows[0]["conversation"], "turns": list(map(build_turn, rows))}
        for rows in conversations
    ]
    return json.dumps({"conversations": dialogues}).encode()


def select_fields(rows: Rows) -> list[list]:
    return [[row[field] for field in COMPARED_FIELDS] for row in rows]


def measure_throughput(
    server: Server, conversations: list[Rows], client_count: int, seconds: float
) -> tuple[Counter, float]:
    """Return the count of each outcome, and the turns per second."""
    cases = itertools.cycle([(build_request([r]), select_fields(r)) for r in conversations])
    start_time = time.perf_counter()

    def run_client() -> Counter:
        counts: Counter = Counter()
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
        with closing(connection):
            while time.perf_counter() < start_time + seconds:
                body, expected = next(cases)
                try:
                    connection.request("POST", "/predict", body)
                    rows = json.load(connection.getresponse())["rows"]
                except OSError, KeyError, ValueError, http.client.HTTPException:
                    counts["lost"] += 1
                    connection.close()
                else:
                    counts["correct" if select_fields(rows) == expected else "wrong"] += 1
                    counts["turns"] += len(rows)
        return counts

    interval, megabytes = seconds / MEMORY_SAMPLE_COUNT, []
    with ThreadPoolExecutor(client_count) as pool:
        clients = [pool.submit(run_client) for _ in range(client_count)]
        for _ in range(MEMORY_SAMPLE_COUNT):
            time.sleep(interval)
            megabytes.append(round(server.process.memory_info().rss / 1e6))
        total = sum((client.result() for client in clients), Counter())
    print(f"server memory in MB, every {interval:g} s: {megabytes}")
    return total, total["turns"] / (time.perf_counter() - start_time)


def print_latency(name: str, send_request: Callable[[], object], repeat_count: int) -> None:
    times = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        send_request()
        times.append(1000 * (time.perf_counter() - start_time))
    print(f"{name}: median {statistics.median(times):,.1f} ms, maximum {max(times):,.1f} ms")


def measure_latencies(server: Server, table: Path, conversations: list[Rows]) -> None:
    def post_body(body: bytes) -> None:
        server.http.post("/predict", content=body).raise_for_status()

    def upload_table(format: str) -> None:
        server.upload_file(table.name, table.read_bytes(), format=format).raise_for_status()

    rows = list(itertools.chain.from_iterable(conversations))
    post_one_turn = partial(post_body, build_request([rows[:1]]))
    print_latency("1 turn", post_one_turn, 30)
    print_latency("20 turns", partial(post_body, build_request([rows[:20]])), 10)
    print_latency(
        f"{len(rows):,} turns as JSON", partial(post_body, build_request(conversations)), 1
    )
    print_latency(f"{len(rows):,} turns uploaded, as a report", partial(upload_table, "html"), 1)
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(upload_table, "json")
        print_latency("1 turn, during that upload", post_one_turn, 10)
        if upload.done():
            print("  (the upload finished first: use a longer table)")
        upload.result()
    lines = (json.dumps(build_turn(row)) for row in rows)
    with server.connect_live() as socket:
        turn_count = min(len(rows), 100)
        print_latency("a live turn", lambda: (socket.send(next(lines)), socket.recv()), turn_count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    options = ["--model", arguments.model] if arguments.model else []

    conversations, seconds = run_command(arguments.table, options)
    baseline = sum(map(len, conversations)) / seconds
    print(f"the command: {baseline:,.0f} turns per second, including start-up")
    with (
        tempfile.TemporaryDirectory() as directory,
        run_server(Path(directory), *options) as server,
    ):
        counts, rate = measure_throughput(
            server, conversations, arguments.clients, arguments.seconds
        )
        print(f"{arguments.clients} clients: {rate:,.0f} turns per second, {rate / baseline:.0%}")
        print(", ".join(f"{counts[name]:,} {name}" for name in ("correct", "wrong", "lost")))
        measure_latencies(server, arguments.table, conversations)
    sys.exit(bool(counts["lost"] or counts["wrong"] or rate < MIN_THROUGHPUT_RATIO * baseline))


if __name__ == "__main__":
    main()
