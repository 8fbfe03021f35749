import datetime
import random

import numpy as np
import pytest
import tensorflow as tf

from tfkg.qa.execution import literals
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.literals import DateOrder
from tfkg.text.graphs import Graph

NUMBERS = {
    "0": 0,
    "-7": -7,
    "+7": 7,
    " 42 ": 42,
    "1879": 1879,
    "0.50": 0.5,
    ".5": 0.5,
    "1,234.5": 1234.5,
    "1,000,000": 1e6,
    "1.2E3": 1200,
    "5e-2": 0.05,
    "$19.99": 19.99,
    "-$5": -5,
    "12 €": 12,
    "15%": 15,
    "2.5 million": 2.5e6,
    "3 Thousand": 3000,
    "999999999999999": 999_999_999_999_999,
}
DATES = {
    "1879-03-14": 1879_03_14_000000,
    "1879/3/4": 1879_03_04_000000,
    "2020-03": 2020_03_00_000000,
    "1996-07-04 00:00:00.000": 1996_07_04_000000,
    "2024-02-29T08:05:09Z": 2024_02_29_080509,
    "2024-02-29 8:05": 2024_02_29_080500,
    "March 2020": 2020_03_00_000000,
    "Dec. 2020": 2020_12_00_000000,
    "March 14, 1879": 1879_03_14_000000,
    "May 1st, 2001": 2001_05_01_000000,
    "14 March 1879": 1879_03_14_000000,
    "2nd of June 1953": 1953_06_02_000000,
    "14-Mar-1879": 1879_03_14_000000,
}
TEXTS = [
    *("", "-", ".", "nan", "inf", "May", "007", "05021", "1,23", "1.2.3", "12 Monkeys", "0x151C"),
    *("1234567890123456", "555-1234", "2020-13", "2020-13-01", "1990-1995", "01/02/2024", "٣"),
]


def parse_texts(texts, date_order=DateOrder.UNKNOWN):
    numbers, is_date = literals.parse_literals(tf.constant(list(texts), tf.string), date_order)
    return dict(zip(texts, zip(numbers.numpy(), is_date.numpy(), strict=True), strict=True))


def test_numbers():
    assert parse_texts(NUMBERS) == {text: (number, False) for text, number in NUMBERS.items()}


def test_dates():
    assert parse_texts(DATES) == {text: (number, True) for text, number in DATES.items()}


def test_other_texts_are_nan():
    parsed = parse_texts(TEXTS)
    assert [text for text, (x, is_date) in parsed.items() if is_date or not np.isnan(x)] == []


def test_empty_input():
    assert parse_texts([]) == {}


@pytest.mark.parametrize(
    ("pattern", "date_order"),
    [
        ("%Y-%m-%d", DateOrder.UNKNOWN),
        ("%B %d, %Y", DateOrder.UNKNOWN),
        ("%d %b %Y", DateOrder.UNKNOWN),
        ("%d.%m.%Y", DateOrder.DAY_FIRST),
        ("%m/%d/%Y", DateOrder.MONTH_FIRST),
    ],
)
def test_random_dates_equal_datetime(pattern, date_order):
    dates = map(datetime.date.fromordinal, random.Random(0).sample(range(600_000, 750_000), 200))
    expected = {x.strftime(pattern): (int(x.strftime("%Y%m%d000000")), True) for x in dates}
    assert literals.detect_date_order(tf.constant(list(expected))) is date_order
    assert parse_texts(expected, date_order) == expected


@pytest.mark.parametrize("texts", [[], ["01/02/2024"], ["13/02/2024", "02/13/2024"]])
def test_date_order_is_unknown_without_consistent_evidence(texts):
    assert literals.detect_date_order(tf.constant(texts, tf.string)) is DateOrder.UNKNOWN


def test_graph_index_parses_every_literal_with_the_graphs_date_order():
    expected = NUMBERS | DATES | {"31/01/2024": 2024_01_31_000000, "01/02/2024": 2024_02_01_000000}
    index = GraphIndex(Graph.from_facts(("row", "value", text) for text in expected))
    numbers = dict(zip(index.graph.entities, index.numbers().numpy(), strict=True))
    assert np.isnan(numbers.pop("row"))
    assert numbers == expected


def test_numbers_are_formatted_as_plain_decimals():
    expected = {0: "0", 100: "100", -2.5: "-2.5", 10 / 3: "3.333333", 1e-7: "0.0000001"}
    expected[1e15] = "1000000000000000"
    texts = literals.format_numbers(tf.constant(list(expected), tf.float64))
    assert [text.decode() for text in texts.numpy()] == list(expected.values())
