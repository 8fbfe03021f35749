"""Evaluates layouts with SQLite. Imports nothing from tfkg.

A layout's postfix text is parsed to a tree, and each node becomes one SQL query. A set is a table
of `(owner, name, value, kind, weight, rank)`, where `owner` identifies the member of the enclosing
scope that the set belongs to, and is '' outside any scope.
"""

import dataclasses
import itertools
import re
import sqlite3
import unicodedata
from typing import NamedTuple

OPERATORS = {"equal": "=", "less": "<", "greater": ">", "at_most": "<=", "at_least": ">="}
TEXT_MATCHES = {
    "contains": "instr(fold(name), :text) > 0",
    "starts_with": "instr(fold(name), :text) = 1",
    "ends_with": "substr(fold(name), -length(:text)) = :text",
}
SET_OPERATIONS = ("and", "or", "except")
_OPENERS = ("key_find", "key_all", "value", "each", "each_group")
_CLOSERS = (
    *"has lacks argmax argmin sort_ascending sort_descending group column limit".split(),
    *SET_OPERATIONS,
    *OPERATORS,
    *TEXT_MATCHES,
)
_MEMBER_ID = "owner || char(31) || name"
_FIELDS = "name, value, kind, weight"


class Node(NamedTuple):
    module: str
    argument: str
    scope: list[Node]
    """The chain that the module consumes: a condition, an operand or a second set."""


class Expected(NamedTuple):
    ranks: dict[str, int]
    """The sort position of each answer. Answers with equal ranks may come in any order."""
    table: list[tuple[int, list[list[str]]]]
    """The rank and the cells of each row, if the layout has columns. A cell lists its values."""
    max_fact_count: int
    """The greatest number of facts that one module reads."""


@dataclasses.dataclass(frozen=True)
class _Set:
    table: str
    owners: str = "(SELECT '' AS owner)"
    """Every owner, including those whose set is empty."""
    group_members: str = ""


def split_modules(layout):
    """The (module, argument) pairs of a text such as `_key_find(Ada) _key_filter(age)`."""
    return re.findall(r"(?s)_(\w+)(?:\((.*?)\))?(?: (?=_)|\Z)", layout)


def parse_tree(layout):
    stack = []
    for module, argument in split_modules(layout):
        if module in _OPENERS:
            stack.append([])
        scope = stack.pop() if module in _CLOSERS else []
        stack[-1].append(Node(module, argument, scope))
    (chain,) = stack
    return chain


def fold_text(text):
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in decomposed if not unicodedata.combining(each))


def parse_value(text):
    """The value to compare and its kind. A date stays an ISO text."""
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return float(text), "number"
    if re.fullmatch(r"\d{4}-\d\d(-\d\d( [\d:]+)?)?", text):
        return text, "date"
    return fold_text(text), "text"


