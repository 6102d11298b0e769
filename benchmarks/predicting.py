"""Prediction speed beside two peers, and the accuracy cost of int8.

    python -m benchmarks.predicting TABLE [--model NAME]... [--only PART]... [--limit 0]

TABLE is a labelled table, such as MELD's test_sent_emo.csv. The int8 peer is built at the first
run, which takes a minute, and is kept in emocue's cache.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import emocue
from benchmarks import prediction_peers
from emocue.evaluation.metrics import compute_weighted_f1
from emocue.inference.batching import group_by_size
from emocue.infra import cache
from emocue.infra.atomic import write_atomically
from emocue.infra.cpu import count_usable_cores

EMOCUE = [sys.executable, "-m", "emocue"]
PEERS = [sys.executable, "-P", prediction_peers.__file__]
SMALL_TABLE_ROWS = 20


def time_call(function, repeats=1):
    """Return the median wall-clock seconds of `function()`."""
    durations = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def run_command(command, status=0, **environment):
    process = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if process.returncode != status:
        sys.exit(f"{command} exited with status {process.returncode}:\n{process.stderr}")


def time_command(command, repeats=1, **options):
    return time_call(partial(run_command, command, **options), repeats)


def write_table(conversations, path, row_limit=None):
    rows = [(c.id, u.speaker, u.text) for c in conversations for u in c.utterances][:row_limit]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("conversation", "speaker", "text"), *rows])
    return path


def build_predict_command(model, table):
    return [*EMOCUE, "predict", table, "--model", model, "--format", "csv"]


def get_int8_peer():
    if not (directory := cache.get_directory("benchmarks") / "distilroberta-int8").exists():
        with write_atomically(directory) as temporary:
            temporary.mkdir()
            run_command([*PEERS, "build-int8", temporary])
    return directory


def measure_commands(options, conversations, directory):
    """Whole commands. A ratio is the peer's time over emocue's."""
    small = write_table(conversations, directory / "small.csv", SMALL_TABLE_ROWS)
    whole = write_table(conversations, directory / "whole.csv")
    int8_peer, empty_cache = get_int8_peer(), {"EMOCUE_CACHE": str(directory / "cache")}
    print(f"--help: {time_command([*EMOCUE, '--help'], 3):.2f} s")
    for model in options.model:
        seconds = time_command(build_predict_command(model, small), **empty_cache)
        print(f"{model}, first run on {SMALL_TABLE_ROWS} utterances: {seconds:.2f} s")
    for table, row_count in ((small, SMALL_TABLE_ROWS), (whole, sum(map(len, conversations)))):
        fp32 = time_command([*PEERS, "transformers", table], options.repeats)
        int8 = time_command([*PEERS, "int8", table, int8_peer], options.repeats)
        print(f"{row_count:,} utterances: transformers {fp32:.2f} s, int8 peer {int8:.2f} s")
        for model in options.model:
            ours = time_command(build_predict_command(model, table), options.repeats, **empty_cache)
            print(f"  {model}: {ours:.2f} s, {fp32 / ours:.2f}x and {int8 / ours:.2f}x")


def predict_labels(model, conversations):
    return [turn.emotion for turn in model.predict(conversations)]


def compute_agreement(labels, reference):
    return statistics.mean(a == b for a, b in zip(labels, reference, strict=True))


def measure_agreement(options, conversations, directory):
    """Weighted F1 in int8 and in fp32, and the share of equal labels."""
    truth = [u.emotion for c in conversations for u in c.utterances]
    for name in options.model:
        int8, fp32 = (
            predict_labels(emocue.load(name, r), conversations) for r in ("onnx", "torch")
        )
        print(
            f"{name}: weighted F1 {compute_weighted_f1(truth, int8):.2f} in int8, "
            f"{compute_weighted_f1(truth, fp32):.2f} in fp32; "
            f"agreement {compute_agreement(int8, fp32):.2%}"
        )


def measure_live(options, conversations, directory):
    """The same 100 turns are timed early and late, so that only the session's age differs."""
    turns = [(u.text, u.speaker) for c in conversations for u in c.utterances][:150]

    def time_turns(session):
        durations = [time_call(partial(session.push, *turn)) for turn in turns]
        return f"{statistics.median(durations[-100:]) * 1000:.1f} ms"

    for name in options.model:
        session = emocue.load(name).live()
        print(f"{name}, median live turn around turn 100: {time_turns(session)}")
        if options.turns >= 250:
            for turn in islice(cycle(turns), options.turns - 250):
                session.push(*turn)
            print(f"  around turn {options.turns:,}: {time_turns(session)}")


def measure_contention(options, conversations, directory):
    """A command on an idle machine, and beside one busy process for each core."""
    command = build_predict_command(
        options.model[0], write_table(conversations, directory / "t.csv")
    )
    run_command(command)
    idle = time_command(command)
    with ExitStack() as stack:
        for _ in range(count_usable_cores()):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(process.kill)
        busy = time_command(command)
    print(f"idle {idle:.2f} s, busy {busy:.2f} s: {busy / idle:.1f} times")


def measure_gpu(options, conversations, directory):
    """Loaded models on ten copies of the table, beside roberta-base in bf16."""
    tokenizer, peer = prediction_peers.load_classifier("FacebookAI/roberta-base", dtype="bfloat16")
    texts = sorted((u.text for c in conversations * 10 for u in c.utterances), key=len)
    classify = partial(prediction_peers.classify_texts, tokenizer, peer.cuda(), texts)
    for batch_size in (prediction_peers.BATCH_SIZE, prediction_peers.GPU_BATCH_SIZE):
        seconds = time_call(partial(classify, batch_size), 3)
        print(f"{len(texts):,} utterances: transformers in batches of {batch_size} {seconds:.2f} s")
    for name in options.model:
        model = emocue.load(name)
        reference = predict_labels(emocue.load(name, "torch"), conversations)
        agreement = compute_agreement(predict_labels(model, conversations), reference)
        seconds = time_call(partial(model.predict, conversations * 10), 3)
        runtime = type(model.runtime).__name__
        print(f"  {name} ({runtime}): {seconds:.2f} s, agreement with fp32 {agreement:.2%}")


PARTS = {
    "commands": measure_commands,
    "live": measure_live,
    "agreement": measure_agreement,
    "contention": measure_contention,
    "gpu": measure_gpu,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--model", action="append", help="repeatable; base by default")
    parser.add_argument("--only", action="append", choices=PARTS, help="default: commands, live")
    parser.add_argument("--limit", type=int, default=500, help="utterances to use; 0 for all")
    parser.add_argument("--repeats", type=int, default=1, help="runs of each command")
    parser.add_argument("--turns", type=int, default=0, help="a later live turn to time as well")
    options = parser.parse_args()
    options.model = options.model or ["base"]
    conversations = next(
        group_by_size(emocue.read(options.table), len, options.limit or sys.maxsize)
    )
    print(f"{count_usable_cores()} cores")
    with tempfile.TemporaryDirectory() as directory:
        for part in options.only or ["commands", "live"]:
            PARTS[part](options, conversations, Path(directory))


if __name__ == "__main__":
    main()
