"""The tables and joins of one SQL `SELECT`, as paths of directed relations."""

from collections.abc import Iterable

from sqlglot import exp

from tfkg.qa.execution.schema import Schema
from tfkg.qa.program.actions import reverse_path
from tfkg.text.database import Database
from tfkg.text.database_graph import find_name_columns, name_relation

type Path = list[int]
type Column = tuple[str, str]
"""A table's alias and a column's name, in lower case."""


class UnsupportedQueryError(Exception):
    """The query has no layout, or names a table or column that has no facts."""


class SqlSchema:
    """Looks up the items of a database's graph by the lower-case names that SQL uses."""

    def __init__(self, database: Database, schema: Schema) -> None:
        self.schema = schema
        self._items = {name.lower(): item for item, name in enumerate(schema.names)}
        self.columns = {
            t.name.lower(): [name.lower() for name in t.columns] for t in database.tables
        }
        self.name_columns = {
            table.name.lower(): [name.lower() for name in find_name_columns(table)]
            for table in database.tables
        }
        self._targets = {
            (table.name.lower(), key.columns[-1].lower()): (
                key.target_table.lower(),
                key.target_columns[-1].lower(),
            )
            for table in database.tables
            for key in table.foreign_keys
        }

    def get_item(self, name: str) -> int:
        if name not in self._items:
            raise UnsupportedQueryError(name)
        return 2 * self._items[name]

    def find_cell_path(self, table: str, column: str) -> Path:
        """From a row to the text of its cell, through the rows that foreign keys point at."""
        path = [self.get_item(name_relation(table, column))]
        while (target := self._targets.get((table, column))) and len(path) < 4:
            table, column = target
            path.append(self.get_item(name_relation(table, column)))
        return path

    def identifies_row(self, relation: int) -> bool:
        return self.schema.fact_counts[relation] == self.schema.domain_sizes[relation ^ 1]


def simplify_path(path: Iterable[int]) -> Path:
    """`path` without the hops that the next hop undoes."""
    simplified: Path = []
    for relation in path:
        if simplified and simplified[-1] == relation ^ 1:
            simplified.pop()
        else:
            simplified.append(relation)
    return simplified


def split_condition(node: exp.Expr | None, connective: type[exp.Connector]) -> list:
    """The operands of a chain of `AND` or of `OR`."""
    if isinstance(node, exp.Where | exp.Having | exp.Paren):
        return split_condition(node.this, connective)
    if isinstance(node, connective):
        return split_condition(node.this, connective) + split_condition(node.expression, connective)
    return [node] if node else []


class Frame:
    def __init__(self, sql_schema: SqlSchema, select: exp.Expr) -> None:
        if not isinstance(select, exp.Select):
            raise UnsupportedQueryError(select.sql())
        self.sql_schema, self.select = sql_schema, select
        joins = select.args.get("joins", [])
        sources = [select.args["from_"].this, *(join.this for join in joins)]
        if not all(isinstance(source, exp.Table) for source in sources):
            raise UnsupportedQueryError("a subquery in FROM")
        self.tables = {source.alias_or_name.lower(): source.name.lower() for source in sources}
        self.conditions: list[exp.Expr] = []
        self._edges: dict[str, dict[str, Path]] = {alias: {} for alias in self.tables}
        for clause in (*(join.args.get("on") for join in joins), select.args.get("where")):
            for condition in split_condition(clause, exp.And):
                if not self._add_join(condition) and not isinstance(condition, exp.Boolean):
                    self.conditions.append(condition)
        self.root = self.find_base(self.tables) or min(self.tables, key=self._count_children)
        """The alias whose rows the join's rows correspond to."""

    def resolve_column(self, node: exp.Expr) -> Column:
        while isinstance(node, exp.Paren | exp.Alias):
            node = node.this
        if isinstance(node, exp.Column):
            for alias in [node.table.lower()] if node.table else self.tables:
                if node.name.lower() in self.sql_schema.columns.get(self.tables.get(alias, ""), ()):
                    return alias, node.name.lower()
        raise UnsupportedQueryError(node.sql())

    def find_cell_path(self, column: Column) -> Path:
        return self.sql_schema.find_cell_path(self.tables[column[0]], column[1])

    def find_path(self, source: str, target: str) -> Path:
        paths: dict[str, Path] = {source: []}
        for _ in self.tables:
            for alias, path in list(paths.items()):
                paths = {other: path + edge for other, edge in self._edges[alias].items()} | paths
        if target not in paths:
            raise UnsupportedQueryError(f"{target} is not joined")
        return simplify_path(paths[target])

    def find_column_path(self, source: str, node: exp.Expr) -> Path:
        column = self.resolve_column(node)
        return simplify_path(self.find_path(source, column[0]) + self.find_cell_path(column))

    def find_base(self, aliases: Iterable[str]) -> str | None:
        """The one of `aliases` from which foreign keys lead to all the others."""
        aliases = list(dict.fromkeys(aliases))
        for alias in aliases:
            paths = (self.find_path(alias, other) for other in aliases)
            if not any(relation % 2 for path in paths for relation in path):
                return alias
        return None

    def _count_children(self, alias: str) -> int:
        return sum(bool(path) and path[0] % 2 for path in self._edges[alias].values())

    def _add_join(self, condition: exp.Expr) -> bool:
        sides = condition.this, condition.expression
        if not isinstance(condition, exp.EQ) or not all(isinstance(x, exp.Column) for x in sides):
            return False
        left, right = map(self.resolve_column, sides)
        if left[0] == right[0]:
            raise UnsupportedQueryError(condition.sql())
        path = simplify_path(self.find_cell_path(left) + reverse_path(self.find_cell_path(right)))
        self._edges[left[0]][right[0]], self._edges[right[0]][left[0]] = path, reverse_path(path)
        return True
