import contextlib
import itertools

import pytest

from tests.qa.execution.oracle import Oracle
from tests.qa.execution.random_layouts import sample_facts
from tests.qa.execution.runner import LayoutRunner
from tfkg.qa.execution import column_statistics


@pytest.fixture(autouse=True)
def summarize_small_columns(monkeypatch):
    monkeypatch.setattr(column_statistics, "MIN_SUMMARIZED_SUBJECTS", 1)
    monkeypatch.setattr(column_statistics, "MAX_AGGREGATED_EVIDENCE", 2)


@pytest.mark.parametrize("seed", range(3))
def test_summarized_aggregates_equal_sqlite(seed):
    facts = sample_facts(seed)
    sources = ["Person", "Team", "age", "score", "born", "knows", "^knows", "^age"]
    relations, endings = ["age", "score", "born", "nickname"], "sum mean min max count".split()
    layouts = [f"_key_all({source}) _count" for source in sources]
    layouts += [
        f"_key_all({source}) _key_filter({relation}) _{ending}"
        for source, relation, ending in itertools.product(sources, relations, endings)
    ]
    mean = "_key_all(Person) _key_filter(age) _mean"
    layouts += [
        f"_key_all(Person) _each _key_filter(age) {mean} _greater _has",
        f"_key_all(Person) _each _key_filter(age) {mean} _greater _has _count",
    ]
    runner = LayoutRunner(facts)
    with contextlib.closing(Oracle(facts, runner.graph.entities)) as oracle:
        for layout, result in zip(layouts, runner.run_layouts(layouts), strict=True):
            assert sorted(result.answers) == sorted(oracle.evaluate_layout(layout).ranks), layout


def test_summarized_aggregate_reads_only_the_sample():
    runner = LayoutRunner([(f"film {i}", "budget", str(i * 7 % 100)) for i in range(100)])
    layouts = [f"_key_all(budget) _key_filter(budget) _{x}" for x in ("sum", "mean", "min", "max")]
    results = runner.run_layouts([*layouts, "_key_all(budget) _count"], max_facts=4)
    assert [x.answers for x in results] == [["4950"], ["49.5"], ["0"], ["99"], ["100"]]
    assert results[3].evidence == "film 57|budget|99"


def test_inferred_facts_are_aggregated_without_summaries():
    facts = [*((f"film {i}", "budget", str(i)) for i in range(10)), ("film 9", "year", "1000")]
    runner = LayoutRunner(facts, [("film 5", "budget", "1000")])
    layout = "_key_all(budget) _key_filter(budget) _sum"
    assert runner.run_layouts([layout])[0].answers == ["45"]
    assert runner.run_layouts([layout], use_inferred=True)[0].answers == ["1045"]
