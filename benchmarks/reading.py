"""Time `emocue.read` on every input format, at two sizes a factor of ten apart.

    python -m benchmarks.reading [--count N] [--repeats N] [FORMAT...]

Prints a Markdown table of CPU seconds. A ratio near 10 means that reading is linear. The baseline
only decodes the larger file with the standard library: JSON, XML, CSV rows or lines. The last
column is a file with two turns of 2,500 words. The text is synthetic.

Each measurement has its own process. In a shared one, the allocator keeps a small file's memory
for the next run but releases a large file's, so that only the large one pays for page faults.
"""

import argparse
import csv
import json
import multiprocessing
import resource
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.transcripts import FORMATS, encode_transcript, make_turns
from emocue.readers import read, read_bytes


def decode_only(path):
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        return [ElementTree.fromstring(x) if n.endswith(".xml") else x for n, x in members.items()]
    text = path.read_text(errors="replace")
    if path.suffix == ".json":
        return json.loads(text)
    if path.suffix == ".eaf":
        return ElementTree.fromstring(text)
    parse_line = json.loads if path.suffix == ".jsonl" else str.split
    lines = text.splitlines()
    return list(csv.reader(lines) if path.suffix == ".csv" else map(parse_line, lines))


def get_cpu_seconds():
    """Include child processes, in one of which Parquet is decoded."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_baseline(path):
    start = time.process_time()
    decode_only(path)
    return time.process_time() - start


def time_reading(path, word_count):
    read_bytes(encode_transcript(path.name, make_turns(2)), path.name)  # Imports are not timed.
    start = get_cpu_seconds()
    (conversation,) = read(path)
    seconds = get_cpu_seconds() - start
    assert sum(len(u.text.split()) for u in conversation.utterances) == word_count, path.name
    return seconds


def measure_format(path, turns, repeats):
    path.write_bytes(encode_transcript(path.name, turns))
    word_count = sum(len(turn.text.split()) for turn in turns)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["emocue.readers", "benchmarks.transcripts", "charset_normalizer"]
    )
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        return min(pool.map(time_reading, [path] * repeats, [word_count] * repeats))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(FORMATS))
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    count = options.count
    inputs = make_turns(2, length=2500), make_turns(count // 10), make_turns(count)

    print(f"| Format | {count // 10:,} turns | {count:,} turns | Ratio | Baseline | Long turns |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        for name in options.formats:
            path = Path(directory, name)
            long, small, large = (measure_format(path, turns, options.repeats) for turns in inputs)
            baseline = "" if path.suffix == ".parquet" else f"{time_baseline(path):.3f}"
            row = f"{small:.3f} | {large:.3f} | {large / small:.1f} | {baseline} | {long:.3f}"
            print(f"| {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
