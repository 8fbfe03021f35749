"""Trains with default flags, and scores the export.

    python -m benchmarks.qa_accuracy --data_dir=DATA metaqa half others geoquery probes directions

DATA holds the directories `metaqa`, `worldcup`, `pathquestion-large`, `geoquery` and `user-files`.
A run in `--work_dir` is reused.
"""

import collections
import random
import re
import shutil
from pathlib import Path

import numpy as np
from absl import app, flags

from benchmarks.qa_probe_answers import (
    PROBE_DIRECTORY,
    compute_probe_answers,
    normalize_answers,
    write_unseen_data,
)
from benchmarks.timing import measure_command
from tfkg import qa
from tfkg.qa.data.questions import Question, add_kinds, read_questions

DATA = flags.DEFINE_string("data_dir", None, "Directory of data sets", required=True)
WORK = flags.DEFINE_string("work_dir", "runs/qa-benchmark", "Directory for runs and exports")
SPLIT = flags.DEFINE_enum("split", "test", ["dev", "test"], "Tune on dev; report test")
STRIDE = flags.DEFINE_integer("stride", 1, "Score only every nth MetaQA question")
HOPS = ("1-hop", "2-hop", "3-hop")
ROLES = {"starred_actors": "actor", "directed_by": "director", "written_by": "writer"}
SYLLABLES = [consonant + vowel for consonant in "bdklmnrstv" for vowel in "aeiou"]
RING_SIZE = 80
ENTITIES_PER_WORDING = 5
BRACKETED = re.compile(r"\[.*\]")


def train_model(name, **settings):
    directory = Path(WORK.value, name)
    if not (directory / "export").exists():
        settings |= {"exp_dir": directory, "export_dir": directory / "export"}
        arguments = (f"--{flag}={value}" for flag, value in settings.items())
        usage = measure_command("-m", "trainers.qa", *arguments)
        print(f"{name}: the whole command took {usage.seconds:.0f} s and {usage.gigabytes:.1f} GB")
    return qa.load(directory / "export")


def read_file(path):
    return add_kinds(path, read_questions(path, ()))


def read_metaqa(hop, wording="vanilla"):
    path = Path(DATA.value, "metaqa", hop, wording, f"qa_{SPLIT.value}.txt")
    return read_file(path)[:: STRIDE.value]


def remove_brackets(questions):
    return [each._replace(text=re.sub(r"[][]", "", each.text).lower()) for each in questions]


def print_scores(label, ask, questions):
    answers = ask([question.text for question in questions])
    pairs = [
        (answer, normalize_answers(question.answers))
        for answer, question in zip(answers, questions, strict=True)
    ]
    hits = np.mean(
        [bool(normalize_answers(answer.answers[:1]) & expected) for answer, expected in pairs]
    )
    is_exact = np.array(
        [normalize_answers(answer.answers) == expected for answer, expected in pairs]
    )
    statuses = collections.Counter(answer.status for answer in answers)
    line = f"{label:32} {len(pairs):6} questions  hits@1 {100 * hits:6.2f}"
    line += f"  exact {100 * is_exact.mean():6.2f}"
    line += f"  precision {100 * is_exact.sum() / max(statuses['ok'], 1):6.2f}"
    print(
        line, *(f" {name} {100 * n / len(answers):.2f}" for name, n in statuses.items()), flush=True
    )


def read_wordings(name):
    lines = (PROBE_DIRECTORY / f"{name}_{SPLIT.value}.tsv").read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines]


def read_probe(directory, name):
    return [Question(*pair) for pair in compute_probe_answers(directory, name)]


def fill_wordings(name):
    """Each wording, about the topics of MetaQA's questions of its type."""
    by_kind, rng = collections.defaultdict(list), random.Random(0)
    for hop in HOPS:
        for question in read_metaqa(hop):
            by_kind[question.kind].append(question)
    return [
        question._replace(text=wording.format(BRACKETED.search(question.text)[0]))
        for kind, wording in read_wordings(name)
        for question in rng.choices(by_kind[kind], k=ENTITIES_PER_WORDING)
    ]


def remove_facts(questions):
    """The questions that start from a person, about a person who has no film in that role."""
    people = {relation: set() for relation in ROLES}
    for line in Path(DATA.value, "metaqa", "kb.txt").read_text("utf-8").splitlines():
        _, relation, person = line.split("|")
        people.get(relation, set()).add(person)
    everyone, rng = set().union(*people.values()), random.Random(0)
    others = {role: sorted(everyone - people[relation]) for relation, role in ROLES.items()}
    return [
        each._replace(
            text=each.text.replace(BRACKETED.search(each.text)[0], f"[{rng.choice(others[role])}]")
        )
        for each in questions
        if (role := each.kind.partition("_")[0]) in others
    ]


