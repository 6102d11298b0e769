"""The time and memory of each output format and of `summarize`, and a long report in Chromium.

Run from the checkout: python -m benchmarks.writing [formats|growth|summary|browser] [SIZE]
The predictions are synthetic, so no model is needed. Times are CPU seconds.

formats  Every writer on SIZE turns (20,000), beside the csv module writing the same cells.
summary  `summarize` on SIZE saved rows (1,000,000), beside the csv module only parsing them.
growth   Every writer at ten times the input. The exit status is 1 if time grows over 11 times, or
         memory, without that of the predictions, over 1.3 times.
browser  Opening, filtering and scrolling a report of SIZE turns (5,000).

Without an argument, formats and summary run.
"""

import csv
import os
import shutil
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

from benchmarks.measuring import get_peak_megabytes, run_in_subprocess
from emocue import writers
from emocue.batch.summarizing import summarize_files
from emocue.core.conversation import Utterance
from emocue.writers.rows import open_flat_table
from tests.writers.samples import (
    EMOTIONS,
    build_chat,
    build_conversation,
    build_meeting,
    build_prediction,
)

MAX_TIME_RATIO, MAX_MEMORY_RATIO = 11, 1.3
REPEAT_COUNT = 3
CHAT_TURNS = 20
MEASURE_SCROLLING = """async () => {
    const frameTimes = [];
    for (let last = performance.now(); frameTimes.length < 300; ) {
        scrollBy(0, 200);
        await new Promise(requestAnimationFrame);
        frameTimes.push(-last + (last = performance.now()));
    }
    frameTimes.sort((a, b) => a - b);
    return [frameTimes[150], frameTimes[285]];
}"""
MEASURE_FILTERING = """async () => {
    const start = performance.now();
    document.querySelector(".chips button").click();
    await new Promise(requestAnimationFrame);
    await new Promise(setTimeout);
    return performance.now() - start;
}"""


def build_long_meeting(turn_count: int) -> list:
    return [build_prediction(build_meeting(turn_count, 5))]


def build_long_turn(word_count: int) -> list:
    return [build_prediction(build_conversation(Utterance("word " * word_count, "Ann", start=0)))]


def measure_cpu(function, *arguments) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def write_format(name: str, group: list, directory: Path) -> None:
    if suffix := writers.FORMATS[name].suffix:
        writers.save([group], directory / f"out{suffix}", overwrite=True)
    else:
        with (directory / "out.txt").open("w", encoding="utf-8") as stream:
            writers.dump([group], stream, name)


def measure_writer(
    name: str | None, build_group, size: int, directory: Path
) -> tuple[float, float]:
    """Return the least CPU seconds and the peak megabytes. Without `name`, nothing is written."""
    group = build_group(size)
    runs = (measure_cpu(write_format, name, group, directory) for _ in range(REPEAT_COUNT) if name)
    return min(runs, default=0), get_peak_megabytes()


def run_growth(directory: Path, size: int = 1000) -> None:
    is_met = True
    for unit, build_group in (("turns", build_long_meeting), ("words in a turn", build_long_turn)):
        sizes = (size, 10 * size) if unit == "turns" else (500, 5000)
        (_, idle_small), (_, idle_large) = (
            run_in_subprocess(measure_writer, None, build_group, n, directory) for n in sizes
        )
        print(f"{sizes[0]:,}, then {sizes[1]:,} {unit}")
        for name in writers.FORMATS:
            small, large = (
                run_in_subprocess(measure_writer, name, build_group, n, directory) for n in sizes
            )
            time_ratio = large[0] / small[0]
            memory_ratio = (large[1] - (idle_large - idle_small)) / small[1]
            is_over = time_ratio > MAX_TIME_RATIO or memory_ratio > MAX_MEMORY_RATIO
            is_met &= not is_over
            print(
                f"  {name:9}{time_ratio:5.1f}x time {memory_ratio:5.2f}x memory{'  OVER' * is_over}"
            )
    sys.exit(not is_met)


