import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tfkg.text.fact_lines import format_fact, format_facts, parse_fact, parse_facts

TEXTS = st.text("\\|nrspé \n\r", max_size=8)
FIELDS = TEXTS.map(lambda text: text.strip(" "))
check_property = settings(derandomize=True, max_examples=60, deadline=None)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (r"AC\|DC | path | C:\\new\x", ("AC|DC", "path", r"C:\new\x")),
        (r"a\\|b|c\nd" + "\\", ("a\\", "b", "c\nd\\")),
        ("a||", ("a", "", "")),
        (r"a|b\|c", None),
        ("a|b|c|d", None),
    ],
)
def test_a_line_gives_the_expected_fields(line, expected):
    assert parse_fact(line) == expected


@check_property
@given(st.lists(st.tuples(FIELDS, FIELDS, FIELDS), min_size=1))
def test_formatted_facts_parse_back(facts):
    lines = [format_fact(*fact) for fact in facts]
    assert all(line.splitlines() == [line] for line in lines)
    assert list(map(parse_fact, lines)) == facts
    graph_lines = format_facts(*tf.unstack(tf.constant(facts), axis=1))
    assert [line.decode() for line in graph_lines.numpy()] == lines


@check_property
@given(st.lists(st.lists(TEXTS, min_size=1, max_size=3).map("|".join)))
def test_the_graph_parses_as_python_does(lines):
    fields, is_valid = parse_facts(tf.constant(lines, tf.string))
    rows = zip(fields.numpy(), is_valid.numpy(), strict=True)
    found = [tuple(map(bytes.decode, row)) if valid else None for row, valid in rows]
    assert found == list(map(parse_fact, lines))
