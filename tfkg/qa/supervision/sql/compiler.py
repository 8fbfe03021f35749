"""Compiles a SQL query to a layout, for training the parser on questions that come with SQL."""

import re

import sqlglot
from sqlglot import exp

from tfkg.qa.program.actions import Keyword, Layout, reverse_path
from tfkg.qa.supervision.sql.conditions import (
    ConditionCompiler,
    is_simple_select,
    unwrap_parentheses,
)
from tfkg.qa.supervision.sql.frames import (
    Frame,
    Path,
    SqlSchema,
    UnsupportedQueryError,
    split_condition,
)
from tfkg.qa.supervision.sql.layout_writer import LayoutWriter

_SET_OPERATIONS = {exp.Intersect: Keyword.AND, exp.Union: Keyword.OR, exp.Except: Keyword.EXCEPT}


def compile_sql(sql_schema: SqlSchema, sql: str, question: str) -> Layout:
    """The layout starts from the first text of `question` that the query tests for equality.

    Raises:
        UnsupportedQueryError: If no layout expresses the query.
    """
    try:
        query = sqlglot.parse_one(sql, "mysql")
    except sqlglot.errors.SqlglotError as error:
        raise UnsupportedQueryError(sql) from error
    compiler = _QueryCompiler(sql_schema, question)
    compiler.write_query(query)
    return compiler.writer.build_layout()


