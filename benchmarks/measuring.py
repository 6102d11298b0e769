"""Measuring wall-clock time and, on Linux, peak memory."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def measure_seconds(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def get_peak_megabytes():
    """Unlike ru_maxrss, this excludes the parent process's peak."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def run_in_subprocess(function, *arguments):
    """Call `function` in a new process, so that its peak memory is measured in isolation."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
