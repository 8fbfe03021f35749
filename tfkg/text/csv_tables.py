"""Reads CSV files as the tables of a database."""

import dataclasses
import itertools
import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from tabulate import tabulate

from tfkg.errors import UserError, convert_os_errors
from tfkg.ops.folding import fold_text
from tfkg.text import files, graph_files, rdf, tables
from tfkg.text.csv_columns import SAMPLE_ROW_COUNT, read_csv_table
from tfkg.text.database import Database, Table
from tfkg.text.headers import count_known_names
from tfkg.text.key_files import KEYS_FILE, apply_keys_file, format_foreign_key
from tfkg.text.key_inference import infer_keys

TABLE_FORMATS = (".csv", ".tsv")
GRAPH_STEMS = ("kb", "graph")

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class DataSource:
    """What a directory holds: a file for `read_graph`, files for `read_csv_tables`, or neither."""

    graph_file: Path | None = None
    table_files: tuple[Path, ...] = ()
    keys_file: Path | None = None


@convert_os_errors()
def find_data_source(directory: Path, ignored: Collection[Path] = ()) -> DataSource:
    """Whether `directory` holds a graph file or tables.

    `kb.*` or `graph.*` is the graph. Otherwise its CSV and TSV files are tables, unless its only
    data file is RDF or has the columns of a fact list.

    Args:
        ignored: Files that hold something else, such as questions or aliases.
    """
    names = [stem + suffix for stem in GRAPH_STEMS for suffix in graph_files.GRAPH_SUFFIXES]
    if graph_file := files.find_file(directory, *names):
        return DataSource(graph_file)
    ignored = {path.resolve() for path in ignored}
    paths = [
        path
        for path in sorted(directory.iterdir())
        if files.get_file_format(path) in (*TABLE_FORMATS, *rdf.RDF_FORMATS)
        if path.is_file() and not path.name.startswith((".", "~")) and path.resolve() not in ignored
    ]
    rdf_files = [path for path in paths if files.get_file_format(path) in rdf.RDF_FORMATS]
    if len(paths) == 1 and (rdf_files or _is_fact_list(paths[0])):
        return DataSource(paths[0])
    if rdf_files:
        other = next(path for path in paths if path != rdf_files[0])
        raise UserError(
            f"{directory} holds both {rdf_files[0].name} and {other.name}; "
            f"name the graph kb{files.get_file_format(rdf_files[0])}, or keep only the tables"
        )
    return DataSource(None, tuple(paths), files.find_file(directory, KEYS_FILE))


def read_csv_tables(paths: Sequence[Path], keys_file: Path | None = None) -> Database:
    """One table per file, with inferred keys that `keys_file` may correct. Logs the schema."""
    tables_by_name: dict[str, Table] = {}
    for path in paths:
        table = read_csv_table(path)
        if tables_by_name.setdefault(fold_text(table.name), table) is not table:
            raise UserError(f"{path}: another file also holds the table '{table.name}'; keep one")
    database = Database(tuple(tables_by_name.values()))
    database = (
        infer_keys(*apply_keys_file(database, keys_file)) if keys_file else infer_keys(database)
    )
    log.info(
        "%s\nTo correct a key, add a line to %s\n",
        format_schema(database),
        keys_file or paths[0].with_name(KEYS_FILE),
    )
    return database


def format_schema(database: Database) -> str:
    """A short text table of each table's size and keys."""
    rows = [
        (
            table.name,
            f"{table.row_count:,}",
            "+".join(table.primary_key),
            "\n".join(map(format_foreign_key, table.foreign_keys)),
        )
        for table in database.tables
    ]
    header = ("table", "rows", "primary key", "foreign keys")
    return tabulate(rows, header, disable_numparse=True, colalign=("left", "right"))


def _is_fact_list(path: Path) -> bool:
    table = tables.open_table(path, log_counts=False)
    header = table.header or []
    is_triple = sum(map(bool, header)) == 3
    columns = graph_files.FACT_COLUMNS
    if not is_triple:  # `from,to,type,amount` is a table, and `id,head,relation,tail` is not.
        columns = {
            name: [x for x in names if isinstance(x, str)] for name, names in columns.items()
        }
    if count_known_names(header, columns) == 3:
        return True
    rows = itertools.islice(table.rows, SAMPLE_ROW_COUNT)
    return is_triple and any(cells[1:2] == header[1:2] for _, cells in rows)
