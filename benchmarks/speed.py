"""Times each feature of the exports, and each model beside its peer.

python -m benchmarks.speed --data_dir DATA --peer_python PYTHON_WITH_TORCH \
    --metaqa_export DIR --northwind_export DIR --e2e_export DIR
"""

import argparse
import csv
import itertools
import json
import random
import re
import statistics
import subprocess
from functools import partial
from pathlib import Path

from benchmarks.timing import measure_command, measure_median_seconds, print_table
from tfkg import hsmm, poem, qa
from tfkg.hsmm.data.pairs import read_pairs
from tfkg.poem.client import export_package_weights
from tfkg.training.served import Served

BATCH_SIZE, REQUEST_COUNT = 128, 1280
PEER_BATCH_SIZE = 32
"""On 2 cores, a larger batch takes each peer many seconds and gains it little throughput."""
ROUND_COUNT = 3
THEMES = ["春天去公园散步", "想念远方的妈妈", "毕业了舍不得同学们", "下雪的夜晚一个人喝酒"]


def sample_requests(requests):
    return random.Random(0).choices(list(requests), k=REQUEST_COUNT)


def count_tokens(texts):
    """The mean number of words and punctuation marks, a lower bound on a peer's subword count."""
    return round(statistics.mean(len(re.findall(r"\w+|\S", text)) for text in texts))


def measure_feature(name, function, requests, max_seconds=1.0):
    """A table row for a `function` that takes a list of requests."""
    singles, batches = (
        [list(batch) for batch in itertools.batched(requests, size, strict=False)]
        for size in (1, BATCH_SIZE)
    )
    return {
        "Work": name,
        "One, ms": 1000 * measure_median_seconds(function, singles, max_seconds),
        "Batches, rows/s": BATCH_SIZE / measure_median_seconds(function, batches, max_seconds),
    }


def compare_with_peer(peer_process, name, function, requests, peer_job):
    """The two sides take turns, and each keeps its best round, because a host's load varies."""

    def measure_peer(batch_size):
        job = json.dumps(peer_job | {"batch_size": batch_size})
        print(job, file=peer_process.stdin, flush=True)
        return float(peer_process.stdout.readline())

    rows, latencies, rates = [], [], []
    for _ in range(ROUND_COUNT):
        rows.append(measure_feature(name, function, requests, max_seconds=2.0))
        latencies.append(1000 * measure_peer(1))
        rates.append(PEER_BATCH_SIZE / measure_peer(PEER_BATCH_SIZE))
    row, latency, rate = rows[0], min(latencies), max(rates)
    for column, select_best in (("One, ms", min), ("Batches, rows/s", max)):
        row[column] = select_best(each[column] for each in rows)
    return row | {
        "Peer": peer_job["name"],
        "Its ms": latency,
        "Its rows/s": rate,
        "Ratio, one": latency / row["One, ms"],
        "Ratio, batches": row["Batches, rows/s"] / rate,
    }


def list_qa_work(arguments):
    """The work that has a peer, and the other features, as arguments of the functions above."""
    metaqa = arguments.data_dir / "metaqa"
    questions = sample_requests(
        line.partition("\t")[0]
        for path in sorted(metaqa.glob("*-hop/vanilla/qa_test.txt"))
        for line in path.read_text("utf-8").splitlines()
    )
    with (Path(__file__).parent / "qa_probes/northwind_test.tsv").open(encoding="utf-8") as file:
        database_questions = sample_requests(row[0] for row in csv.reader(file, delimiter="\t"))
    model, database_model = qa.load(arguments.metaqa_export), qa.load(arguments.northwind_export)
    served = Served(arguments.metaqa_export)
    graph_job = {"name": "TransferNet", "graph_file": str(metaqa / "kb.txt")}
    graph_job["input_length"] = count_tokens(re.sub(r"\[.*]", "x", text) for text in questions)
    sql_job = {"name": "T5-small", "output_length": 40}
    sql_job["input_length"] = count_tokens(database_questions)
    bare_questions = [re.sub(r"[][]", "", text).lower() for text in questions]
    return [
        ("qa, MetaQA", model.ask, questions, graph_job),
        ("qa, Northwind", database_model.ask, database_questions, sql_job),
    ], [
        ("qa, the bare SavedModel", lambda x: served("serving_default", question=x), questions),
        ("qa, names without brackets", model.ask, bare_questions),
        ("qa `guess`", model.guess, questions),
    ]


