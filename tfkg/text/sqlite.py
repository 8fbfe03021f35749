"""Reads the tables of a SQLite file, which it opens read-only."""

import contextlib
import itertools
import sqlite3
import unicodedata
from pathlib import Path

from tfkg.errors import UserError
from tfkg.text.database import Database, ForeignKey, Table

SQLITE_SUFFIXES = (".sqlite", ".sqlite3", ".db")


def read_sqlite(path: Path) -> Database:
    """Reads every ordinary table. NULL and BLOB cells are missing values."""
    try:
        uri = f"{path.absolute().as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
            names = connection.execute(
                "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' "
                r"AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name"
            ).fetchall()
            tables = {name.lower(): _read_table(connection, name) for (name,) in names}
            return Database(tuple(_add_foreign_keys(connection, each, tables) for each in tables))
    except sqlite3.Error as error:
        raise UserError(f"cannot read {path} as SQLite: {error}") from None


def _read_table(connection: sqlite3.Connection, name: str) -> Table:
    quoted_name = name.replace('"', '""')
    cursor = connection.execute(f'SELECT * FROM "{quoted_name}"')
    column_names = [description[0] for description in cursor.description]
    columns = list(zip(*cursor, strict=True)) or [()] * len(column_names)
    keys = connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [name])
    cells = (list(map(_format_cell, column)) for column in columns)
    return Table(name, dict(zip(column_names, cells, strict=True)), tuple(key for (key,) in keys))


def _add_foreign_keys(connection: sqlite3.Connection, key: str, tables: dict[str, Table]) -> Table:
    """SQLite accepts a key to a table or column that does not exist. Such a key is ignored."""
    table = tables[key]
    rows = connection.execute(
        'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq',
        [table.name],
    )
    foreign_keys = []
    for (_, target_name), group in itertools.groupby(rows, lambda row: row[:2]):
        if (target := tables.get(target_name.lower())) is None:
            continue
        _, _, columns, target_columns = zip(*group, strict=True)
        spellings = {name.lower(): name for name in target.columns}
        named = target_columns if all(target_columns) else target.primary_key
        if len(named) == len(columns) and all(name.lower() in spellings for name in named):
            resolved = tuple(spellings[name.lower()] for name in named)
            foreign_keys.append(ForeignKey(columns, target.name, resolved))
    return Table(table.name, table.columns, table.primary_key, tuple(foreign_keys))


def _format_cell(value: object) -> str:
    match value:
        case str():
            return unicodedata.normalize("NFC", value).strip()
        case float():
            return f"{value:.15g}"
        case int():
            return str(value)
    return ""
