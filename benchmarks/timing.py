"""Measures calls and commands, for the speed and scale benchmarks."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from tabulate import tabulate


class Usage(NamedTuple):
    seconds: float
    gigabytes: float
    """Peak resident memory. On Linux it is at least the calling process's."""
    output: str


def measure_median_seconds(function, requests, max_seconds=3.0):
    """The median time of `function(request)`, after one warm-up call.

    Stops after `max_seconds`, or when `requests` run out.
    """
    function(requests[-1])
    durations = []
    for request in requests:
        start = time.perf_counter()
        function(request)
        durations.append(time.perf_counter() - start)
        if sum(durations) > max_seconds:
            break
    return statistics.median(durations)


def measure_command(*arguments):
    """Runs Python with `arguments`. Exits with its standard error if it fails."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], stdout=output, stderr=errors)
        _, exit_status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if exit_status:
            sys.exit(f"{' '.join(arguments)} failed:\n{errors.read().decode()}")
        return Usage(seconds, count_peak_gigabytes(usage), output.read().decode())


def count_peak_gigabytes(usage):
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def print_table(rows):
    """Prints dictionaries as a Markdown table, with three significant digits."""

    def format_cell(value):
        if not isinstance(value, float):
            return value
        return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"

    rows = [{name: format_cell(value) for name, value in row.items()} for row in rows]
    print(tabulate(rows, "keys", "github", disable_numparse=True), end="\n\n", flush=True)
