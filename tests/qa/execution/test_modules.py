"""Hand-checkable cases on a small graph. They fix the semantics of the executor and the oracle."""

import contextlib
import json

import pytest

from tests.qa.execution.oracle import Oracle
from tests.qa.execution.runner import LayoutRunner

PEOPLE = {
    "Ada": {"age": "30", "born": "1990-03-14", "team": "Red", "knows": "Bo"},
    "Bo": {"age": "30", "born": "1990-03-31 23:59:59", "team": "Red", "knows": "Cy"},
    "Cy": {"age": "15", "born": "1990-04-01", "team": "Blue"},
    "Di": {"born": "1991-01-01", "team": "Red"},
}
FACTS = [
    *((name, *pair) for name, row in PEOPLE.items() for pair in {"type": "Person", **row}.items()),
    ("Red", "founded", "1990"),
    ("Blue", "founded", "2021"),
]
BORN = "_key_all(Person) _each _key_filter(born)"
AGE = "_key_all(Person) _each _key_filter(age)"
TEAMS = "_key_all(Person) _each _key_filter(team) _group"
ANSWER_SETS = {
    f"{BORN} _value(1990) _equal _has": "Ada Bo Cy",
    f"{BORN} _value(1990) _greater _has": "Di",
    f"{BORN} _value(1990) _less _has": "",
    f"{BORN} _value(1990-03) _equal _has": "Ada Bo",
    f"{BORN} _value(1990-03) _greater _has": "Cy Di",
    f"{BORN} _value(1990-03-31) _at_most _has": "Ada Bo",
    f"{BORN} _value(1990-03-31 12:00:00) _less _has": "Ada",
    f"{BORN} _key_find(Bo) _key_filter(born) _greater _has": "Cy Di",
    f"{AGE} _key_find(Di) _key_filter(age) _greater _has": "",
    f"{AGE} _value(30.0) _equal _has": "Ada Bo",
    f"{AGE} _value(20) _less _otherwise _key_filter(born) _value(1991) _equal _has": "Cy Di",
    f"{AGE} _value(20) _less _otherwise _key_filter(born) _value(1991) _equal _lacks": "Ada Bo",
    f"{AGE} _argmax": "Ada Bo",
    f"{AGE} _argmin": "Cy",
    f"{AGE} _count _value(0) _equal _has": "Di",
    "_key_all(Person) _key_filter(age) _sum": "75",
    "_key_all(Person) _key_filter(age) _mean": "25",
    "_key_all(Person) _key_filter(age) _count": "2",
    "_key_find(Di) _key_filter(age) _count": "0",
    "_key_find(Di) _key_filter(age) _sum": "",
    "_key_find(Di) _key_filter(age) _exists": "no",
    "_key_find(Ada) _key_filter(team) _key_filter(^team) _drop_topic": "Bo Di",
    "_key_all(^team) _each _key_filter(^team) _each _key_filter(born) _argmin _count "
    "_value(1) _equal _has": "Blue Red",
    f"{TEAMS} _each_group _count _argmax": "Red",
    f"{TEAMS} _each_group _key_filter(age) _sum _value(60) _equal _has": "Red",
    f"{TEAMS} _each_group _key_filter(knows) _otherwise _key_filter(age) _has": "Blue Red",
    # A set operation turns groups into a plain set, so both alternatives start from the teams.
    f"{TEAMS} _key_all(founded) _and _each _key_filter(founded) _value(1990) _equal "
    "_otherwise _key_filter(founded) _value(2021) _equal _has": "Blue Red",
}
ANSWER_LISTS = {
    f"{BORN} _sort_descending": "Di Cy Bo Ada",
    f"{BORN} _sort_descending _value(2) _limit": "Di Cy",
    f"{BORN} _sort_descending _each _key_filter(age) _sort_ascending": "Cy Bo Ada Di",
    f"{BORN} _sort_descending _each _key_filter(age) _sort_descending": "Bo Ada Cy Di",
    f"{BORN} _sort_descending _key_filter(age)": "15 30",
    "_key_all(Person) _each _sort_descending": "Di Cy Bo Ada",
}
TABLES = {
    f"{BORN} _sort_ascending _key_column _each _key_filter(age) _column": [
        ["Ada", "30"],
        ["Bo", "30"],
        ["Cy", "15"],
        ["Di", ""],
    ],
    f"{TEAMS} _each_group _count _sort_descending _key_column _each_group _count _column": [
        ["Red", "3"],
        ["Blue", "1"],
    ],
    "_key_all(Person) _group_all _each_group _key_filter(age) _min _column "
    "_each_group _key_filter(age) _mean _column": [["15", "25"]],
}
SCORED_LAYOUT = "_key_all(Person) _key_filter(team)"
CHAIN_LAYOUT = "_key_find(Cy) _key_filter(^knows) _key_filter(^knows) _key_filter(age)"
DISTINCT_LAYOUTS = [
    f"_key_find({name}) _key_filter(age){ending}"
    for name in ("Ada", "Di")
    for ending in ("", " _count", " _exists")
]
"""Their answers are 30, 1, yes, the empty set, 0 and no."""


