"""Times qa on generated data, from the first command to the first answer, at several sizes.

    python -m benchmarks.scale [CASE ...]

The data is a table of films. Each has a title, a director and a writer among a fifth as many
people, a genre, a year, a budget and further numeric columns: ten facts a film by default.
"""

import argparse
import contextlib
import dataclasses
import json
import multiprocessing
import random
import sqlite3
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.timing import measure_command, measure_median_seconds, print_table
from tfkg import qa

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
COLUMNS = ["title", "director", "writer", "genre", "year", "budget"]
WORDINGS = {
    "director": "Who directed [{}]?",
    "writer": "Who wrote [{}]?",
    "genre": "What kind of film is [{}]?",
    "year": "When did [{}] come out?",
}
AGGREGATE_QUESTION = "What is the average budget?"


@dataclasses.dataclass(frozen=True)
class Case:
    film_count: int
    is_database: bool = False
    relation_count: int = 10
    question_count: int = 0


CASES = {
    "rows-100k": Case(100_000, is_database=True),
    "rows-1m": Case(1_000_000, is_database=True),
    "facts-1m": Case(100_000),
    "facts-10m": Case(1_000_000),
    "relations-100": Case(1000, relation_count=100),
    "relations-1000": Case(1000, relation_count=1000),
    "questions-1k": Case(10_000, question_count=1000),
    "questions-10k": Case(10_000, question_count=10_000),
}


def make_name(index, suffix):
    """A two-word name that no other `index` below 70 ** 4 has."""
    first, second, third, fourth = (SYLLABLES[index * 7919 // 70**i % 70] for i in range(4))
    return f"{first}{second} {third}{fourth}{suffix}".title()


def generate_films(case):
    """Rows of `list_columns(case)`, in which a person is an index."""
    rng, genres = random.Random(0), [make_name(index, "ic") for index in range(10)]
    for index in range(case.film_count):
        people = [rng.randrange(case.film_count // 5) for _ in range(2)]
        numbers = [rng.randrange(1900, 2025), rng.randrange(10**6)]
        numbers += rng.choices(range(1000), k=case.relation_count - 5)
        yield [make_name(index, "x"), *people, rng.choice(genres), *numbers]


def list_columns(case):
    extra_count = case.relation_count + 1 - len(COLUMNS)
    return COLUMNS + [make_name(i, "").lower().replace(" ", "_") for i in range(extra_count)]


def write_database(directory, case):
    columns = [
        f"{name} REFERENCES people(id)" if name in ("director", "writer") else name
        for name in list_columns(case)
    ]
    with contextlib.closing(sqlite3.connect(directory / "films.sqlite")) as database, database:
        database.execute("CREATE TABLE people (id INTEGER PRIMARY KEY, name)")
        people = ((index, make_name(index, "n")) for index in range(case.film_count // 5))
        database.executemany("INSERT INTO people VALUES (?, ?)", people)
        database.execute(f"CREATE TABLE films (id INTEGER PRIMARY KEY, {', '.join(columns)})")
        insert = f"INSERT INTO films VALUES (NULL{', ?' * len(columns)})"
        database.executemany(insert, generate_films(case))


def write_facts(directory, case):
    relations, wordings, questions = list_columns(case)[1:], list(WORDINGS.items()), []
    with (directory / "kb.txt").open("w") as file:
        for index, (title, *values) in enumerate(generate_films(case)):
            values[:2] = (make_name(person, "n") for person in values[:2])
            facts = dict(zip(relations, values, strict=True))
            file.writelines(f"{title}|{relation}|{value}\n" for relation, value in facts.items())
            if index < case.question_count:
                relation, wording = wordings[index % len(wordings)]
                questions.append(f"{wording.format(title)}\t{facts[relation]}\n")
    if questions:
        (directory / "qa_train.txt").write_text("".join(questions))


def measure_questions(export_dir, case):
    """The latency of a lookup and of an aggregate, or the status of one that gets no answer."""
    model, row = qa.load(export_dir), {}
    lookups = [f"Who is the director of {make_name(index, 'x')}?" for index in range(100)]
    for name, questions in {"Lookup": lookups, "Aggregate": [AGGREGATE_QUESTION] * 20}.items():
        status = model.ask(questions[0]).status
        milliseconds = 1000 * measure_median_seconds(model.ask, questions, max_seconds=1.0)
        row[f"{name}, ms"] = milliseconds if status == "ok" else status
    budgets = [film[COLUMNS.index("budget")] for film in generate_films(case)]
    answers = model.ask(AGGREGATE_QUESTION).answers
    if answers and abs(float(answers[0]) - sum(budgets) / len(budgets)) > 1:
        row["Aggregate, ms"] = "wrong"
    return row


def measure_case(name, directory):
    case, data_directory, export_dir = CASES[name], directory / "data", directory / "export"
    data_directory.mkdir()
    (write_database if case.is_database else write_facts)(data_directory, case)
    flags = [f"--data_dir={data_directory}", f"--exp_dir={directory}/run"]
    flags += ["--max_iter=10"] * bool(case.question_count)
    training = measure_command("-m", "trainers.qa", f"--export_dir={export_dir}", *flags)
    question = f"Who is the director of {make_name(0, 'x')}?"
    prediction = measure_command(
        "-m", "trainers.qa", "predict", "--json", f"--export_dir={export_dir}", question
    )
    is_right = json.loads(prediction.output)["answers"] == [
        make_name(next(generate_films(case))[1], "n")
    ]
    # A new process, because each later command would inherit this one's peak memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        latencies = pool.submit(measure_questions, export_dir, case).result()
    return {
        "Case": f"`{name}`",
        "`train`, s": training.seconds,
        "GB": training.gigabytes,
        "To the first answer, s": training.seconds + prediction.seconds if is_right else "wrong",
        **latencies,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=list(CASES), help="default: all")
    rows = []
    for name in parser.parse_args().cases or CASES:
        with tempfile.TemporaryDirectory() as directory:
            rows.append(measure_case(name, Path(directory)))
    print_table(rows)


if __name__ == "__main__":
    main()
