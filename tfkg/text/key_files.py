"""Reads the file in which a user corrects inferred keys.

orders.shipVia -> shippers.shipperID
orders.freight -> none
order-details.orderID+productID -> primary key
"""

import dataclasses
from pathlib import Path

from tfkg.errors import UserError
from tfkg.ops.folding import fold_text, make_name_key
from tfkg.ops.suggestions import format_suggestion
from tfkg.text import files
from tfkg.text.database import Database, ForeignKey, Table
from tfkg.text.key_inference import is_unique_key

KEYS_FILE = "keys.txt"


def format_foreign_key(key: ForeignKey) -> str:
    return f"{'+'.join(key.columns)} -> {key.target_table}.{'+'.join(key.target_columns)}"


def apply_keys_file(database: Database, path: Path) -> tuple[Database, set[tuple[str, str]]]:
    """`database` with the file's keys, and the (table, column) pairs that are no foreign keys."""
    tables = {table.name: table for table in database.tables}
    excluded: set[tuple[str, str]] = set()
    for line_number, line in files.read_lines(path):
        if line.startswith("#"):
            continue
        location = f"{path}:{line_number}"
        source, arrow, target = map(str.strip, line.replace("→", "->").partition("->"))
        if not arrow:
            raise UserError(
                f"{location}: expected table.column -> table.column, none or primary key"
            )
        table, columns = _resolve_columns(location, source, tables)
        other_keys = tuple(key for key in table.foreign_keys if key.columns != columns)
        match make_name_key(target):
            case "none":
                excluded.update((table.name, column) for column in columns)
                table = dataclasses.replace(table, foreign_keys=other_keys)
            case "primarykey":
                _check_unique(location, table, columns)
                table = dataclasses.replace(table, primary_key=columns)
            case _:
                target_table, target_columns = _resolve_columns(location, target, tables)
                _check_unique(location, target_table, target_columns)
                rows = _collect_rows(table, columns)
                if rows and rows.isdisjoint(_collect_rows(target_table, target_columns)):
                    raise UserError(f"{location}: no value of {source} occurs in {target}")
                key = ForeignKey(columns, target_table.name, target_columns)
                table = dataclasses.replace(table, foreign_keys=(*other_keys, key))
        tables[table.name] = table
    return Database(tuple(tables.values())), excluded


def _resolve_columns(
    location: str, text: str, tables: dict[str, Table]
) -> tuple[Table, tuple[str, ...]]:
    """The table and columns of `table.a+b`, in any letter case. Names may hold dots."""
    folded = fold_text(text)
    names = [name for name in tables if folded.startswith(f"{fold_text(name)}.")]
    if not names:
        hint = format_suggestion(text.partition(".")[0], tables)
        raise UserError(f"{location}: expected table.column, found '{text}'{hint}")
    table = tables[max(names, key=len)]
    columns = {fold_text(name): name for name in table.columns}
    rest = folded.removeprefix(f"{fold_text(table.name)}.").strip()
    parts = [rest] if rest in columns else [part.strip() for part in rest.split("+")]
    for part in parts:
        if part not in columns:
            hint = format_suggestion(part, table.columns)
            raise UserError(f"{location}: {table.name} has no column '{part}'{hint}")
    return table, tuple(columns[part] for part in parts)


def _collect_rows(table: Table, columns: tuple[str, ...]) -> set[tuple[str, ...]]:
    return set(filter(all, zip(*(table.columns[name] for name in columns), strict=True)))


def _check_unique(location: str, table: Table, columns: tuple[str, ...]) -> None:
    if not is_unique_key(table, columns):
        raise UserError(
            f"{location}: {table.name}.{'+'.join(columns)} has repeated or missing values, "
            "so it cannot be a key"
        )
