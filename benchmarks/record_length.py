"""Times hsmm on graph records of several lengths, each length in a new process.

python -m benchmarks.record_length --export_dir DIR
"""

import argparse
import itertools
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

from benchmarks.scale import make_name
from benchmarks.timing import count_peak_gigabytes, measure_median_seconds, print_table
from tfkg import hsmm

FACT_COUNTS, BATCH_SIZE = (6, 20, 60), 64
RELATIONS = ("capital", "borders", "language", "currency", "region", "demonym")


def measure_records(export_dir, fact_count):
    """Each subject has three facts."""
    writer, relations = hsmm.load(export_dir), itertools.cycle(RELATIONS)
    record = "\n".join(
        f"{make_name(index // 3, 'x')}|{next(relations)}|{make_name(index + 100, 'n')}"
        for index in range(fact_count)
    )
    seconds = measure_median_seconds(writer.generate, [[record]] * 20)
    batch_seconds = measure_median_seconds(writer.generate, [[record] * BATCH_SIZE, [record]], 0)
    return {
        "Facts": fact_count,
        "Words": len(writer.generate([record])[0].text.split()),
        "One, ms": 1000 * seconds,
        f"In a batch of {BATCH_SIZE}, ms": 1000 * batch_seconds / BATCH_SIZE,
        "GB": count_peak_gigabytes(resource.getrusage(resource.RUSAGE_SELF)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export_dir", default="saved_models/hsmm")
    export_dirs = itertools.repeat(parser.parse_args().export_dir)
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        print_table(list(pool.map(measure_records, export_dirs, FACT_COUNTS)))


if __name__ == "__main__":
    main()
