import contextlib
import random
import sqlite3

import pytest

from tests.text.test_sqlite import write_database
from tfkg.text.database import Database, ForeignKey, Table
from tfkg.text.database_graph import build_graph, find_name_columns
from tfkg.text.sqlite import read_sqlite

PEOPLE = Table("people", {"id": ["1", "2"], "name": ["Ada", "Bo"], "age": ["36", ""]}, ("id",))
OWNER_KEY = ForeignKey(("owner",), "people", ("id",))


def list_facts(graph, relation=None):
    facts = [(graph.entities[s], graph.relations[r], graph.entities[o]) for s, r, o in graph.facts]
    return sorted(fact for fact in facts if relation in (None, fact[1]))


def make_graph(*tables):
    return build_graph(Database(tables))


def test_rows_become_entities_cells_facts_and_keys_relations():
    pets = Table("pets", {"id": ["1", "2"], "owner": ["2", ""]}, ("id",), (OWNER_KEY,))
    assert list_facts(make_graph(PEOPLE, pets)) == [
        ("Ada", "people.age", "36"),
        ("Ada", "people.id", "1"),
        ("Ada", "people.name", "Ada"),
        ("Ada", "type", "people"),
        ("Bo", "people.id", "2"),
        ("Bo", "people.name", "Bo"),
        ("Bo", "type", "people"),
        ("pets 1", "pets.id", "1"),
        ("pets 1", "pets.owner", "Bo"),
        ("pets 1", "type", "pets"),
        ("pets 2", "pets.id", "2"),
        ("pets 2", "type", "pets"),
    ]


def test_equal_cells_are_one_literal_and_rows_with_equal_names_stay_distinct():
    graph = make_graph(PEOPLE, Table("pets", {"name": ["Ada"]}))
    is_literal = [graph.is_literal[i] for i, name in enumerate(graph.entities) if name == "Ada"]
    assert sorted(is_literal) == [False, False, True]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"title": "abc", "companyName": "abc"}, ["companyName"]),
        ({"name": "aab", "title": "abc"}, ["title"]),
        ({"Last_Name": "aab", "First_Name": "aba"}, ["First_Name", "Last_Name"]),
        ({"surname": "abc", "forename": "abc", "nickname": "abc"}, ["forename", "surname"]),
        ({"lname": "abc", "fname": "abc"}, ["fname", "lname"]),
        ({"last_name": "abc"}, ["last_name"]),
        ({"code": "abc"}, []),
    ],
)
def test_name_columns(columns, expected):
    assert find_name_columns(Table("rows", columns)) == expected


def test_foreign_key_is_not_a_name_column():
    key = ForeignKey(("owner_name",), "people", ("name",))
    assert find_name_columns(Table("pets", {"owner_name": ["Ada", "Bo"]}, (), (key,))) == []


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (Table("t", {"first_name": ["Ada", "Bo"], "last_name": ["Li", ""]}), ["Ada Li", "Bo"]),
        (Table("t", {"id": ["7", "8"], "name": ["Ada", ""]}, ("id",)), ["Ada", "t 8"]),
        (Table("t", {"a": ["7", "7"], "b": ["x", "y"]}, ("a", "b")), ["t 7 x", "t 7 y"]),
        (Table("t", {"a": ["7", "7"]}), ["t 1", "t 2"]),
    ],
)
def test_row_names(table, expected):
    assert [name for name, _, _ in list_facts(make_graph(table), "type")] == expected


def test_composite_foreign_key_is_one_relation_and_needs_every_cell():
    rooms = Table("rooms", {"building": ["A", "B"], "number": ["1", "1"]}, ("building", "number"))
    key = ForeignKey(("site", "room"), "rooms", ("building", "number"))
    talks = Table("talks", {"site": ["B", "A", ""], "room": ["1", "1", "1"]}, (), (key,))
    assert list_facts(make_graph(rooms, talks), "talks.room") == [
        ("talks 1", "talks.room", "rooms B 1"),
        ("talks 2", "talks.room", "rooms A 1"),
    ]


def test_dangling_key_becomes_one_entity_without_a_type():
    pets = Table("pets", {"owner": ["9", "9"]}, (), (OWNER_KEY,))
    cars = Table("cars", {"owner": ["9"]}, (), (OWNER_KEY,))
    graph = make_graph(cars, PEOPLE, pets)
    owners = [o for _, r, o in graph.facts if graph.relations[r].endswith(".owner")]
    assert owners == [owners[0]] * 3
    assert not graph.is_literal[owners[0]]
    assert [fact for fact in list_facts(graph) if fact[0] == "9"] == [("9", "people.id", "9")]


def test_empty_table_and_empty_column_give_no_relation():
    graph = make_graph(Table("empty", {"id": []}), Table("t", {"a": ["1"], "b": [""]}))
    assert graph.relations == ["t.a", "type"]


def test_database_without_tables_gives_no_facts():
    assert make_graph().facts.shape == (0, 3)


@pytest.mark.parametrize("seed", range(3))
def test_reference_facts_equal_the_sqlite_join(tmp_path, seed):
    generator = random.Random(seed)
    ids = generator.sample(range(100), 20)
    rows = ", ".join(f"({x}, 'person {x}', {generator.choice([*ids, 'NULL'])})" for x in ids)
    path = write_database(
        tmp_path / "kb.sqlite",
        f"""CREATE TABLE staff (id INTEGER PRIMARY KEY, name, manager REAL REFERENCES staff);
        INSERT INTO staff VALUES {rows};""",
    )
    with contextlib.closing(sqlite3.connect(path)) as connection:
        expected = connection.execute(
            """SELECT a.name, 'staff.manager', b.name
            FROM staff a JOIN staff b ON a.manager = b.id ORDER BY 1"""
        ).fetchall()
    assert list_facts(build_graph(read_sqlite(path)), "staff.manager") == expected
