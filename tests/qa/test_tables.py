"""The shipped parser on CSV tables, with no training questions."""

import json

import pytest

from tfkg import qa

TABLES = {
    "departments": """id,name,city,budget
1,Sales,Leeds,200000
2,Research,York,950000
3,Legal,Leeds,120000""",
    "employees": """id,first_name,last_name,department_id,salary,hire_date
1,Ada,Stone,2,91000,2015-03-02
2,Ben,Okafor,1,48000,2019-11-18
3,Cleo,Marsh,2,76000,2021-06-01
4,Dev,Patel,1,52000,2021-09-13
5,Eva,Lind,2,64000,2023-01-09
6,Finn,Marsh,3,70000,2018-04-23""",
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("tables")
    (root / "data").mkdir()
    for name, text in TABLES.items():
        (root / "data" / f"{name}.csv").write_text(text)
    return qa.train(data_dir=root / "data", exp_dir=root / "run", export_dir=root / "export")


@pytest.fixture(scope="module")
def model(trained):
    return qa.load(trained.export_path)


def test_no_questions_means_no_training(trained, model):
    snapshots = trained.export_path.parents[1] / "run" / "snapshots"
    assert [path.name for path in snapshots.iterdir()] == ["00000000.npz"]
    assert [answer.status for answer in model.ask(trained.examples)] == ["ok"] * 3


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What is the salary of Cleo Marsh?", {"76000"}),
        ("Which employee has the highest salary?", {"Ada Stone"}),
        ("How many employees have a salary above 60,000?", {"4"}),
        ("Which employees were hired in 2021?", {"Cleo Marsh", "Dev Patel"}),
        ("What is the average salary of the employees in Sales?", {"50000"}),
        ("Which departments are not in Leeds?", {"Research"}),
        ("Which department has the most employees?", {"Research"}),
    ],
)
def test_answer_set(model, question, expected):
    answer = model.ask(question)
    assert (answer.status, set(answer.answers)) == ("ok", expected), answer


def test_several_columns_make_a_table(model):
    answer = model.ask("Show each city and the number of departments in it.")
    assert sorted(json.loads(answer.table)["rows"]) == [["Leeds", "2"], ["York", "1"]]
    assert "Leeds" in str(answer) and set(answer.answers) == {"Leeds", "York"}
