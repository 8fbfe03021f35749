"""Infers primary and foreign keys from column names and from the inclusion of values."""

import collections
import dataclasses
import enum
import functools
import os
import re
from collections.abc import Collection, Sequence

from tfkg.ops.folding import fold_text
from tfkg.text.database import Database, ForeignKey, Table

MIN_NAMED_INCLUSION = 0.5
"""The fraction of its distinct values that a column must share with a key that it names."""
MIN_COVERAGE = 0.9
"""The fraction of a key's values that a column must hold if its name is only a hint."""
MIN_DISTINCT_VALUES = 3
MAX_ACCIDENT_PROBABILITY = 1e-4
"""Integers are evidence if they would all be key values by accident with a lower probability."""
MAX_KEY_COLUMNS = 3

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_DECIMAL = re.compile(r"-?[0-9]*\.[0-9]+")
_DATE = re.compile(r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{1,4}\b.*")


class Evidence(enum.IntEnum):
    """Why a column may refer to a key, from the weakest reason to the strongest."""

    NONE = 0
    HIERARCHY = 1
    NAME_HINT = 2
    VALUES = 3
    NAME = 4


@dataclasses.dataclass(eq=False)
class _Column:
    table: Table
    table_index: int
    name: str
    is_row_key: bool = False
    """Whether this column alone identifies its table's rows."""

    def __post_init__(self) -> None:
        self.cells = self.table.columns[self.name]
        self.values = set(self.cells) - {""}
        self.is_unique = 0 < len(self.values) == len(self.cells)
        self.words, self.table_words = _split_words(self.name), _split_words(self.table.name)
        self.is_id = "".join(self.words).endswith("id")
        if (self.is_id or not self.is_unique) and all(x.endswith(".0") for x in self.values):
            # Data frames write integers as floats if their column has a missing value.
            self.cells = [cell.removesuffix(".0") for cell in self.cells]
            self.values = set(self.cells) - {""}
        self.ownership = _measure_mention(self.words, self.table_words)
        # Of several tables with the same key, the one with the highest priority defines it.
        self.priority = self.ownership, len(self.values), -self.table_index

    @functools.cached_property
    def is_integer(self) -> bool:
        return all(map(_INTEGER.fullmatch, self.values))

    @functools.cached_property
    def is_candidate_key(self) -> bool:
        """Whether the values are distinct, and are neither fractions nor dates."""
        return self.is_unique and not (
            any(map(_DECIMAL.fullmatch, self.values)) or all(map(_DATE.fullmatch, self.values))
        )


def infer_keys(database: Database, excluded: Collection[tuple[str, str]] = ()) -> Database:
    """Adds keys to `database`, and keeps those that it declares.

    Args:
        excluded: The (table name, column name) pairs that must not become foreign keys.
    """
    columns = [[_Column(t, i, name) for name in t.columns] for i, t in enumerate(database.tables)]
    for table_columns in filter(None, columns):
        if row_key := _choose_row_key(table_columns):
            row_key.is_row_key = True
    keys = [x for group in columns for x in group if x.is_row_key or x.is_candidate_key]
    tables = []
    for table, table_columns in zip(database.tables, columns, strict=True):
        fixed = {name for key in table.foreign_keys for name in key.columns}
        fixed |= {column for table_name, column in excluded if table_name == table.name}
        references = _choose_references([x for x in table_columns if x.name not in fixed], keys)
        inferred = (ForeignKey((x.name,), k.table.name, (k.name,)) for x, k in references.items())
        table = dataclasses.replace(
            table,
            columns=table.columns
            | {x.name: x.cells for x in table_columns if x.is_id or x in references},
            foreign_keys=(*table.foreign_keys, *inferred),
        )
        primary_key = table.primary_key or _choose_primary_key(table, table_columns)
        tables.append(dataclasses.replace(table, primary_key=primary_key))
    return Database(tuple(tables))


def is_unique_key(table: Table, names: Sequence[str]) -> bool:
    """Whether the columns `names` have no missing value, and differ between any two rows."""
    columns = [table.columns[name] for name in names]
    return all(map(all, columns)) and len(set(zip(*columns, strict=True))) == table.row_count


def _choose_row_key(columns: list[_Column]) -> _Column | None:
    """The declared key, or a candidate key that is named as its table's id or is first."""
    if primary_key := columns[0].table.primary_key:
        return next((column for column in columns if (column.name,) == primary_key), None)
    ids = [x for x in columns if x.is_id and (x.ownership or x.words == ["id"])]
    ids.sort(key=lambda column: -(column.ownership or 1))
    return next((column for column in (*ids, columns[0]) if column.is_candidate_key), None)


def _choose_primary_key(table: Table, columns: list[_Column]) -> tuple[str, ...]:
    """The row key, or else the shortest unique run of first columns that has a foreign key."""
    names = tuple(table.columns)
    references = {name for key in table.foreign_keys for name in key.columns}
    is_link_table = len(names) > 1 and references >= set(names[:2])
    for column in columns:
        if column.is_row_key and not (is_link_table and column.name in references):
            return (column.name,)
    prefixes = (names[:count] for count in range(2, MAX_KEY_COLUMNS + 1))
    return next((x for x in prefixes if references & set(x) and is_unique_key(table, x)), ())


def _choose_references(columns: list[_Column], keys: list[_Column]) -> dict[_Column, _Column]:
    """The best key of each column that has one. Of two equally good keys, neither is chosen."""
    chosen = {}
    for column in columns:
        ranked = collections.defaultdict(list)
        for key in keys:
            if evidence := _find_evidence(column, key):
                mention = _measure_mention(column.words, key.table_words)
                tie_breaker = key.priority if evidence == Evidence.NAME else (-len(key.values),)
                ranked[evidence, mention, key.is_row_key, tie_breaker].append((evidence, key))
        if ranked and len(best := ranked[max(ranked)]) == 1:
            chosen[column] = best[0]
    # Beside `order_id`, a column such as `order_quantity` is not a second reference.
    named = {key.table_index for evidence, key in chosen.values() if evidence == Evidence.NAME}
    return {
        column: key
        for column, (evidence, key) in chosen.items()
        if evidence != Evidence.NAME_HINT or key.table_index not in named
    }


def _find_evidence(column: _Column, key: _Column) -> Evidence:
    is_same_table = column.table is key.table
    if column.values.isdisjoint(key.values) or (is_same_table and column.cells == key.cells):
        return Evidence.NONE
    has_same_name = "".join(column.words) == "".join(key.words)
    if column.is_row_key and (is_same_table or (has_same_name and key.priority < column.priority)):
        return Evidence.NONE
    inclusion = len(column.values & key.values) / len(column.values)
    if inclusion >= MIN_NAMED_INCLUSION and _names_key(column, key, has_same_name):
        return Evidence.NAME
    if inclusion < 1:
        return Evidence.NONE
    if not key.is_row_key:  # Such as a column of names, to which a table refers by name.
        is_possible = not (column.is_unique or has_same_name or is_same_table or key.is_integer)
    else:
        is_possible = not column.is_row_key or (
            not key.is_integer and key.priority > column.priority
        )
    if is_possible and _are_values_distinctive(column, key):
        return Evidence.VALUES
    if column.is_row_key or not key.is_row_key:
        return Evidence.NONE
    if is_same_table:
        return Evidence.HIERARCHY if _is_hierarchy(column, key) else Evidence.NONE
    is_hint = not _is_count(column) and _measure_mention(column.words, key.table_words)
    is_covered = len(column.values) >= MIN_COVERAGE * len(key.values)
    return Evidence.NAME_HINT if is_hint and is_covered else Evidence.NONE


def _names_key(column: _Column, key: _Column, has_same_name: bool) -> bool:
    """Whether `column` is named after `key` or its table: `owner_id`, `owner`, `new_owner_id`."""
    words, mention = column.words, _measure_mention(column.words, key.table_words)
    if not key.is_row_key:
        return has_same_name and key.ownership == 1 > column.ownership
    if has_same_name and key.words != ["id"] and (key.is_id or not column.is_unique):
        return True
    if words[-len(key.words) :] == key.words and key.words != ["id"] and key.ownership:
        return not column.is_row_key or mention > column.ownership
    stem = words[: -len(key.words)] if words[-len(key.words) :] == key.words else words
    stem = stem[:-1] if stem[-1:] == ["id"] else stem
    if _is_count(column) or (column.table is key.table and stem == words):
        return False
    is_named = _measure_mention(stem[-1:], key.table_words[-1:]) == 1
    return is_named and (not column.is_row_key or mention > column.ownership)


def _is_count(column: _Column) -> bool:
    """Whether `column` holds integers under a plural name, as `number_of_hosts` does."""
    return len(column.words) > 1 and column.words[-1].endswith("s") and column.is_integer


def _are_values_distinctive(column: _Column, key: _Column) -> bool:
    """Whether the inclusion is unlikely to be an accident, as that of counts in 1..n would be."""
    if len(column.values) < MIN_DISTINCT_VALUES or not key.is_integer:
        return len(column.values) >= MIN_DISTINCT_VALUES and not column.is_integer
    density = len(key.values) / max(*map(int, key.values), len(key.values))
    is_improbable = density ** len(column.values) < MAX_ACCIDENT_PROBABILITY
    return is_improbable and min(map(int, column.values)) > len(key.values)


def _is_hierarchy(column: _Column, key: _Column) -> bool:
    """Whether `column` gives most rows a parent in their own table, without a cycle."""
    parents = {row: parent for row, parent in zip(key.cells, column.cells, strict=True) if parent}
    if not len(key.cells) / 2 < len(parents) < len(key.cells):
        return False
    rooted = set(key.cells) - parents.keys()
    for row in parents:
        path = set()
        while row not in rooted:
            if row in path:
                return False
            path.add(row)
            row = parents[row]
        rooted |= path
    return True


def _split_words(name: str) -> list[str]:
    return [fold_text(word) for word in _WORD.findall(name)]


def _measure_mention(words: list[str], table_words: list[str]) -> float:
    """The fraction of `table_words` that `words` abbreviate or inflect."""

    def is_variant(word: str, table_word: str) -> bool:
        shared = len(os.path.commonprefix([word, table_word]))
        return word == table_word or shared >= max(3, min(len(word), len(table_word)) - 1)

    matches = [any(is_variant(word, table_word) for word in words) for table_word in table_words]
    return sum(matches) / max(len(matches), 1)
