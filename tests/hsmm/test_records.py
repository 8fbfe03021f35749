"""The record parser, against records built from known parts."""

import random

import pytest
import tensorflow as tf

from tfkg.hsmm.data import records, tokens
from tfkg.hsmm.data.examples import decode_rows
from tfkg.hsmm.data.facts import make_symbols
from tfkg.text.vocabulary import Vocabulary

PIECES = [
    "Café",
    "No. 5",
    "£20-25",
    "a, b",
    "x;y",
    "{z}",
    "$1",
    "\\1",
    "(.*",
    "東京",
    "O'Neil",
    "…",
]


def parse_rows(*rows):
    """Each row's (subject, relation key, object) facts, or its status."""
    parsed, status = records.parse_records(tf.constant(rows, tf.string), Vocabulary(["tags"]))
    columns = parsed.subjects, make_symbols(parsed)[0], parsed.objects
    return [
        [tuple(fact) for fact in facts if fact[1]] if name == "ok" else name
        for facts, name in zip(*map(decode_rows, (tf.stack(columns, 2), status.name)), strict=True)
    ]


def make_value(rng):
    return " ".join(rng.choices(PIECES, k=rng.randint(1, 3)))


def test_fields_survive_any_spacing_and_separator():
    rng = random.Random(0)
    expected, rows = [], []
    for _ in range(200):
        facts = [("", f"field{n}", make_value(rng)) for n in range(rng.randint(1, 8))]
        pad, separator = (
            rng.choice(["", " ", "\t", "\u00a0"]),
            rng.choice([", ", ",", "; ", "\r\n", " "]),
        )
        rows.append(separator.join(f"{pad}Field_{r[5:]}{pad}[{pad}{o}{pad}]" for _, r, o in facts))
        expected.append(facts)
    assert parse_rows(*rows) == expected


def test_facts_survive_any_spacing_and_line_end():
    rng = random.Random(1)
    expected, rows = [], []
    for _ in range(200):
        facts = [(make_value(rng), "birthplace", make_value(rng)) for _ in range(rng.randint(1, 7))]
        bar, end = rng.choice(["|", " | "]), rng.choice(["\n", "\r\n", "\n\n", "\\n", " ; "])
        name = rng.choice(["birthPlace", "birth_place", "Birth Place"])
        lines = (bar.join((s.replace(" ", "_"), name, f'"{o}"')) for s, _, o in facts)
        rows.append(rng.choice(["", "\ufeff"]) + end.join(lines))
        expected.append(facts)
    assert parse_rows(*rows) == expected


def test_random_symbols_do_not_fail_or_affect_other_rows():
    rng = random.Random(2)
    noise = [
        "".join(rng.choices('ab[]|,\n "_{}\x1e\x1f', k=rng.randint(0, 12))) for _ in range(500)
    ]
    results = parse_rows(*(row for symbols in noise for row in (symbols, "a[b]")))
    assert results[1::2] == [[("", "a", "b")]] * len(noise)
    assert {r for r in results[::2] if isinstance(r, str)} == {"empty", "malformed"}
    assert all(r for facts in results if isinstance(facts, list) for _, r, _ in facts)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("name[Cafe [old]]", [("", "name", "Cafe [old]")]),
        ("note[a|b|c]", [("", "note", "a|b|c")]),
        (
            'A|site|<http://a.org/x_y>\nA|age|"3"^^xsd:int',
            [("A", "site", "http://a.org/x_y"), ("A", "age", "3")],
        ),
        ("name[Cafe\u0301]", [("", "name", "Café")]),
        ("name[A], near[]", [("", "name", "A"), ("", "near", "")]),
        (
            "ask(tags[a, b], c[d, e])",
            [("", "ask", ""), ("", "tags", "a"), ("", "tags", "b"), ("", "c", "d, e")],
        ),
        ("goodbye()", [("", "goodbye", "")]),
        ("Größe[1]", [("", "grosse", "1")]),
        ("name[A], near[B", "malformed"),
        ("name[A] and more", "malformed"),
        ("a|b|c\nd|e", "malformed"),
        ("a|b|c|d", "malformed"),
        ("|b|c", "malformed"),
        (b"a[\xff]", "invalid_utf8"),
        ("a" * (records.MAX_NAME_BYTES + 1) + "[b]", "too_long"),
        ("\n".join(f"a|b|{n}" for n in range(records.MAX_FACTS + 1)), "too_many_facts"),
        ("a[" + "b" * records.MAX_BYTES + "]", "too_long"),
    ],
    ids=lambda item: repr(item)[:24],
)
def test_edge_cases(row, expected):
    assert parse_rows(row) == [expected]


def test_tokens_join_back_into_their_text():
    rng = random.Random(3)
    texts = [make_value(rng) + rng.choice(["", ".", "'s end"]) for _ in range(200)]
    rows = tokens.split_tokens(tf.constant(texts)).numpy()
    assert [b"".join(row).decode().strip() for row in rows] == texts
