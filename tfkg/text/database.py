"""Tables with keys, and their mapping to a graph."""

import dataclasses
from collections.abc import Sequence

TYPE_RELATION = "type"
"""The relation from an entity to its type, such as a row's table or an `rdf:type`."""


@dataclasses.dataclass(frozen=True)
class ForeignKey:
    """`columns` of one table hold the values of `target_columns` in `target_table`."""

    columns: tuple[str, ...]
    target_table: str
    target_columns: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, Sequence[str]]
    """Each column's cells as text, all of one length. "" is a missing value."""
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()

    @property
    def row_count(self) -> int:
        return len(next(iter(self.columns.values()), ()))


@dataclasses.dataclass(frozen=True)
class Database:
    tables: tuple[Table, ...]
