"""Reads a graph from a list of facts or from RDF, and reads alias files."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfkg.errors import UserError
from tfkg.text import files, rdf, tables
from tfkg.text.graphs import Graph
from tfkg.text.headers import Columns, count_known_names

GRAPH_SUFFIXES = (".txt", ".tsv", ".csv", ".jsonl", *rdf.RDF_FORMATS)
FACT_COLUMNS: Columns = {
    "subject": ("head", "subj", "entity1", ("source", "from", "entity")),
    "relation": (
        *("predicate", "property", "relationship", "rel", "pred"),
        ("edge", "attribute"),
        ("type", "edge_type", "relation_type"),
        ("label",),
    ),
    "object": ("tail", "obj", "entity2", ("target", "to", "value")),
}
ALIAS_COLUMNS: Columns = {
    "entity": ("name", "canonical"),
    "alias": ("aliases", "synonym", "synonyms"),
}
HEADERLESS_SEPARATORS = "|\t;,"
MIN_FACTS_TO_SUSPECT_HEADER = 10
"""In a smaller TSV file, a first fact that shares no name with the others is normal."""

log = logging.getLogger(__name__)


def read_graph(path: Path) -> Graph:
    """The graph in a file with one of `GRAPH_SUFFIXES`, gzipped or not."""
    file_format = files.get_file_format(path)
    if file_format in rdf.RDF_FORMATS:
        graph = rdf.read_rdf(path)
    elif file_format in tables.JSON_LINES_FORMATS:
        graph = Graph.from_facts(_read_json_facts(path))
    else:
        graph = Graph.from_facts(_read_delimited_facts(path))
    if not graph.entities:
        raise UserError(f"{path} holds no facts")
    return graph


def read_aliases(path: Path) -> list[tuple[str, str]]:
    """(entity name, alias) pairs, from rows of a name and then one or more aliases."""
    pairs = []
    for line_number, row in tables.read_table(path, ALIAS_COLUMNS, (), HEADERLESS_SEPARATORS):
        name, aliases = row["entity"], row["alias"]
        if isinstance(aliases, str):
            aliases = aliases.split("|")
        if not isinstance(aliases, list) or not all(isinstance(x, str) for x in (name, *aliases)):
            raise UserError(f"{path}:{line_number}: expected entity|alias")
        pairs += [(name, alias) for alias in map(str.strip, aliases) if alias]
    return pairs


def _read_delimited_facts(path: Path) -> Iterator[Sequence[str]]:
    table = tables.open_table(path, FACT_COLUMNS, (), HEADERLESS_SEPARATORS)
    if table.header is None:
        _check_no_unknown_header(path)
    subject_index, relation_index, object_index = table.column_indices.values()
    min_width, missing_values = max(table.column_indices.values()) + 1, tables.MISSING_VALUES
    incomplete_lines, hash_lines = [], []
    for line_number, cells in table.rows:
        if len(cells) != min_width and (
            len(cells) < min_width or (table.header is None and any(cells[min_width:]))
        ):
            expected = table.separator.replace("\t", "<tab>").join(table.header or FACT_COLUMNS)
            raise UserError(
                f"{path}:{line_number}: expected {expected}, found {len(cells)} field(s)"
            )
        fact = cells[subject_index], cells[relation_index], cells[object_index]
        if not missing_values.isdisjoint(fact):
            incomplete_lines.append(line_number)
            continue
        if cells[0][:1] == "#":
            hash_lines.append(line_number)
        if "\n" in fact[0] or "\n" in fact[1] or "\n" in fact[2]:
            yield [name.replace("\n", " ") for name in fact]
        else:
            yield fact
    _report_lines(path, incomplete_lines, "row(s) with a missing value give no fact")
    _report_lines(path, hash_lines, "fact(s) start with '#'; a comment starts with '# '")


def _read_json_facts(path: Path) -> Iterator[Sequence[str]]:
    """An object that is a list gives one fact per item."""
    incomplete_lines = []
    for line_number, row in tables.read_table(path, FACT_COLUMNS):
        subject, relation, objects = row.values()
        for object_ in (objects or [None]) if isinstance(objects, list) else [objects]:
            fact = [
                str(x).lower() if isinstance(x, bool) else x for x in (subject, relation, object_)
            ]
            if not all(isinstance(name, str | None) for name in fact):
                raise UserError(f"{path}:{line_number}: expected a string, number or boolean")
            if all(fact):
                yield fact
            else:
                incomplete_lines.append(line_number)
    _report_lines(path, incomplete_lines, "row(s) with a missing value give no fact")


def _report_lines(path: Path, line_numbers: list[int], description: str) -> None:
    if line_numbers:
        log.warning("%s:%d: %d %s", path, line_numbers[0], len(line_numbers), description)


def _check_no_unknown_header(path: Path) -> None:
    """Refuses a first row that may be a header: one that shares no cell with another row, in a
    file that usually has a header or with a cell that is a known column name."""
    rows = tables.open_table(path, FACT_COLUMNS, (), HEADERLESS_SEPARATORS, log_counts=False).rows
    line_number, first_row = next(rows, (0, []))
    first_names, fact_count = set(first_row) - {""}, 0
    for _, cells in rows:
        if not first_names.isdisjoint(cells):
            return
        fact_count += 1
    file_format = files.get_file_format(path)
    if fact_count and (
        file_format == ".csv"
        or (file_format == ".tsv" and fact_count >= MIN_FACTS_TO_SUSPECT_HEADER)
        or count_known_names(first_row, FACT_COLUMNS) >= 2
    ):
        raise UserError(
            f"{path}:{line_number}: expected the header subject,relation,object, found "
            f"{','.join(first_row)}; rename these columns, or add that header above this row"
        )
