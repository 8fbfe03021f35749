"""The executor against SQLite, on random graphs and layouts."""

import collections
import contextlib
import json
from typing import NamedTuple

import pytest

from tests.qa.execution.oracle import Expected, Oracle, split_modules
from tests.qa.execution.random_layouts import LayoutSampler, sample_facts
from tests.qa.execution.runner import LayoutRunner, Result
from tfkg.qa.program import grammar
from tfkg.qa.program.actions import Keyword, Relation, Value
from tfkg.qa.program.modules import Module
from tfkg.qa.program.syntax import parse_layout
from tfkg.text.fact_lines import parse_fact

SEEDS = (0, 1)
LAYOUT_COUNT = 400
MAX_MODULE_COUNT = 40


class Batch(NamedTuple):
    facts: list[tuple[str, str, str]]
    runner: LayoutRunner
    layouts: list[str]
    expected: list[Expected]
    results: list[Result]


def run_random_batch(seed):
    """Only the first seed's runner is traced."""
    facts = sample_facts(seed)
    runner, sampler = LayoutRunner(facts, is_traced=seed == SEEDS[0]), LayoutSampler(facts, seed)
    layouts = []
    while len(layouts) < LAYOUT_COUNT:
        if len(split_modules(layout := sampler.sample_layout())) <= MAX_MODULE_COUNT:
            layouts.append(layout)
    with contextlib.closing(Oracle(facts, runner.graph.entities)) as oracle:
        expected = list(map(oracle.evaluate_layout, layouts))
    return Batch(facts, runner, layouts, expected, runner.run_layouts(layouts))


@pytest.fixture(scope="module")
def batches():
    return list(map(run_random_batch, SEEDS))


@pytest.fixture(scope="module")
def cases(batches):
    return [
        case
        for batch in batches
        for case in zip(batch.layouts, batch.expected, batch.results, strict=True)
    ]


def is_accepted(actions):
    tables, state, return_states = grammar.build_grammar(), 0, []
    for action in (*actions, Keyword.END):
        symbol = {Relation: grammar.RELATION, Value: grammar.VALUE}.get(type(action), action)
        if tables.next_states[state, symbol] < 0:
            return False
        change = tables.stack_changes[state, symbol]
        if change == grammar.StackChange.PUSH:
            return_states.append(tables.return_states[state, symbol])
        is_pop = change == grammar.StackChange.POP
        state = return_states.pop() if is_pop else tables.next_states[state, symbol]
    return not return_states


def test_random_layouts_use_every_module_with_a_nonempty_answer(cases):
    counts = collections.Counter(
        name
        for _, expected, result in cases
        if expected.ranks.keys() - {"0", "no"}
        for name in {name for name, _ in split_modules(result.layout)}
    )
    assert [module for module in Module if counts[module.name.lower()] < 10] == []


def test_random_layouts_parse_to_actions_that_the_grammar_accepts(batches):
    names = batches[0].runner.index.schema.names
    assert [x for x in batches[0].layouts if not is_accepted(parse_layout(x, names))] == []


def test_answers_equal_sqlite(cases):
    errors = [
        (layout, sorted(result.answers), sorted(expected.ranks))
        for layout, expected, result in cases
        if sorted(result.answers) != sorted(expected.ranks)
        or result.answer_count != len(expected.ranks)
    ]
    assert sorted(errors, key=lambda error: len(error[0])) == []


def test_sorted_answers_keep_their_order(cases):
    sorted_cases = [case for case in cases if len(set(case[1].ranks.values())) > 1]
    assert len(sorted_cases) > 50
    for layout, expected, result in sorted_cases:
        ranks = [expected.ranks.get(answer) for answer in result.answers]
        assert ranks == sorted(expected.ranks.values()), layout