@pytest.fixture(scope="module")
def runner():
    return LayoutRunner(FACTS, inferred_facts=[("Di", "age", "15"), ("Ada", "knows", "Di")])


@pytest.fixture(scope="module")
def results(runner):
    layouts = [*ANSWER_SETS, *ANSWER_LISTS, *TABLES, *DISTINCT_LAYOUTS, SCORED_LAYOUT, CHAIN_LAYOUT]
    return dict(zip(layouts, runner.run_layouts(layouts), strict=True))


@pytest.fixture(scope="module")
def oracle(runner):
    with contextlib.closing(Oracle(FACTS, runner.graph.entities)) as oracle:
        yield oracle


@pytest.mark.parametrize("layout", ANSWER_SETS)
def test_answer_set(results, oracle, layout):
    assert sorted(oracle.evaluate_layout(layout).ranks) == ANSWER_SETS[layout].split()
    assert sorted(results[layout].answers) == ANSWER_SETS[layout].split()


@pytest.mark.parametrize("layout", ANSWER_LISTS)
def test_answer_order(results, oracle, layout):
    assert list(oracle.evaluate_layout(layout).ranks) == ANSWER_LISTS[layout].split()
    assert results[layout].answers == ANSWER_LISTS[layout].split()


@pytest.mark.parametrize("layout", TABLES)
def test_table_rows_and_first_column(results, layout):
    assert json.loads(results[layout].table)["rows"] == TABLES[layout]
    assert results[layout].answers == [row[0] for row in TABLES[layout]]


def test_column_header_names_the_aggregate_and_the_relation(results):
    table = json.loads(results[list(TABLES)[-1]].table)
    assert table["columns"] == ["min of age", "mean of age"]


def test_score_is_the_fraction_of_facts_that_reach_the_answer(results):
    assert results[SCORED_LAYOUT][:2] == (["Red", "Blue"], [0.75, 0.25])


def test_yes_no_zero_and_the_empty_set_have_distinct_hashes(results):
    hashes = {tuple(results[x].answers): results[x].answer_hash for x in DISTINCT_LAYOUTS}
    assert len(set(hashes.values())) == len(DISTINCT_LAYOUTS), hashes


def test_evidence_lists_facts_in_hop_order_and_stated_direction(results):
    assert results[CHAIN_LAYOUT].evidence == "Bo|knows|Cy\nAda|knows|Bo\nAda|age|30"


@pytest.mark.parametrize(
    ("use_inferred", "expected"), [(False, [[], ["Bo"]]), (True, [["15"], ["Bo", "Di"]])]
)
def test_inferred_facts_are_read_only_on_request(runner, use_inferred, expected):
    layouts = ["_key_find(Di) _key_filter(age)", "_key_find(Ada) _key_filter(knows)"]
    results = runner.run_layouts(layouts, use_inferred=use_inferred)
    assert [sorted(result.answers) for result in results] == expected
