import re

import pytest

from tfkg.qa.program.actions import Keyword, Relation, Value
from tfkg.qa.program.syntax import parse_layout

ITEM_NAMES = ["author", "year", "^power", "area (km²)"]
AUTHOR, INVERSE_AUTHOR, YEAR = Relation(0), Relation(1), Relation(2)
CLOSE = Keyword.CLOSE
LAYOUTS = {
    "_key_find(Emma) _key_filter(author) _val_desc": (Value("Emma"), AUTHOR),
    "  _key_find(Jane Austen)\t_key_filter(^author)\n": (Value("Jane Austen"), INVERSE_AUTHOR),
    "_key_find(Paris (Q90)) _key_filter(area (km²))": (Value("Paris (Q90)"), Relation(6)),
    "_key_find(up_and_down) _key_filter(^power)": (Value("up_and_down"), Relation(4)),
    "_key_all(^^power) _count": (Relation(5), Keyword.COUNT),
    "_key_all(author) _each _key_filter(year) _value(1900) _less _otherwise _has": (
        *(AUTHOR, Keyword.HAS, YEAR, Value("1900"), Keyword.LESS, Keyword.OTHERWISE, CLOSE),
    ),
    "_key_all(^year) _key_find(Emma) _key_filter(year) _greater": (
        *(Relation(3), Keyword.SUBQUERY, Value("Emma"), YEAR, CLOSE, Keyword.GREATER),
    ),
    "_key_all(author) _key_all(year) _except": (AUTHOR, Keyword.EXCEPT, YEAR, CLOSE),
    "_key_all(author) _each _key_filter(year) _group _each_group _count _argmax": (
        *(AUTHOR, Keyword.GROUP, YEAR, CLOSE, Keyword.ARGMAX, Keyword.COUNT, CLOSE),
    ),
}


@pytest.mark.parametrize("text", LAYOUTS)
def test_postfix_text_becomes_actions(text):
    assert parse_layout(text, ITEM_NAMES) == LAYOUTS[text]


def test_key_desc_is_short_for_a_has_scope():
    actions = parse_layout("_key_find(Emma) _key_filter(year) _key_desc", ITEM_NAMES)
    assert actions == (Value("Emma"), Keyword.HAS, YEAR, CLOSE)


def test_one_and_joins_three_chains():
    actions = parse_layout("_key_find(a) _key_find(b) _key_find(c) _and", ITEM_NAMES)
    assert actions == (Value("b"), Keyword.AND, Value("a"), CLOSE, Keyword.AND, Value("c"), CLOSE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("find(Emma)", "'find(Emma)' is not a module"),
        ("_key_find(Emma) _key_filter(colour)", "the graph has no relation (colour)"),
        ("", "exactly one set"),
        ("_count", "exactly one set"),
        ("_key_find(a) _key_find(b)", "exactly one set"),
        ("_key_find(a) _and", "exactly one set"),
        ("_key_find(a) _each _key_filter(year)", "exactly one set"),
        ("_key_find(a) _each _less", "exactly one set"),
    ],
)
def test_invalid_text_raises_value_error(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        parse_layout(text, ITEM_NAMES)


@pytest.mark.parametrize("suffix", [" _cuont", " count"])
def test_text_that_is_no_module_is_not_dropped(suffix):
    with pytest.raises(ValueError, match=re.escape(suffix.strip())):
        parse_layout(f"_key_all(year) _max{suffix}", ITEM_NAMES)
