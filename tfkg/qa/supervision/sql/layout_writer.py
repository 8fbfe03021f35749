"""Builds a layout from full paths, and leaves out the hops that the assembler would insert."""

import contextlib
from collections.abc import Iterator

from tfkg.qa.program.actions import Action, Keyword, Layout, Relation, Value
from tfkg.qa.supervision.sql.frames import Path, SqlSchema, simplify_path


class LayoutWriter:
    def __init__(self, sql_schema: SqlSchema) -> None:
        self._sql_schema, self._schema = sql_schema, sql_schema.schema
        self._actions: list[Action] = []
        self._pending: Path = []
        self._domain = self._member_domain = 0
        self._needs_type = False

    def build_layout(self) -> Layout:
        self._flush_path()
        return tuple(self._actions)

    def start_from_table(self, table: str) -> None:
        self._domain = self._member_domain = self._sql_schema.get_item(table)
        self._actions.append(Relation(self._domain))

    def start_from_row(self, name: str, table: str) -> None:
        """The name also finds the cell that holds it, which the first relation or type removes."""
        self._domain = self._member_domain = self._sql_schema.get_item(table)
        self._actions.append(Value(name))
        self._needs_type = True

    def start_from_cell(self, text: str, relation: int) -> None:
        self._actions += [Value(text), Relation(relation ^ 1)]
        self._domain = self._member_domain = relation

    def follow_path(self, path: Path) -> None:
        self._pending += path

    def add_actions(self, *actions: Action) -> None:
        self._flush_path()
        self._actions += actions

    @contextlib.contextmanager
    def open_scope(self, keyword: Keyword) -> Iterator[None]:
        self.add_actions(keyword)
        outer_domain, member_domain = self._domain, self._member_domain
        self._domain = member_domain
        yield
        self.add_actions(Keyword.CLOSE)
        self._domain = self._domain if keyword is Keyword.GROUP else outer_domain
        self._member_domain = member_domain

    def start_alternative(self, domain: int) -> None:
        self.add_actions(Keyword.OTHERWISE)
        self._domain = self._member_domain = domain

    @property
    def domain(self) -> int:
        return self._domain

    def _flush_path(self) -> None:
        path, self._pending = simplify_path(self._pending), []
        if self._needs_type and not path:
            self._actions.append(Relation(self._domain))
        self._needs_type = False
        for item in self._schema.shorten_path(self._domain, path) if path else ():
            self._actions.append(Relation(item))
            self._domain = self._member_domain = item ^ 1
