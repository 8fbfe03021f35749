"""Trains the hidden semi-Markov model with default flags, and checks its outputs from outside.

    python -m benchmarks.hsmm_accuracy --data_dir DATA/e2e --work_dir WORK [--pair_count 500]
    python -m benchmarks.hsmm_accuracy --data_dir DATA/webnlg --work_dir WORK [--held_out Food]

A run that is already in WORK is checked without being trained again.
"""

import argparse
import csv
import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

from tfkg.hsmm.data.pairs import find_pair_files, read_pairs
from tfkg.hsmm.metrics import compute_bleu, group_references

NAMES = ("name", "near")
NEGATED = r"(?:not|non|isn't)[ -](?:an? |very )?"
FRIENDLY = r"(?:family|kids?|child|children)[ -]friendly"
RATED = r"(?:{0} (?:customer )?rat|{0}ly rated|rat(?:ing|ed) (?:is |of |as |of NAME is )?{0})"
PRICED = r"(?:{0}(?:ly)?[ -]pric|price range (?:is |of |of NAME is )?{0}|prices are {0})"
E2E_PATTERNS = {
    "eatType": {kind: rf"\b{kind}\b" for kind in ("pub", "restaurant", "coffee shop")},
    "food": {
        food: food.lower()
        for food in ("Chinese", "English", "Fast food", "French", "Indian", "Italian", "Japanese")
    },
    "area": {"riverside": "river", "city centre": "city cent|cent(?:re|er) of"},
    "familyFriendly": {"no": f"{NEGATED}{FRIENDLY}|adult", "yes": FRIENDLY},
    "customer rating": {f"{n} out of 5": f"{n} out of 5|{n} star" for n in "135"}
    | {level: RATED.format(level) for level in ("low", "average", "high")},
    "priceRange": {
        "less than £20": "(?:less than|under) £20",
        "more than £30": "(?:more than|over) £30",
        "£20-25": "£20-£?25",
        "cheap": "cheap|" + PRICED.format("low"),
        "moderate": "moderate|" + PRICED.format("average"),
        "high": "expensive|" + PRICED.format("high"),
    },
}


def parse_fields(record: str) -> dict[str, str]:
    return dict(re.findall(r"\s*([^,\[]+)\[(.*?)\]", record))


def check_e2e_text(record: str, text: str) -> bool:
    """Whether patterns, which the model never sees, read exactly the record out of the text."""
    fields, found, rest = parse_fields(record), set(), text.lower()
    for field in NAMES:
        if field in fields and fields[field].lower() in rest:
            found.add((field, fields[field]))
            rest = rest.replace(fields[field].lower(), field.upper())
    if re.search(r"\bnear\b(?! (?:to )?(?:the )?(?:NEAR|river|city))", rest):
        return False
    for field, patterns in E2E_PATTERNS.items():
        for value, pattern in patterns.items():
            rest, count = re.subn(pattern, "#", rest)
            found.update([(field, value)] * count)
    return found == set(fields.items())


def write_subset(arguments: argparse.Namespace, directory: Path) -> None:
    """Writes `pair_count` training pairs, or those outside the `held_out` WebNLG categories."""
    directory.mkdir(parents=True, exist_ok=True)
    files = find_pair_files(arguments.data_dir)
    for split in ("train", "dev"):
        paths = files[split]
        if arguments.held_out:
            pattern = re.compile("|".join(arguments.held_out))
            paths = [path for path in paths if bool(pattern.search(path.name)) == (split == "dev")]
        pairs = [pair[:2] for path in paths for pair in read_pairs(path)]
        if arguments.pair_count and split == "train":
            pairs = random.Random(0).sample(pairs, arguments.pair_count)
        with (directory / f"{split}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("record", "text"), *pairs])


def train_model(data_directory: Path, run_directory: Path, seed: int) -> None:
    """Runs the whole command, and prints its CPU time and peak memory."""
    flags = {
        "data_dir": data_directory,
        "exp_dir": run_directory,
        "export_dir": run_directory / "export",
        "random_seed": seed,
    }
    command = [sys.executable, "-m", "trainers.hsmm", *(f"--{k}={v}" for k, v in flags.items())]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"training failed with wait status {status}")
    print(
        f"cpu_seconds={usage.ru_utime + usage.ru_stime:.0f} peak_gb={usage.ru_maxrss / 2**20:.2f}"
    )


def print_metrics(name: str, metrics: dict[str, float], outputs: dict[str, str]) -> None:
    """Adds the share of right texts if the records are E2E's."""
    if outputs and all(
        parse_fields(r).keys() - E2E_PATTERNS.keys() <= {*NAMES} and "[" in r for r in outputs
    ):
        metrics = metrics | {
            "every_fact_right": 100
            * sum(check_e2e_text(*x) for x in outputs.items())
            / len(outputs)
        }
    print(name, *(f"{key}={value:.2f}" for key, value in metrics.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True)
    parser.add_argument("--work_dir", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pair_count", type=int, default=0, help="train on this many pairs")
    parser.add_argument("--held_out", nargs="*", default=[], help="score only these categories")
    parser.add_argument("--show", type=int, default=0, help="print this many random dev outputs")
    arguments = parser.parse_args()
    variant = [*arguments.held_out, *filter(None, [arguments.pair_count]), arguments.seed]
    name = "-".join(map(str, [arguments.data_dir.name, *variant]))
    data_directory, run_directory = arguments.data_dir, arguments.work_dir / name
    if arguments.pair_count or arguments.held_out:
        data_directory = arguments.work_dir / f"{name}-data"
        write_subset(arguments, data_directory)
    if not (run_directory / "metrics.json").exists():
        train_model(data_directory, run_directory, arguments.seed)

    for path in sorted(data_directory.glob("outputs/*.tsv")):  # Other systems' test outputs.
        rows = (line.split("\t") for line in path.read_text("utf-8").splitlines()[1:])
        outputs = {record.strip('"'): text for record, text in rows}
        references = group_references(read_pairs(find_pair_files(data_directory)["test"][0]))
        bleu = compute_bleu([outputs[record] for record in references], references.values())
        print_metrics(f"{path.stem} test", {"bleu": bleu}, outputs)
    for split, metrics in json.loads((run_directory / "metrics.json").read_text()).items():
        lines = (run_directory / f"{split}_outputs.jsonl").read_text("utf-8").splitlines()
        outputs = {row["record"]: row["text"] for row in map(json.loads, lines) if "record" in row}
        print_metrics(f"{name} {split}", metrics, outputs)
        for record in random.Random(1).sample(sorted(outputs), arguments.show * (split == "dev")):
            print(f"  {' ; '.join(record.splitlines())}\n    {outputs[record]}")


if __name__ == "__main__":
    main()