class _QueryCompiler:
    def __init__(self, sql_schema: SqlSchema, question: str) -> None:
        self._sql_schema, self._question = sql_schema, question.lower()
        self.writer = LayoutWriter(sql_schema)
        self._conditions = ConditionCompiler(self.writer, self.write_query)

    def write_query(self, query: exp.Expr) -> None:
        query = unwrap_parentheses(query)
        if isinstance(query, exp.SetOperation):
            self._write_set_operation(query)
        else:
            self._write_select(Frame(self._sql_schema, query), query.expressions)

    def _write_set_operation(self, query: exp.SetOperation) -> None:
        operation, sides = (
            _SET_OPERATIONS[type(query)],
            [unwrap_parentheses(query.this), unwrap_parentheses(query.expression)],
        )
        left, right = (Frame(self._sql_schema, side) for side in sides)
        terms = left.select.expressions
        columns = [frame.resolve_column(frame.select.expressions[0]) for frame in (left, right)]
        left_path, right_path = map(Frame.find_cell_path, (left, right), columns, strict=False)
        is_row = len(terms) > 1 or self._sql_schema.identifies_row(left_path[-1])
        if not is_row or left_path[-1] != right_path[-1]:
            self._write_select(left, terms[:1])
            with self.writer.open_scope(operation):
                self._write_select(right, right.select.expressions[:1])
            return
        self._write_select(left, terms[:1], stops_at_row=True)
        if operation is not Keyword.OR and is_simple_select(right.select):
            with self.writer.open_scope(Keyword.HAS if operation is Keyword.AND else Keyword.LACKS):
                self.writer.follow_path(reverse_path(right_path[:-1]))
                self._conditions.write_relatives(right, columns[1][0])
        else:
            with self.writer.open_scope(operation):
                self._write_select(right, right.select.expressions[:1], stops_at_row=True)
        self.writer.follow_path(reverse_path(left_path[:-1]))
        self._write_outputs(left, columns[0][0], terms)

    def _write_select(self, frame: Frame, terms: list, stops_at_row: bool = False) -> None:
        """With `stops_at_row`, ends at the row whose cell is the only one of `terms`."""
        select = frame.select
        terms = [term for term in map(unwrap_parentheses, terms) if not term.is_star]
        alias = self._write_rows(frame, terms)
        if group := select.args.get("group"):
            label_path = self._find_label_path(frame, alias, group.expressions, stops_at_row)
            with self.writer.open_scope(Keyword.GROUP):
                self.writer.follow_path(label_path)
            for condition in split_condition(select.args.get("having"), exp.And):
                self._conditions.write_filter(frame, alias, condition)
            self._write_order(frame, alias)
            self._write_group_outputs(frame, alias, terms, label_path, stops_at_row)
            return
        if len(terms) > 1 and not any(term.find(exp.AggFunc) for term in terms):
            order = select.args.get("order") or exp.Order()
            columns = [column for node in (*terms, order) for column in node.find_all(exp.Column)]
            base = frame.find_base(frame.resolve_column(column)[0] for column in columns) or alias
            self.writer.follow_path(frame.find_path(alias, base))
            alias = base
        self._write_order(frame, alias)
        if stops_at_row:
            self.writer.follow_path(frame.find_column_path(alias, terms[0])[:-1])
        else:
            self._write_outputs(frame, alias, terms)

    def _write_rows(self, frame: Frame, terms: list) -> str:
        """Writes the source and the filters, and returns the alias whose rows they leave."""
        conditions = list(frame.conditions)
        alias = self._write_named_source(frame, conditions)
        if alias is None:
            self.writer.start_from_table(frame.tables[frame.root])
            target = frame.root
        else:
            clauses = [frame.select.args.get(name) for name in ("group", "having", "order")]
            nodes = [node for node in (*terms, *conditions, *clauses) if node]
            columns = [
                c
                for node in nodes
                for c in node.find_all(exp.Column)
                if c.parent_select is frame.select
            ]
            aliases = [frame.resolve_column(column)[0] for column in columns]
            aggregates = any(node.find(exp.AggFunc) for node in nodes)
            target = (not aggregates and frame.find_base(aliases)) or frame.root
            self.writer.follow_path(frame.find_path(alias, target))
        for condition in conditions:
            self._conditions.write_filter(frame, target, condition)
        return target

    def _write_named_source(self, frame: Frame, conditions: list[exp.Expr]) -> str | None:
        """Starts from a text that a condition equals, and removes that condition."""
        equalities = {
            frame.resolve_column(condition.this): condition
            for condition in conditions
            if isinstance(condition, exp.EQ)
            and condition.expression.is_string
            and not re.fullmatch(r"[-\d.: /]*", condition.expression.name)
        }
        if not equalities:
            return None

        def find_position(column: tuple[str, str]) -> int:
            text = re.escape(equalities[column].expression.name.lower())
            match = re.search(rf"(?<!\w){text}", self._question) if len(text) > 1 else None
            return match.start() if match else len(self._question)

        alias, name = min(equalities, key=find_position)
        name_columns = self._sql_schema.name_columns[frame.tables[alias]]
        used = [equalities.get((alias, each)) for each in name_columns]
        text = " ".join(condition.expression.name for condition in used if condition)
        if (
            name in name_columns
            and all(used)
            and (len(used) == 1 or text.lower() in self._question)
        ):
            self.writer.start_from_row(text, frame.tables[alias])
        else:
            used, path = [equalities[alias, name]], frame.find_cell_path((alias, name))
            self.writer.start_from_cell(equalities[alias, name].expression.name, path[-1])
            self.writer.follow_path(reverse_path(path[:-1]))
        conditions[:] = [each for each in conditions if not any(each is other for other in used)]
        return alias

    def _find_label_path(self, frame: Frame, alias: str, keys: list, needs_row: bool) -> Path:
        """Groups by a row where the keys identify one that is not in the grouped table itself."""
        paths = [frame.find_column_path(alias, key) for key in keys]
        for path in paths:
            is_row = needs_row or len(paths) > 1 or self._sql_schema.identifies_row(path[-1])
            if is_row and len(path) > 1:
                return path[:-1]
        return paths[0]

    def _write_order(self, frame: Frame, alias: str) -> None:
        if not (order := frame.select.args.get("order")):
            return
        key, limit = order.expressions[0], frame.select.args.get("limit")
        if limit and limit.expression.name == "1":
            keyword, limit = Keyword.ARGMAX if key.args.get("desc") else Keyword.ARGMIN, None
        else:
            keyword = Keyword.SORT_DESCENDING if key.args.get("desc") else Keyword.SORT_ASCENDING
        with self.writer.open_scope(keyword):
            self._conditions.write_term(frame, alias, key.this)
        if limit:
            self._conditions.write_operand(limit.expression)
            self.writer.add_actions(Keyword.LIMIT)

    def _write_outputs(self, frame: Frame, alias: str, terms: list) -> None:
        if len(terms) == 1:
            self._conditions.write_term(frame, alias, terms[0])
            self._drop_unspoken_name(frame, terms[0])
            return
        are_aggregates = {bool(term.find(exp.AggFunc)) for term in terms}
        if len(are_aggregates) > 1:
            raise UnsupportedQueryError("an aggregate beside a column, without GROUP BY")
        if True in are_aggregates:
            self.writer.add_actions(Keyword.GROUP_ALL)
        for term in terms:
            with self.writer.open_scope(Keyword.COLUMN):
                self._conditions.write_term(frame, alias, term)

    def _drop_unspoken_name(self, frame: Frame, term: exp.Expr) -> None:
        """Ends the whole query at a row, if it selects the row's name and the question does not."""
        if (
            frame.select.parent is None
            and isinstance(term, exp.Column)
            and not re.search("name|title", self._question)
        ):
            alias, column = frame.resolve_column(term)
            if [column] == self._sql_schema.name_columns[frame.tables[alias]]:
                self.writer.follow_path([frame.find_cell_path((alias, column))[-1] ^ 1])

    def _write_group_outputs(
        self, frame: Frame, alias: str, terms: list, label_path: Path, stops_at_row: bool
    ) -> None:
        for term in terms:
            path = [] if term.find(exp.AggFunc) else frame.find_column_path(alias, term)
            if len(terms) == 1 and path and path[: len(label_path)] == label_path:
                self.writer.follow_path(path[len(label_path) :] + [path[-1] ^ 1] * stops_at_row)
                if len(path) > len(label_path) and not stops_at_row:
                    self._drop_unspoken_name(frame, term)
            elif stops_at_row:
                raise UnsupportedQueryError("a set operation on a column that is not grouped")
            elif path == label_path:
                self.writer.add_actions(Keyword.KEY_COLUMN)
            else:
                with self.writer.open_scope(Keyword.COLUMN):
                    self._conditions.write_term(frame, alias, term)
