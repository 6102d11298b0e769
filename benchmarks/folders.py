"""The cost of a directory of short chats beside one table of the same turns, and of start-up.

Run from the checkout: python -m benchmarks.folders [--files N] [--model NAME]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import emocue
from emocue.batch import predict_files

EXAMPLE = Path(__file__).parents[1] / "examples" / "call.txt"
TURNS_PER_CHAT = 4


def interrupt_before_writing(task: str, done: float, total: float) -> None:
    if "writing" in task:
        raise KeyboardInterrupt


def write_chats(directory: Path, table: Path, chat_count: int) -> None:
    """Write the same chats as a text file each, and as one table."""
    utterances = emocue.read(EXAMPLE)[0].utterances[:TURNS_PER_CHAT]
    directory.mkdir()
    rows = ["conversation\tspeaker\ttext\n"]
    for number in range(chat_count):
        turns = [(u.speaker, f"{u.text} Ticket {number}.") for u in utterances]
        lines = (f"{speaker}: {text}\n" for speaker, text in turns)
        (directory / f"{number}.txt").write_text("".join(lines), encoding="utf-8")
        rows += (f"{number}\t{speaker}\t{text}\n" for speaker, text in turns)
    table.write_text("".join(rows), encoding="utf-8")


def measure_start_up(model_name: str | None) -> None:
    """Print the best of three times of commands that do almost no work."""
    options = ["--model", model_name] if model_name else []
    for arguments in (["--help"], ["predict", "-", *options]):
        seconds = []
        for _ in range(3):
            start_time = time.perf_counter()
            command = [sys.executable, "-m", "emocue", *arguments]
            subprocess.run(command, input=b"Ann: You came!\n", capture_output=True, check=True)
            seconds.append(time.perf_counter() - start_time)
        print(f"emocue {' '.join(arguments)}: {min(seconds):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=200)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    model = emocue.load(arguments.model)
    model.warm()
    measure_start_up(arguments.model)
    with tempfile.TemporaryDirectory() as temporary:
        chats, table, output = (Path(temporary, name) for name in ("chats", "one.tsv", "out.jsonl"))
        write_chats(chats, table, arguments.files)
        for name, source, options in [
            ("one table", table, {}),
            ("the directory, until writing", chats, {"progress": interrupt_before_writing}),
            ("the directory resumed, with nothing left to label", chats, {}),
        ]:
            wall, cpu = time.perf_counter(), time.process_time()
            with suppress(KeyboardInterrupt):
                predict_files(source, output, model=model, **options)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(
                f"{name}: {arguments.files * TURNS_PER_CHAT / wall:.0f} utterances a second, "
                f"{1000 * wall / arguments.files:.2f} ms a chat, {cpu / wall:.1f} cores busy, "
                f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB"
            )


if __name__ == "__main__":
    main()
