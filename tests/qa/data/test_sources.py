import sqlite3

import pytest

from tfkg.errors import UserError
from tfkg.qa.config import QAConfig
from tfkg.qa.data.answer_matching import AnswerMatcher
from tfkg.qa.data.sources import Sources
from tfkg.text.graphs import Graph


def list_facts(directory):
    graph = Sources.from_config(QAConfig(data_dir=str(directory))).read_graph()
    return {(graph.entities[s], graph.relations[r], graph.entities[o]) for s, r, o in graph.facts}


def write_database(path):
    with sqlite3.connect(path) as connection:
        connection.executescript(
            "CREATE TABLE teams (team_id, name);"
            "INSERT INTO teams VALUES (1, 'Reds'), (2, 'Blues');"
            "CREATE TABLE players (name, team_id);"
            "INSERT INTO players VALUES ('Ann', 2), ('Bo', 2);"
        )
    connection.close()


def test_sqlite_without_declared_keys_and_csv_tables_give_the_same_graph(tmp_path):
    for name in ("sqlite", "csv"):
        (tmp_path / name).mkdir()
    write_database(tmp_path / "sqlite" / "league.db")
    (tmp_path / "csv" / "teams.csv").write_text("team_id,name\n1,Reds\n2,Blues\n")
    (tmp_path / "csv" / "players.csv").write_text("name,team_id\nAnn,2\nBo,2\n")
    (tmp_path / "csv" / "qa_test.csv").write_text(
        "question,answers\nWho plays for the Blues?,Ann|Bo\n"
    )
    assert ("Ann", "players.team_id", "Blues") in list_facts(tmp_path / "csv")
    assert list_facts(tmp_path / "sqlite") == list_facts(tmp_path / "csv")


def test_directory_without_a_graph_is_refused(tmp_path):
    (tmp_path / "notes.md").write_text("no graph")
    with pytest.raises(UserError, match="holds no graph"):
        list_facts(tmp_path)


def test_two_possible_graphs_are_refused_by_name(tmp_path):
    write_database(tmp_path / "a.db")
    write_database(tmp_path / "b.sqlite")
    with pytest.raises(UserError, match=r"both a\.db and b\.sqlite"):
        list_facts(tmp_path)


@pytest.mark.parametrize(
    ("expected", "predicted", "is_match"),
    [
        ("Up", "up", False),
        ("UP", "Up", True),
        ("the film", "Up", True),
        ("3.2429", "3.242857", True),
        ("1,000", "1000", True),
        ("14229000", "14230000", False),
        ("True", "yes", True),
        ("007", "7", False),
    ],
)
def test_answer_matching(expected, predicted, is_match):
    graph = Graph.from_facts([("Up", "tag", "up")]).add_aliases([("Up", "The Film")], "test")
    assert AnswerMatcher(graph).match_answers([expected], [predicted]) == [is_match]
