import contextlib
import sqlite3

import pytest

from tfkg.errors import UserError
from tfkg.text.database import ForeignKey, Table
from tfkg.text.sqlite import read_sqlite


def write_database(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


@pytest.fixture
def read_tables(tmp_path):
    def read_script(script):
        database = read_sqlite(write_database(tmp_path / "kb.sqlite", script))
        return {table.name: table for table in database.tables}

    return read_script


def test_cells_become_text_and_null_and_blob_are_missing(read_tables):
    tables = read_tables(
        """CREATE TABLE cells (value);
        INSERT INTO cells VALUES (0), (9007199254740993), (2.0), (0.1 + 0.2), (' e\u0301 '),
            ('007'), (NULL), (x'00ff'), ('');"""
    )
    expected = ["0", "9007199254740993", "2", "0.3", "é", "007", "", "", ""]
    assert tables["cells"].columns == {"value": expected}


@pytest.mark.parametrize("name", ["order", "line items", 'a"b', "it's", "a.b;--", "表", "sqlite1"])
def test_table_and_column_names_need_no_escaping(read_tables, name):
    quoted = '"' + name.replace('"', '""') + '"'
    tables = read_tables(
        f"""CREATE TABLE {quoted} ({quoted} PRIMARY KEY, parent REFERENCES {quoted});
        INSERT INTO {quoted} VALUES (1, NULL);"""
    )
    key = ForeignKey(("parent",), name, (name,))
    assert tables == {name: Table(name, {name: ["1"], "parent": [""]}, (name,), (key,))}


def test_empty_table_is_read_but_views_and_internal_tables_are_not(read_tables):
    tables = read_tables(
        """CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT, name);
        CREATE VIEW names AS SELECT name FROM people;"""
    )
    assert tables == {"people": Table("people", {"id": [], "name": []}, ("id",))}


def test_composite_keys_keep_their_declared_order(read_tables):
    tables = read_tables(
        """CREATE TABLE rooms (number, building, PRIMARY KEY (building, number)) WITHOUT ROWID;
        CREATE TABLE named (n, b, FOREIGN KEY (n, b) REFERENCES rooms (number, building));
        CREATE TABLE implied (n, b, FOREIGN KEY (b, n) REFERENCES rooms);"""
    )
    assert tables["rooms"].primary_key == ("building", "number")
    assert tables["named"].foreign_keys == (
        ForeignKey(("n", "b"), "rooms", ("number", "building")),
    )
    assert tables["implied"].foreign_keys == (
        ForeignKey(("b", "n"), "rooms", ("building", "number")),
    )


def test_foreign_key_names_match_in_any_letter_case(read_tables):
    tables = read_tables(
        """CREATE TABLE People (Id PRIMARY KEY);
        CREATE TABLE pets (Owner, FOREIGN KEY (OWNER) REFERENCES PEOPLE (ID));"""
    )
    assert tables["pets"].foreign_keys == (ForeignKey(("Owner",), "People", ("Id",)),)


def test_foreign_key_without_a_target_is_ignored(read_tables):
    tables = read_tables(
        """CREATE TABLE people (id);
        CREATE TABLE pets (a REFERENCES missing (id), b REFERENCES people (missing),
            c REFERENCES people, d REFERENCES people (id));"""
    )
    assert tables["pets"].foreign_keys == (ForeignKey(("d",), "people", ("id",)),)


def test_file_is_not_modified_and_its_path_is_not_parsed_as_a_uri(tmp_path):
    path = write_database(tmp_path / "a b%20#?mode=rw.db", "CREATE TABLE people (id)")
    content = path.read_bytes()
    assert [table.name for table in read_sqlite(path).tables] == ["people"]
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], content)


def test_missing_file_is_refused_and_not_created(tmp_path):
    with pytest.raises(UserError, match="cannot read .*kb.sqlite as SQLite"):
        read_sqlite(tmp_path / "kb.sqlite")
    assert list(tmp_path.iterdir()) == []


def test_file_that_is_no_database_is_refused(write_file):
    with pytest.raises(UserError, match="kb.db as SQLite: file is not a database"):
        read_sqlite(write_file("kb.db", "Io|orbits|Jupiter\n" * 10))


def test_truncated_database_is_refused(tmp_path):
    script = "CREATE TABLE notes (text); INSERT INTO notes VALUES (hex(zeroblob(20000)));"
    path = write_database(tmp_path / "kb.db", script)
    path.write_bytes(path.read_bytes()[:10_000])
    with pytest.raises(UserError, match="malformed"):
        read_sqlite(path)
