"""Calls one loaded export from eight threads, comparing every reply and watching memory.

    python -m benchmarks.threads saved_models/qa [more exports] [--seconds 60]

Each request is a random batch of the export's warm-up rows, to a random signature.
"""

import argparse
import random
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tabulate import tabulate

from tests.serving.conformance import Export, are_replies_equal

THREAD_COUNT = 8


def call_until_deadline(export, deadline, seed):
    """Returns how many rows were answered, and how many differed from a single caller's."""
    rng, row_count, mismatch_count = random.Random(seed), 0, 0
    while time.monotonic() < deadline:
        name = rng.choice(sorted(export.warmup))
        pairs = list(zip(export.warmup[name], export.replies[name], strict=True))
        request, expected = zip(*rng.choices(pairs, k=rng.randint(1, 8)), strict=True)
        replies = export.call_signature(name, request)
        row_count += len(request)
        mismatch_count += [*map(are_replies_equal, expected, replies, strict=True)].count(False)
    return row_count, mismatch_count


def measure_export(export_dir, seconds):
    export, start = Export(export_dir), time.monotonic()
    row = {"export": export_dir}
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        calls = [
            pool.submit(call_until_deadline, export, start + seconds, seed)
            for seed in range(THREAD_COUNT)
        ]
        for quarter in range(1, 5):
            time.sleep(max(0, start + seconds * quarter / 4 - time.monotonic()))
            row[f"MB at {seconds * quarter / 4:.0f} s"] = read_resident_megabytes()
    row_count, mismatch_count = map(sum, zip(*(call.result() for call in calls), strict=True))
    return row | {"rows": row_count, "mismatches": mismatch_count}


def read_resident_megabytes():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * resource.getpagesize() // 2**20


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", nargs="+")
    parser.add_argument("--seconds", type=float, default=60)
    flags = parser.parse_args()
    table = [measure_export(export_dir, flags.seconds) for export_dir in flags.exports]
    print(tabulate(table, "keys", "github"))
    sys.exit(any(row["mismatches"] for row in table))
