"""Maps tables to a graph: rows become entities, cells facts, and foreign keys relations."""

import collections
import itertools
import re
from collections.abc import Sequence

import numpy as np

from tfkg.ops.folding import make_name_key
from tfkg.text.database import TYPE_RELATION, Database, ForeignKey, Table
from tfkg.text.graphs import Graph

MIN_DISTINCT_FRACTION = 0.8
"""A column names its table's rows only if it has this many distinct values for each row."""
_SHORT_TEXT = re.compile(r"[^\W\d_].{1,59}")


def name_relation(table_name: str, column_name: str) -> str:
    return f"{table_name}.{column_name}"


def find_name_columns(table: Table) -> list[str]:
    """The columns that name the rows of `table`: two parts of a person's name, a name or title,
    a primary key that is text, or the only column of text."""
    key_columns = {column for key in table.foreign_keys for column in key.columns}
    keys = {name: make_name_key(name) for name in table.columns if name not in key_columns}
    names = [name for name, key in keys.items() if key.endswith("name")]
    titles = [name for name, key in keys.items() if key.endswith("title")]
    # "first" sorts before "last", "fore" before "sur", and "f" before "l".
    parts = sorted((name for name in names if _is_name_part(keys[name])), key=keys.__getitem__)
    texts = [
        name
        for name in keys
        if all(_SHORT_TEXT.fullmatch(cell) for cell in table.columns[name][:100])
    ]
    candidates = [parts[:2]] if len(parts) >= 2 else []
    candidates += [[name] for name in (*names, *titles)]
    candidates += [[name] for name in texts if (name,) == table.primary_key or len(texts) == 1]
    for columns in candidates:
        values = set(zip(*(table.columns[name] for name in columns), strict=True))
        if len(values) >= MIN_DISTINCT_FRACTION * table.row_count:
            return columns
    return []


def build_graph(database: Database) -> Graph:
    """Cells with the same text are one literal. Each row has a `type` fact to its table."""
    builder = _GraphBuilder(database)
    for table in database.tables:
        builder.add_table(table)
    return builder.build_graph()


def _is_name_part(column_key: str) -> bool:
    return column_key.removesuffix("name").endswith(("first", "last", "fore", "sur")) or (
        column_key in ("fname", "lname")
    )


def _name_rows(table: Table) -> list[str]:
    def join_cells(columns: Sequence[str]) -> list[str]:
        rows = zip(*(table.columns[name] for name in columns), strict=True)
        return [" ".join(filter(None, cells)) for cells in rows]

    keys = join_cells(table.primary_key) or map(str, range(1, table.row_count + 1))
    names = join_cells(find_name_columns(table)) or [""] * table.row_count
    return [name or f"{table.name} {key}" for name, key in zip(names, keys, strict=True)]


class _GraphBuilder:
    def __init__(self, database: Database) -> None:
        self._tables = {table.name: table for table in database.tables}
        self._names: list[str] = []
        self._rows: dict[str, np.ndarray] = {}
        for table in database.tables:
            self._rows[table.name] = np.arange(table.row_count) + len(self._names)
            self._names += _name_rows(table)
        # Literals have negative ids until `build_graph`, because dangling keys add rows meanwhile.
        self._literals: dict[str, int] = collections.defaultdict(itertools.count(-1, -1).__next__)
        self._pairs: dict[str, list[np.ndarray]] = collections.defaultdict(list)
        self._key_indices: dict[tuple[str, tuple[str, ...]], dict[tuple[str, ...], int]] = {}

    def add_table(self, table: Table) -> None:
        rows = self._rows[table.name]
        self._add_cells(TYPE_RELATION, rows, [table.name] * len(rows))
        keys = {key.columns[-1]: key for key in table.foreign_keys}
        for column, cells in table.columns.items():
            if column in keys:
                self._add_references(table, keys[column])
            else:
                self._add_cells(name_relation(table.name, column), rows, cells)

    def build_graph(self) -> Graph:
        pairs = {name: np.concatenate(parts) for name, parts in self._pairs.items()}
        relations = sorted(name for name, found in pairs.items() if len(found))
        facts = [np.insert(pairs[name], 1, index, axis=1) for index, name in enumerate(relations)]
        triples = np.concatenate([np.zeros([0, 3], np.int64), *facts])
        triples[:, 2] = np.where(
            triples[:, 2] < 0, len(self._names) - 1 - triples[:, 2], triples[:, 2]
        )
        entities = [*self._names, *self._literals]
        is_literal = np.arange(len(entities)) >= len(self._names)
        return Graph(entities, relations, triples.astype(np.int32), [], is_literal)

    def _add_cells(self, relation: str, rows: np.ndarray, cells: Sequence[str]) -> None:
        is_present = np.fromiter(map(bool, cells), bool, len(cells))
        literals = np.fromiter(map(self._literals.__getitem__, filter(None, cells)), np.int64)
        self._pairs[relation].append(np.stack([rows[is_present], literals], 1))

    def _add_references(self, table: Table, key: ForeignKey) -> None:
        """A value that the target table lacks gets an entity without a type, so it is not lost."""
        target = self._tables[key.target_table]
        if (index := self._key_indices.get((target.name, key.target_columns))) is None:
            values = zip(*(target.columns[name] for name in key.target_columns), strict=True)
            index = dict(zip(values, self._rows[target.name].tolist(), strict=True))
            self._key_indices[target.name, key.target_columns] = index
        references = list(zip(*(table.columns[name] for name in key.columns), strict=True))
        dangling = [
            cells for cells in dict.fromkeys(references) if all(cells) and cells not in index
        ]
        new_rows = np.arange(len(dangling)) + len(self._names)
        index.update(zip(dangling, new_rows.tolist(), strict=True))
        self._names += map(" ".join, dangling)
        target_column = key.target_columns[-1]
        if not any(target_column == other.columns[-1] for other in target.foreign_keys):
            relation = name_relation(target.name, target_column)
            self._add_cells(relation, new_rows, [cells[-1] for cells in dangling])
        rows = zip(self._rows[table.name].tolist(), references, strict=True)
        pairs = [(row, index[cells]) for row, cells in rows if all(cells)]
        relation = name_relation(table.name, key.columns[-1])
        self._pairs[relation].append(np.array(pairs, np.int64).reshape(-1, 2))