def list_hsmm_work(arguments):
    texts = {x.record: x.text for x in read_pairs(arguments.data_dir / "e2e/testset_w_refs.csv")}
    records, writer = sample_requests(texts), hsmm.load(arguments.e2e_export)
    results = {result.record: result for result in writer.generate(list(texts))}
    job = {"name": "T5-small", "input_length": count_tokens(records)}
    job["output_length"] = count_tokens(results[record].text for record in records)

    def fill_templates(rows):
        return writer.generate(rows, [results[record].template for record in rows])

    return [("hsmm, E2E", writer.generate, records, job)], [
        ("hsmm, a whole template", fill_templates, records),
        ("hsmm, a template with a gap", partial(writer.generate, templates="... ."), records),
        ("hsmm `sample`", writer.sample, records),
        ("hsmm `segment`", lambda rows: writer.segment(rows, [texts[x] for x in rows]), records),
    ]


def list_poem_work(arguments):
    keywords = sample_requests(
        map(" ".join, itertools.permutations("春秋山水风月云花江雪酒舟松竹梅柳夜", 2))
    )
    poet, themes = poem.load(arguments.poem_export), itertools.cycle(THEMES)
    poems = [written.poem for written in poet.write(keywords[:BATCH_SIZE])]
    job = {"name": "GPT2-Chinese", "input_length": 4, "output_length": len(poems[0])}
    return [("poem, 7x4", poet.write, keywords, job)], [
        ("poem, 7x4 on a theme", lambda rows: poet.write(rows, theme=next(themes)), keywords),
        *(
            (f"poem, {form}", partial(poet.write, form=form), keywords)
            for form in ("7x8", "水调歌头")
        ),
        ("poem `check`", poet.check, sample_requests(poems)),
    ]


def measure_predict_commands(arguments):
    """The quickest of several runs of each command, so every file is in the page cache."""
    commands = {"`import tensorflow`": ["-c", "import tensorflow"]}
    for model, export_dir, request in (
        ("qa", arguments.metaqa_export, "who directed [Heat]"),
        ("hsmm", arguments.e2e_export, "name[The Eagle], food[French], area[riverside]"),
        ("poem", arguments.poem_export, "明月"),
    ):
        words = ["-m", f"trainers.{model}", "predict", f"--export_dir={export_dir}", request]
        commands[f"{model} `predict`"] = words
    rounds = [[measure_command(*x) for x in commands.values()] for _ in range(ROUND_COUNT)]
    usages = list(map(min, zip(*rounds, strict=True)))
    return [
        {
            "Command": name,
            "Seconds": usage.seconds,
            "Beyond the import": usage.seconds - usages[0].seconds or "",
            "GB": usage.gigabytes,
        }
        for name, usage in zip(commands, usages, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True, help="holds metaqa/ and e2e/")
    parser.add_argument("--peer_python", required=True, help="has torch, transformers and tabulate")
    for name in ("metaqa", "northwind", "e2e"):
        parser.add_argument(f"--{name}_export", required=True)
    parser.add_argument("--poem_export", help="default: the weights in the package")
    arguments = parser.parse_args()
    if not arguments.poem_export:  # In its own process, as a child inherits this one's peak memory.
        measure_command("-m", "trainers.poem", "predict", "明月")
        arguments.poem_export = export_package_weights()
    print_table(measure_predict_commands(arguments))

    comparisons, features = [], []
    peer_command = [arguments.peer_python, "-m", "benchmarks.peers"]
    with subprocess.Popen(
        peer_command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer_process:
        for list_work in (list_qa_work, list_hsmm_work, list_poem_work):
            compared, others = list_work(arguments)
            comparisons += [compare_with_peer(peer_process, *work) for work in compared]
            features += [measure_feature(*work) for work in others]
    print_table(comparisons)
    print_table(features)


if __name__ == "__main__":
    main()
