"""Computes the expected answers of the `question<TAB>query` files in `qa_probes`.

    python -m benchmarks.qa_probe_answers northwind_dev path/to/northwind

prints `question<TAB>answer|answer` lines. SQLite and Oxigraph run the queries, and nothing is
imported from tfkg, so the answers do not depend on the code that they measure.
"""

import argparse
import contextlib
import csv
import re
import sqlite3
import unicodedata
import urllib.parse
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyoxigraph

from benchmarks import qa_probe_data

PROBE_DIRECTORY = Path(__file__).parent / "qa_probes"
SPARQL_PREFIXES = {
    "dbo": "http://dbpedia.org/ontology/",
    "dbr": "http://dbpedia.org/resource/",
    "ex": qa_probe_data.NAMESPACE,
    "foaf": "http://xmlns.com/foaf/0.1/",
    "organization": "http://example.org/nobel/organization/",
    "person": "http://example.org/nobel/person/",
    "schema": "http://schema.org/",
}
_LABEL = pyoxigraph.NamedNode("http://www.w3.org/2000/01/rdf-schema#label")
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")


def compute_probe_answers(data_directory: Path, probe_name: str) -> list[tuple[str, list[str]]]:
    """Returns each question of a probe with its sorted, distinct answers.

    Args:
        data_directory: Holds the probe's `kb.txt`, `kb.ttl` or CSV tables.
        probe_name: A file name in `qa_probes` without its suffix, such as `nobel_dev`.

    Raises:
        ValueError: A query has no answer, so `data_directory` holds other data.
    """
    lines = (PROBE_DIRECTORY / f"{probe_name}.tsv").read_text(encoding="utf-8").splitlines()
    questions, queries = zip(*(line.split("\t") for line in lines), strict=True)
    if (data_directory / "kb.ttl").exists():
        store = pyoxigraph.Store()
        store.load(path=data_directory / "kb.ttl", format=pyoxigraph.RdfFormat.TURTLE)
        results = [_run_sparql(store, query) for query in queries]
    else:
        with contextlib.closing(_load_database(data_directory)) as connection:
            results = [_run_sql(connection, query) for query in queries]
    pairs = list(zip(questions, map(sorted, results), strict=True))
    if unanswered := [question for question, answers in pairs if not answers]:
        raise ValueError(f"{probe_name} has no answer in {data_directory} for {unanswered}")
    return pairs


def write_unseen_data(output_directory: Path) -> dict[str, Path]:
    """Writes the two invented data sets, and returns the data directory of each probe name."""
    tables_directory = output_directory / "unseen_tables"
    graph_directory = output_directory / "unseen_graph"
    qa_probe_data.write_clinic_tables(tables_directory)
    qa_probe_data.write_software_graph(graph_directory)
    return {"unseen_tables_test": tables_directory, "unseen_graph_test": graph_directory}


def normalize_answers(answers: Iterable[str]) -> set[str]:
    """Keys that ignore case, underscores and punctuation. Numbers keep 4 significant digits."""
    return {
        f"{float(answer):.4g}"
        if _NUMBER.fullmatch(answer)
        else re.sub(r"[\W_]", "", unicodedata.normalize("NFC", answer).casefold())
        for answer in answers
    }


def _load_database(data_directory: Path) -> sqlite3.Connection:
    """Loads `kb.txt` as the table `facts`, or else each CSV file as a table."""
    connection = sqlite3.connect(":memory:")
    if (graph_file := data_directory / "kb.txt").exists():
        lines = dict.fromkeys(graph_file.read_text(encoding="utf-8").splitlines())
        connection.execute("CREATE TABLE facts (subject TEXT, relation TEXT, object TEXT)")
        connection.executemany("INSERT INTO facts VALUES (?, ?, ?)", (x.split("|") for x in lines))
        connection.execute("CREATE INDEX by_subject ON facts (relation, subject, object)")
        connection.execute("CREATE INDEX by_object ON facts (relation, object, subject)")
        return connection
    for path in sorted(data_directory.glob("*.csv")):
        with path.open(newline="", encoding="utf-8-sig") as file:
            header, *rows = filter(None, csv.reader(file))
        _create_table(connection, path.stem, header, rows)
    return connection


def _create_table(
    connection: sqlite3.Connection, name: str, header: Sequence[str], rows: list[list[str]]
) -> None:
    """A column is NUMERIC if all its values are numbers, so that `05021` stays a text."""
    values = [[None if cell in ("", "NULL") else cell for cell in row] for row in rows]
    definitions = [
        f'"{column}" {"NUMERIC" if all(map(_NUMBER.fullmatch, filter(None, cells))) else "TEXT"}'
        for column, *cells in zip(header, *values, strict=True)
    ]
    connection.execute(f'CREATE TABLE "{name}" ({", ".join(definitions)})')
    connection.executemany(f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(header))})', values)


def _run_sql(connection: sqlite3.Connection, query: str) -> set[str]:
    return {str(value) for (value,) in connection.execute(query) if value is not None}


def _run_sparql(store: pyoxigraph.Store, query: str) -> set[str]:
    result = store.query(query, prefixes=SPARQL_PREFIXES)
    if isinstance(result, pyoxigraph.QueryBoolean):
        return {"yes" if result else "no"}
    return {_get_term_name(store, row[0]) for row in result if row[0] is not None}


def _get_term_name(store: pyoxigraph.Store, term: pyoxigraph.NamedNode | pyoxigraph.Literal) -> str:
    """A literal's text, a node's label, or else the end of its IRI."""
    if isinstance(term, pyoxigraph.Literal):
        return term.value
    if quad := next(store.quads_for_pattern(term, _LABEL, None), None):
        return quad.object.value
    return urllib.parse.unquote(term.value.rpartition("/")[2])


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints a probe's questions and answers.")
    parser.add_argument("probe_name")
    parser.add_argument("data_directory", type=Path)
    arguments = parser.parse_args()
    for question, answers in compute_probe_answers(arguments.data_directory, arguments.probe_name):
        print(question, "|".join(answers), sep="\t")


if __name__ == "__main__":
    main()