class Oracle:
    """`entities` lists every name, in the order that breaks ties for `_limit` and the sorts."""

    def __init__(self, facts, entities):
        self._connection = sqlite3.connect(":memory:", autocommit=True)
        self._connection.create_function("fold", 1, fold_text, deterministic=True)
        self._connection.executescript(
            """
            CREATE TABLE entities (id, name PRIMARY KEY, value, kind);
            CREATE TABLE facts (subject, relation, object);
            CREATE TABLE edges (relation, source, target, PRIMARY KEY (relation, source, target));
            CREATE TABLE cells (line, rank, position, text);
            """
        )
        rows = [(index, name, *parse_value(name)) for index, name in enumerate(entities)]
        self._connection.executemany("INSERT INTO entities VALUES (?, ?, ?, ?)", rows)
        self._connection.executemany("INSERT INTO facts VALUES (?, ?, ?)", facts)
        self._connection.execute(
            """INSERT INTO edges SELECT relation, subject, object FROM facts
            UNION SELECT '^' || relation, object, subject FROM facts
            UNION SELECT object, subject, subject FROM facts WHERE relation = 'type'"""
        )

    def close(self):
        self._connection.close()

    def evaluate_layout(self, layout):
        chain = parse_tree(layout)
        self._topic = chain[0].argument if chain[0].module == "key_find" else None
        self._table_count = self._column_count = self._max_fact_count = 0
        self._connection.execute("BEGIN")
        try:
            return self._read_result(self._run_chain(chain, None))
        finally:
            self._connection.execute("ROLLBACK")

    def _read_result(self, result):
        if not self._column_count:
            self._output_column(result, result.table, _MEMBER_ID)
        ranks, lines = {}, {}
        query = "SELECT line, rank, position, text FROM cells ORDER BY rank"
        for line, rank, position, value in self._connection.execute(query):
            text = value if isinstance(value, str) else _format_number(value)
            _, cells = lines.setdefault(line, (rank, [[] for _ in range(self._column_count)]))
            cells[position].append(text)
            if position == 0:
                ranks.setdefault(text, rank)
        table = list(lines.values()) if self._column_count > 1 else []
        return Expected(ranks, table, self._max_fact_count)

    def _create_table(self, query, **parameters):
        self._table_count += 1
        table = f"set_{self._table_count}"
        self._connection.execute(f"CREATE TABLE {table} (owner, {_FIELDS}, rank)")
        self._connection.execute(f"INSERT INTO {table} {query}", parameters)
        return table

    def _count_facts(self, table):
        (count,) = self._connection.execute(f"SELECT TOTAL(weight) FROM {table}").fetchone()
        self._max_fact_count = max(self._max_fact_count, int(count))

    def _run_chain(self, chain, parent):
        current = self._open_set(chain[0], parent)
        for node in chain[1:]:
            current = self._apply_module(node, current)
        return current

    def _open_set(self, node, parent):
        if node.module in ("each", "each_group"):
            owners = f"(SELECT {_MEMBER_ID} AS owner FROM {parent.table})"
            query = f"SELECT {_MEMBER_ID}, name, value, kind, 1, 0 FROM {parent.table}"
            if node.module == "each_group":
                query = f"SELECT * FROM {parent.group_members} WHERE owner IN {owners}"
            return _Set(self._create_table(query), owners)
        condition = "name = :argument"
        if node.module == "key_all":
            condition = "name IN (SELECT source FROM edges WHERE relation = :argument)"
        query = f"SELECT '', name, value, kind, 1, 0 FROM entities WHERE {condition}"
        table = self._create_table(query, argument=node.argument)
        self._count_facts(table)
        return _Set(table)

    def _apply_module(self, node, current):
        module, table = node.module, current.table
        members, parameters = current.group_members, {}
        match module:
            case "key_filter":
                members, parameters = "", {"relation": node.argument}
                query = f"""SELECT owner, e.name, e.value, e.kind, COUNT(*), MIN(rank)
                    FROM {table} s JOIN edges ON relation = :relation AND source = s.name
                    JOIN entities e ON e.name = target GROUP BY owner, e.name"""
            case "drop_topic":
                parameters = {"topic": self._topic}
                query = f"SELECT * FROM {table} WHERE name IS NOT :topic"
            case "has" | "lacks":
                matches = " UNION ".join(
                    f"SELECT owner FROM {self._run_chain(chain, current).table}"
                    for chain in _split_alternatives(node.scope)
                )
                operator = "IN" if module == "has" else "NOT IN"
                query = f"SELECT * FROM {table} WHERE {_MEMBER_ID} {operator} ({matches})"
            case "argmax" | "argmin" | "sort_ascending" | "sort_descending":
                query = _translate_ranking(
                    module, table, self._run_chain(node.scope, current).table
                )
            case "group":
                pairs = f"""{table} m JOIN {self._run_chain(node.scope, current).table} k
                    ON k.owner = m.owner || char(31) || m.name"""
                members = self._create_table(
                    f"""SELECT m.owner || char(31) || k.name, m.name, m.value, m.kind, m.weight, 0
                    FROM {pairs}"""
                )
                query = f"""SELECT m.owner, k.name, k.value, k.kind, 1, MIN(m.rank) FROM {pairs}
                    GROUP BY m.owner, k.name"""
            case "group_all":
                members = self._create_table(f"SELECT char(31), {_FIELDS}, 0 FROM {table}")
                query = "SELECT '', '', NULL, 'text', 1, 0"
            case "column":
                self._output_column(current, self._run_chain(node.scope, current).table, "owner")
                return current
            case "key_column":
                self._output_column(current, table, _MEMBER_ID)
                return current
            case "and" | "or" | "except":
                members, other = "", self._run_chain(node.scope, None).table
                query = (
                    f"SELECT * FROM {table} "
                    + {
                        "and": f"WHERE name IN (SELECT name FROM {other})",
                        "except": f"WHERE name NOT IN (SELECT name FROM {other})",
                        "or": f"""UNION ALL SELECT * FROM {other}
                        WHERE name NOT IN (SELECT name FROM {table})""",
                    }[module]
                )
            case "limit":
                query = f"""SELECT s.* FROM {table} s JOIN entities USING (name)
                    ORDER BY rank, id LIMIT {int(node.scope[0].argument)}"""
            case _ if module in TEXT_MATCHES:
                parameters = {"text": fold_text(node.scope[0].argument)}
                query = f"SELECT * FROM {table} WHERE {TEXT_MATCHES[module]}"
            case _ if module in OPERATORS and node.scope[0].module == "value":
                condition, parameters = _translate_literal(module, node.scope[0].argument)
                query = f"SELECT * FROM {table} WHERE {condition}"
            case _ if module in OPERATORS:
                condition = _translate_subquery(module, self._run_chain(node.scope, None).table)
                query = f"SELECT * FROM {table} s WHERE {condition}"
            case _:
                members, query = "", _translate_aggregate(module, current)
        table = self._create_table(query, **parameters)
        if module == "key_filter":
            self._count_facts(table)
        return _Set(table, current.owners, members)

    def _output_column(self, parent, table, line):
        """A computed number has the name '', and is output as its value."""
        self._connection.execute(
            f"""INSERT INTO cells SELECT line, rank, {self._column_count}, text
            FROM (SELECT {line} AS line, IIF(name = '', value, name) AS text FROM {table})
            JOIN (SELECT {_MEMBER_ID} AS line, rank FROM {parent.table}) USING (line)"""
        )
        self._column_count += 1


