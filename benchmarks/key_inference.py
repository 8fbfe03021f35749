"""Compares inferred keys with those that SQLite databases declare.

    python -m benchmarks.key_inference spider/*/*.sqlite

Each database is dumped to CSV files, which `read_csv_tables` reads without the declarations.
"""

import argparse
import collections
import contextlib
import csv
import sqlite3
import tempfile
from pathlib import Path

from tfkg.text.csv_tables import read_csv_tables


def count_matches(database_file: Path, csv_directory: Path) -> collections.Counter[str]:
    """A foreign key is compared as (table, column, target table). Empty tables are left out."""
    declared, primary_keys = set(), {}
    uri = f"{database_file.absolute().as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
        query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
        for (name,) in connection.execute(query).fetchall():
            cursor = connection.execute(f'SELECT * FROM "{name}"')
            if not (rows := cursor.fetchall()):
                continue
            with (csv_directory / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([[column[0] for column in cursor.description], *rows])
            query = "SELECT name FROM pragma_table_info(?) WHERE pk"
            primary_keys[name] = {column for (column,) in connection.execute(query, [name])}
            query = 'SELECT lower("from"), lower("table") FROM pragma_foreign_key_list(?)'
            declared |= {(name, *key) for key in connection.execute(query, [name])}
    tables = read_csv_tables(sorted(csv_directory.iterdir())).tables
    inferred = {
        (table.name, key.columns[0].lower(), key.target_table.lower())
        for table in tables
        for key in table.foreign_keys
    }
    keyed = [table for table in tables if primary_keys[table.name]]
    return collections.Counter(
        declared_foreign_keys=len(declared),
        inferred_foreign_keys=len(inferred),
        matching_foreign_keys=len(declared & inferred),
        declared_primary_keys=len(keyed),
        matching_primary_keys=sum(set(x.primary_key) == primary_keys[x.name] for x in keyed),
    )


if __name__ == "__main__":
    counts: collections.Counter[str] = collections.Counter()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="+", type=Path)
    for path in parser.parse_args().databases:
        with tempfile.TemporaryDirectory() as directory:
            counts += count_matches(path, Path(directory))
    for count_name, count in counts.items():
        print(f"{count_name:24}{count:6}")
