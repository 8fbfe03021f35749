"""Compiles the conditions and terms of one SQL `SELECT`."""

from collections.abc import Callable

from sqlglot import exp

from tfkg.qa.program.actions import Keyword, Value, reverse_path
from tfkg.qa.supervision.sql.frames import Frame, UnsupportedQueryError, split_condition
from tfkg.qa.supervision.sql.layout_writer import LayoutWriter

_COMPARISONS: dict[type, Keyword] = {
    exp.EQ: Keyword.EQUAL,
    exp.NEQ: Keyword.EQUAL,
    exp.LT: Keyword.LESS,
    exp.GT: Keyword.GREATER,
    exp.LTE: Keyword.AT_MOST,
    exp.GTE: Keyword.AT_LEAST,
}
_AGGREGATES: dict[type, Keyword] = {
    exp.Count: Keyword.COUNT,
    exp.Sum: Keyword.SUM,
    exp.Avg: Keyword.MEAN,
    exp.Min: Keyword.MIN,
    exp.Max: Keyword.MAX,
}


def unwrap_parentheses(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren | exp.Subquery | exp.Alias):
        node = node.this
    return node


def is_simple_select(node: exp.Expr) -> bool:
    """Whether `node` only joins, filters and projects."""
    clauses = (node.args.get(name) for name in ("group", "limit", "having"))
    return (
        isinstance(node, exp.Select)
        and not any(clauses)
        and not any(term.find(exp.AggFunc) for term in node.expressions)
    )


class ConditionCompiler:
    """`alias` names the table whose rows the writer's current set holds."""

    def __init__(self, writer: LayoutWriter, write_query: Callable[[exp.Expr], None]) -> None:
        self._writer, self._write_query = writer, write_query

    def write_term(self, frame: Frame, alias: str, term: exp.Expr) -> None:
        term = unwrap_parentheses(term)
        if (aggregate := _AGGREGATES.get(type(term))) is None:
            self._writer.follow_path(frame.find_column_path(alias, term))
            return
        if isinstance(term.this, exp.Distinct):
            self._writer.follow_path(frame.find_column_path(alias, term.this.expressions[0]))
        elif aggregate is not Keyword.COUNT:
            self._writer.follow_path(frame.find_column_path(alias, term.this))
        self._writer.add_actions(aggregate)

    def write_filter(self, frame: Frame, alias: str, condition: exp.Expr) -> None:
        alternatives = [_strip_negation(each) for each in split_condition(condition, exp.Or)]
        negations = {is_negated for _, is_negated in alternatives}
        if True in negations and len(alternatives) > 1:
            raise UnsupportedQueryError(condition.sql())
        with self._writer.open_scope(Keyword.LACKS if True in negations else Keyword.HAS):
            self._write_alternatives(frame, alias, [test for test, _ in alternatives])

    def write_relatives(self, frame: Frame, alias: str) -> None:
        """Moves to whatever shows that a row of `alias` passes `frame`'s joins and conditions."""
        tests = [test for each in frame.conditions for test in split_condition(each, exp.Or)]
        if len(tests) == 1 and not _strip_negation(tests[0])[1]:
            self._write_test(frame, alias, tests[0])
            return
        self._writer.follow_path(frame.find_path(alias, frame.root))
        for condition in frame.conditions:
            self.write_filter(frame, frame.root, condition)

    def write_operand(self, node: exp.Expr) -> None:
        node = unwrap_parentheses(node)
        if isinstance(node, exp.Query):
            with self._writer.open_scope(Keyword.SUBQUERY):
                self._write_query(node)
        elif isinstance(node, exp.Literal | exp.Neg):
            self._writer.add_actions(
                Value(node.sql() if isinstance(node, exp.Neg) else node.name.strip("% "))
            )
        else:
            raise UnsupportedQueryError(node.sql())

    def _write_alternatives(self, frame: Frame, alias: str, tests: list[exp.Expr]) -> None:
        domain = self._writer.domain
        for index, test in enumerate(tests):
            if index:
                self._writer.start_alternative(domain)
            self._write_test(frame, alias, test)

    def _write_test(self, frame: Frame, alias: str, test: exp.Expr) -> None:
        if isinstance(test, exp.And):
            for condition in split_condition(test, exp.And):
                self.write_filter(frame, alias, condition)
            return
        if isinstance(test, exp.In) and self._write_membership(frame, alias, test):
            return
        self.write_term(frame, alias, test.this)
        match test:
            case exp.Is():
                operands = []
            case exp.Between():
                operands = [
                    (test.args["low"], Keyword.AT_LEAST),
                    (test.args["high"], Keyword.AT_MOST),
                ]
            case exp.In() if test.args.get("query"):
                operands = [(test.args["query"], Keyword.EQUAL)]
            case exp.Like():
                pattern = test.expression.name
                operator = {
                    (True, True): Keyword.CONTAINS,
                    (False, True): Keyword.STARTS_WITH,
                    (True, False): Keyword.ENDS_WITH,
                }.get((pattern.startswith("%"), pattern.endswith("%")), Keyword.EQUAL)
                operands = [(test.expression, operator)]
            case _ if type(test) in _COMPARISONS:
                operands = [(test.expression, _COMPARISONS[type(test)])]
            case _:
                raise UnsupportedQueryError(test.sql())
        for operand, operator in operands:
            self.write_operand(operand)
            self._writer.add_actions(operator)

    def _write_membership(self, frame: Frame, alias: str, test: exp.In) -> bool:
        """Writes `key IN (SELECT key ...)` as a path, if both keys identify one table's rows."""
        if not test.args.get("query") or not is_simple_select(
            query := unwrap_parentheses(test.args["query"])
        ):
            return False
        inner = Frame(frame.sql_schema, query)
        outer_path = frame.find_column_path(alias, test.this)
        column = inner.resolve_column(query.expressions[0])
        inner_path = inner.find_cell_path(column)
        if outer_path[-1] != inner_path[-1] or not frame.sql_schema.identifies_row(outer_path[-1]):
            return False
        self._writer.follow_path(outer_path[:-1] + reverse_path(inner_path[:-1]))
        self.write_relatives(inner, column[0])
        return True


def _strip_negation(test: exp.Expr) -> tuple[exp.Expr, bool]:
    """The test that `HAS` or `LACKS` wraps, and whether it is `LACKS`."""
    test = unwrap_parentheses(test)
    if isinstance(test, exp.Not):
        inner, is_negated = _strip_negation(test.this)
        return inner, not is_negated
    return test, isinstance(test, exp.NEQ | exp.Is) != bool(test.args.get("negate"))