def _format_number(number):
    return f"{number:.{12 if abs(number) < 1 else 6}f}".rstrip("0").rstrip(".")


def _split_alternatives(scope):
    """The chains between `_otherwise` modules. Each starts with the scope's opener."""
    chains = [[scope[0]]]
    for node in itertools.islice(scope, 1, None):
        if node.module == "otherwise":
            chains.append([scope[0]])
        else:
            chains[-1].append(node)
    return chains


def _select_best(table, direction):
    """The first row of each owner. Numbers and dates precede texts in both directions."""
    return f"""(SELECT * FROM (SELECT *, ROW_NUMBER() OVER (
        PARTITION BY owner ORDER BY kind = 'text', value {direction}) AS position FROM {table})
        WHERE position = 1)"""


def _translate_ranking(module, table, scope_table):
    direction = "DESC" if module in ("argmax", "sort_descending") else "ASC"
    scored = f"""{table} s JOIN entities e USING (name)
        LEFT JOIN {_select_best(scope_table, direction)} b
        ON b.owner = s.owner || char(31) || s.name"""
    fields, order = "s.owner, s.name, s.value, s.kind, s.weight", f"b.value {direction}"
    if module.startswith("sort"):
        return f"""SELECT {fields}, ROW_NUMBER() OVER (
            ORDER BY b.value IS NULL, b.kind = 'text', {order}, s.rank, e.id) - 1 FROM {scored}"""
    return f"""SELECT owner, {_FIELDS}, rank FROM (
        SELECT {fields}, s.rank,
            RANK() OVER (PARTITION BY s.owner ORDER BY b.kind = 'text', {order}) AS position
        FROM {scored} WHERE b.value IS NOT NULL) WHERE position = 1"""


def _translate_literal(module, text):
    """A date is compared at the precision of `text`."""
    value, kind = parse_value(text)
    operator = OPERATORS[module]
    condition = {
        "text": f"kind = 'text' AND value {operator} :value",
        "date": f"kind = 'date' AND substr(value, 1, length(:value)) {operator} :value",
        "number": f"""kind <> 'text' AND
            IIF(kind = 'date', CAST(substr(value, 1, 4) AS INTEGER), value) {operator} :value""",
    }[kind]
    return condition, {"value": value}


def _translate_subquery(module, operand_table):
    """An inequality must hold against every number or date of the operand."""
    if module == "equal":
        return f"value IN (SELECT value FROM {operand_table})"
    bound = "MIN" if module in ("less", "at_most") else "MAX"
    return f"""kind <> 'text' AND value {OPERATORS[module]} (
        SELECT {bound}(value) FROM {operand_table} WHERE kind <> 'text')"""


def _translate_aggregate(module, current):
    table, numbers = current.table, f"FROM {current.table} WHERE kind = 'number' GROUP BY owner"
    counts = f"FROM {current.owners} LEFT JOIN {table} USING (owner) GROUP BY owner"
    return {
        "count": f"SELECT owner, '', COUNT(name), 'number', 1, 0 {counts}",
        "exists": f"SELECT owner, IIF(COUNT(name), 'yes', 'no'), NULL, 'text', 1, 0 {counts}",
        "sum": f"SELECT owner, '', SUM(value * weight), 'number', 1, 0 {numbers}",
        "mean": f"SELECT owner, '', SUM(value * weight) / SUM(weight), 'number', 1, 0 {numbers}",
        "min": f"SELECT owner, name, value, kind, 1, 0 FROM {_select_best(table, 'ASC')}",
        "max": f"SELECT owner, name, value, kind, 1, 0 FROM {_select_best(table, 'DESC')}",
    }[module]