def run_formats(directory: Path, size: int = 20_000) -> None:
    meeting = build_long_meeting(size)
    chats = [build_prediction(build_meeting(10, id=str(n)), seed=n) for n in range(size // 10)]
    print(f"{size:,} turns: seconds as one conversation, and as conversations of 10")
    with open_flat_table([meeting], None) as (_, rows), (directory / "plain").open("w") as file:
        print(f"  {'baseline':9}{measure_cpu(csv.writer(file).writerows, list(rows)):6.2f}")
    for name, output_format in writers.FORMATS.items():
        write_format(name, build_long_meeting(2), directory)  # Imports the writer.
        is_single = output_format.requires_times or output_format.max_conversations
        groups = [meeting] if is_single else [meeting, chats]
        times = (measure_cpu(write_format, name, group, directory) for group in groups)
        print(f"  {name:9}" + "".join(f"{seconds:6.2f}" for seconds in times))


def write_saved_rows(path: Path, row_count: int) -> None:
    """Repeat one saved chat with other ids, agents and dates, since labelling is not measured."""
    labels = [EMOTIONS[n % len(EMOTIONS)] for n in range(CHAT_TURNS)]
    writers.save(
        [[build_chat("#ID#", labels, agent="#AGENT#", date="#DATE#")]], path, overwrite=True
    )
    lines = path.read_text("utf-8").splitlines(keepends=True)
    header, chat = "".join(lines[:-CHAT_TURNS]), "".join(lines[-CHAT_TURNS:])
    with path.open("w", encoding="utf-8") as file:
        file.write(header)
        for n in range(row_count // CHAT_TURNS):
            rows = chat.replace("#ID#", f"chat-{n}").replace("#AGENT#", f"agent {n % 41}")
            file.write(rows.replace("#DATE#", f"2024-{n % 12 + 1:02}-{n % 25 + 1:02}"))


def measure_summary(path: Path, by: str) -> tuple[float, float, int]:
    start = time.process_time()
    summary = summarize_files(path, by=by)
    summary.save(path.with_name("summary.csv"), overwrite=True)
    return time.process_time() - start, get_peak_megabytes(), len(summary)


def run_summary(directory: Path, size: int = 1_000_000) -> None:
    cases = [
        (".csv", size // 10, "agent,week"),
        (".csv", size, "agent,week"),
        (".csv", size, "conversation"),
        (".jsonl", size, "agent,week"),
    ]
    print("summarize: format, rows, grouping, groups, seconds, peak memory")
    for suffix, row_count, by in cases:
        write_saved_rows(path := directory / f"saved{suffix}", row_count)
        seconds, megabytes, group_count = run_in_subprocess(measure_summary, path, by)
        print(
            f"  {suffix:7}{row_count:10,} {by:13}{group_count:7,}"
            f"{seconds:6.1f} s{megabytes:5.0f} MB"
        )
    with (directory / "saved.csv").open(encoding="utf-8", newline="") as file:
        print(f"  baseline: csv.reader alone takes {measure_cpu(deque, csv.reader(file), 0):.1f} s")


def run_browser(directory: Path, size: int = 5000) -> None:
    from playwright.sync_api import sync_playwright

    writers.save([build_long_meeting(size)], path := directory / "long.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        load_ms = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")
        median_ms, p95_ms = page.evaluate(MEASURE_SCROLLING)
        print(
            f"A report of {size:,} turns opens in {load_ms:.0f} ms and filters in "
            f"{page.evaluate(MEASURE_FILTERING):.0f} ms. While it scrolls, the median frame takes "
            f"{median_ms:.0f} ms and the 95th percentile {p95_ms:.0f} ms."
        )


if __name__ == "__main__":
    os.environ["COLUMNS"] = "80"  # At this width every line of the terminal table wraps.
    runners = {
        "formats": run_formats,
        "summary": run_summary,
        "growth": run_growth,
        "browser": run_browser,
    }
    with tempfile.TemporaryDirectory() as temporary:
        for selected in sys.argv[1:2] or ["formats", "summary"]:
            runners[selected](Path(temporary), *map(int, sys.argv[2:3]))