def test_tables_are_json_with_the_cells_of_sqlite(cases):
    assert sum(len(expected.table) > 1 for _, expected, _ in cases) > 30
    for layout, expected, result in cases:
        column_count = sum(name.endswith("column") for name, _ in split_modules(layout))
        if column_count < 2:
            assert result.table == "", layout
            continue
        table = json.loads(result.table)
        assert len(table["columns"]) == column_count, layout
        rows = [[sorted(cell.split(", ")) if cell else [] for cell in row] for row in table["rows"]]
        assert len(rows) == len(expected.table), layout
        # Rows of equal rank may come in any order, so each row gets the rank of its position.
        actual = [(rank, row) for (rank, _), row in zip(expected.table, rows, strict=True)]
        expected_rows = [(rank, list(map(sorted, row))) for rank, row in expected.table]
        assert sorted(actual) == sorted(expected_rows), layout


def test_formatted_layout_equals_the_input(cases):
    assert [result.layout for *_, result in cases] == [f"{x} _val_desc" for x, *_ in cases]


def test_answer_hashes_are_equal_exactly_for_equal_answer_sets(batches):
    pairs = {(frozenset(x.answers), x.answer_hash) for x in batches[0].results if not x.table}
    answer_sets, hashes = map(set, zip(*pairs, strict=True))
    assert len(answer_sets) == len(hashes) == len(pairs)


def test_result_alone_equals_result_in_a_batch(batches):
    batch = batches[0]
    for layout, result in zip(batch.layouts[:150], batch.results[:150], strict=True):
        assert batch.runner.run_layouts([layout]) == [result]


def test_result_does_not_depend_on_row_order(batches):
    batch = batches[0]
    assert batch.runner.run_layouts(batch.layouts[::-1]) == batch.results[::-1]


def test_evidence_lines_are_distinct_facts_of_the_graph(batches):
    for batch in batches:
        assert sum(bool(result.evidence) for result in batch.results) > LAYOUT_COUNT / 2
        for result in batch.results:
            lines = result.evidence.splitlines()
            assert set(map(parse_fact, lines)) <= set(batch.facts), result.layout
            assert len(set(lines)) == len(lines), result.layout


@pytest.mark.parametrize("ending", ["", " _count", " _max"])
def test_evidence_alone_gives_the_first_answer(batches, ending):
    facts, runner, *_ = batches[0]
    type_facts = [fact for fact in facts if fact[1] == "type"]
    sampler = LayoutSampler(facts, 0)
    layouts = [sampler.sample_monotone_layout() + ending for _ in range(100)]
    pairs = zip(layouts, runner.run_layouts(layouts), strict=True)
    answered = [(layout, result) for layout, result in pairs if result.evidence]
    assert len(answered) > 50
    for layout, result in answered:
        evidence = list(map(parse_fact, result.evidence.splitlines()))
        with contextlib.closing(Oracle(type_facts + evidence, runner.graph.entities)) as oracle:
            assert result.answers[0] in oracle.evaluate_layout(layout).ranks, layout


@pytest.mark.parametrize("max_facts", [5, 24])
def test_max_facts_stops_only_the_rows_that_exceed_it(batches, max_facts):
    batch = batches[0]
    limited = batch.runner.run_layouts(batch.layouts, max_facts=max_facts)
    assert {result.exceeds_limit for result in limited} == {False, True}
    for expected, unlimited, result in zip(batch.expected, batch.results, limited, strict=True):
        assert result.exceeds_limit == (expected.max_fact_count > max_facts), result.layout
        if result.exceeds_limit:
            assert (result.answers, result.answer_count, result.evidence) == ([], 0, "")
        else:
            assert result == unlimited


def test_max_answers_truncates_lists_and_tables_but_not_the_count(batches):
    batch = batches[0]
    truncated = batch.runner.run_layouts(batch.layouts, max_answers=2)
    for whole, result in zip(batch.results, truncated, strict=True):
        assert (result.answers, result.answer_count) == (whole.answers[:2], whole.answer_count)
        if whole.table:
            assert json.loads(result.table)["rows"] == json.loads(whole.table)["rows"][:2]