def score_metaqa():
    root = Path(DATA.value, "metaqa")
    model = train_model("metaqa", data_dir=root)
    print_scores("analytic", model.ask, read_probe(root, f"metaqa_analytic_{SPLIT.value}"))
    sets = {name: fill_wordings(name) for name in ("natural", "foreign")}
    sets |= {hop: read_metaqa(hop) for hop in HOPS}
    if SPLIT.value == "test":
        sets["paraphrased 2-hop"] = read_metaqa("2-hop", "ntm")
    for name, questions in sets.items():
        print_scores(name, model.ask, questions)
        print_scores(f"{name}, no brackets", model.ask, remove_brackets(questions))
    untrained = train_model("metaqa-untrained", KB_file=root / "kb.txt")
    for name in ("2-hop", "natural"):
        questions = remove_facts(sets[name])[:2000]
        print_scores(f"{name}, fact missing", model.ask, questions)
        print_scores(f"{name}, fact missing, no training", untrained.ask, questions)


def score_half():
    root = Path(DATA.value, "metaqa")
    model = train_model(
        "half",
        data_dir=root,
        KB_file=root / "kb_half.txt",
        test_data_file=root / "1-hop/vanilla/qa_dev.txt",
    )
    for hop in HOPS:
        print_scores(f"half, {hop}, guess", model.guess, read_metaqa(hop))


def score_others():
    for name in ("worldcup", "pathquestion-large"):
        model = train_model(name, data_dir=Path(DATA.value, name))
        print_scores(name, model.ask, read_file(Path(DATA.value, name, f"qa_{SPLIT.value}.txt")))


def score_geoquery():
    """Of every five questions of the training file, one is for test and three to train on. The
    fifth is dev while tuning, and is trained on otherwise."""
    root = Path(DATA.value, "geoquery")
    lines = (root / "qa_train.txt").read_text("utf-8").splitlines()
    held_out = {"test": [0], "dev": [1, 0]}[SPLIT.value]
    train = [line for index, line in enumerate(lines) if index % 5 not in held_out]
    for count in (len(train), 100, 20, 0):
        directory = Path(WORK.value, f"geoquery-{count}-data")
        directory.mkdir(parents=True, exist_ok=True)
        for name in ("kb.txt", "aliases.txt"):
            shutil.copyfile(root / name, directory / name)
        if count:
            (directory / "qa_train.txt").write_text("\n".join(train[:count]), "utf-8")
        model = train_model(f"geoquery-{count}", data_dir=directory)
        questions = [
            Question(text, answers.split("|"))
            for text, answers in (line.split("\t") for line in lines[held_out[0] :: 5])
        ]
        print_scores(f"geoquery, {count} questions", model.ask, questions)


def score_probes():
    """Graphs and tables with no training questions."""
    directories = {
        f"{name}_{SPLIT.value}": Path(DATA.value, "user-files", name)
        for name in ("northwind", "nobel")
    }
    if SPLIT.value == "test":
        directories |= write_unseen_data(Path(WORK.value))
    for name, directory in directories.items():
        model = train_model(name.rpartition("_")[0] + "-run", data_dir=directory)
        print_scores(name, model.ask, read_probe(directory, name))


def score_directions():
    """Each relation joins a ring of its own, so only the words tell which way it is meant."""
    rows, rng = read_wordings("directions"), random.Random(0)
    rings = {
        relation: ["".join(rng.choices(SYLLABLES, k=4)).title() for _ in range(RING_SIZE)]
        for relation in sorted({step.lstrip("^") for step, _ in rows})
    }
    directory = Path(WORK.value, f"directions-{SPLIT.value}-data")
    directory.mkdir(parents=True, exist_ok=True)
    facts = (f"{x[i - 1]}|{name}|{x[i]}" for name, x in rings.items() for i in range(RING_SIZE))
    (directory / "kb.txt").write_text("\n".join(facts), "utf-8")
    model = train_model(f"directions-{SPLIT.value}", data_dir=directory)
    for label, offset in (("directions", 1), ("directions, reversed", -1)):
        questions = [
            Question(wording.format(ring[0]), [ring[-offset if step[0] == "^" else offset]])
            for step, wording in rows
            for ring in [rings[step.lstrip("^")]]
        ]
        print_scores(label, model.ask, questions)


def main(arguments):
    functions = (
        score_metaqa,
        score_half,
        score_others,
        score_geoquery,
        score_probes,
        score_directions,
    )
    experiments = {function.__name__.removeprefix("score_"): function for function in functions}
    for name in arguments[1:] or experiments:
        experiments[name]()


if __name__ == "__main__":
    app.run(main)
