"""A compiled layout, run by the executor, gives the answers that SQLite gives for its query."""

import contextlib
import random
import sqlite3

import numpy as np
import pytest
import tensorflow as tf

from tfkg.qa.execution.action_space import ActionSpace
from tfkg.qa.execution.executor import run_programs
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.results import list_answers
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.supervision.layout_encoder import check_actions, encode_layouts
from tfkg.qa.supervision.sql.compiler import compile_sql
from tfkg.qa.supervision.sql.frames import SqlSchema, UnsupportedQueryError
from tfkg.text.database_graph import build_graph
from tfkg.text.sqlite import read_sqlite

JOINED = "pupil p JOIN member m ON p.id = m.pupil JOIN club c ON c.id = m.club"
QUERIES = [
    "SELECT count(*) FROM pupil WHERE age > 14",
    "SELECT name FROM pupil WHERE town = 'Leeds' AND age BETWEEN 13 AND 16",
    "SELECT name FROM pupil WHERE town != 'Leeds' AND name LIKE '%an%'",
    "SELECT name FROM pupil WHERE age < 13 OR town = 'York'",
    "SELECT max(age) FROM pupil WHERE town = 'York'",
    "SELECT name FROM pupil WHERE age > (SELECT avg(age) FROM pupil)",
    "SELECT name FROM pupil WHERE id NOT IN (SELECT pupil FROM member)",
    f"SELECT p.town FROM {JOINED} WHERE c.name = 'Chess'",
    f"SELECT count(DISTINCT p.town) FROM {JOINED} WHERE c.name = 'Drama' AND p.age >= 13",
    f"SELECT c.name FROM {JOINED} GROUP BY c.id HAVING count(*) >= 6",
    f"SELECT sum(m.fee) FROM {JOINED} WHERE p.town = 'Leeds'",
    "SELECT town FROM pupil GROUP BY town ORDER BY sum(id) DESC LIMIT 1",
    "SELECT name FROM pupil ORDER BY id DESC LIMIT 3",
    f"SELECT p.name FROM {JOINED} WHERE c.name = 'Chess' INTERSECT "
    f"SELECT p.name FROM {JOINED} WHERE c.name = 'Drama'",
    f"SELECT name FROM pupil EXCEPT SELECT p.name FROM {JOINED} WHERE c.name = 'Chess'",
    "SELECT town FROM pupil WHERE age > 16 UNION SELECT town FROM pupil WHERE id < 3",
]
QUESTION_WORDS = {"Leeds", "York", "Chess", "Drama", "an", "13", "14", "16"}


@pytest.fixture(scope="module")
def database_file(tmp_path_factory):
    path, rng = tmp_path_factory.mktemp("school") / "school.db", random.Random(0)
    names = "Ann Bob Dana Eli Fran Gus Hana Ivo Jan Kim Lea Max Noor Olga Piet Quin".split()
    pupils = [
        (i, name, rng.randint(11, 18), rng.choice(["Leeds", "York", "Hull"]))
        for i, name in enumerate(names)
    ]
    members = {(rng.randrange(13), rng.randrange(3)) for _ in range(26)}
    with contextlib.closing(sqlite3.connect(path, autocommit=True)) as connection:
        connection.executescript(
            "CREATE TABLE pupil (id PRIMARY KEY, name, age, town);"
            "CREATE TABLE club (id PRIMARY KEY, name);"
            "CREATE TABLE member (pupil REFERENCES pupil, club REFERENCES club, fee);"
            "INSERT INTO club VALUES (0, 'Chess'), (1, 'Drama'), (2, 'Judo');"
        )
        connection.executemany("INSERT INTO pupil VALUES (?, ?, ?, ?)", pupils)
        connection.executemany(
            "INSERT INTO member VALUES (?, ?, ?)",
            [(*x, rng.randint(1, 4)) for x in sorted(members)],
        )
    return path


def test_compiled_layouts_give_the_answers_of_sqlite(database_file, vectors):
    database = read_sqlite(database_file)
    reader = QuestionReader(GraphIndex(build_graph(database)), vectors)
    index, space = reader.index, ActionSpace(reader.index)
    questions = [
        " ".join(f'"{word}"' for word in sorted(QUESTION_WORDS) if word in sql) or "all"
        for sql in QUERIES
    ]
    layouts = [
        compile_sql(SqlSchema(database, index.schema), *pair)
        for pair in zip(QUERIES, questions, strict=True)
    ]
    reading, rows = (
        reader.read_chunk(tf.constant(questions)),
        np.arange(len(QUERIES), dtype=np.int32),
    )
    actions, lengths = encode_layouts(reader, reading, rows, layouts)
    frames, fits = space.replay_actions(reading.context, rows, actions)
    assert check_actions(actions, lengths, fits.numpy()).all()
    programs = space.assemble_programs(reading.context, rows, actions, frames)
    execution = run_programs(
        index, programs, reading.operands, tf.constant(999), tf.constant(False)
    )
    answers = list_answers(index, execution, 100)
    with contextlib.closing(sqlite3.connect(database_file)) as connection:
        for row, sql in enumerate(QUERIES):
            expected = {str(value) for (value,) in connection.execute(sql)}
            assert expected, sql
            assert {
                x.decode() for x in answers.texts.numpy()[answers.rows.numpy() == row]
            } == expected, sql


@pytest.mark.parametrize("sql", ["SELECT age + 1 FROM pupil", "SELECT nothing FROM pupil", "SELEC"])
def test_query_without_a_layout_is_reported(database_file, sql):
    database = read_sqlite(database_file)
    with pytest.raises(UnsupportedQueryError):
        compile_sql(SqlSchema(database, GraphIndex(build_graph(database)).schema), sql, "")
