"""The table reader, against the `csv` module and on example files."""

import csv
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfkg.errors import UserError
from tfkg.text.cells import split_rows
from tfkg.text.tables import read_table

COLUMNS = {"record": ("mr",), "text": ("ref", "target"), "note": ()}


def read_values(path, headerless_separators=""):
    rows = read_table(path, COLUMNS, ["note"], headerless_separators)
    return [(line_number, row["record"], row["text"]) for line_number, row in rows]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.data(), st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_what_the_csv_module_writes_is_read_back(data, separator, quoting):
    cells = st.text('a ",;\n' + "\t" * (separator != "\t"), max_size=6)
    rows = data.draw(st.lists(st.lists(cells, min_size=1, max_size=3), max_size=4))
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    expected = [row for row in ([cell.strip() for cell in row] for row in rows) if any(row)]
    found = split_rows("a.csv", buffer.getvalue().split("\n"), separator)
    assert [row for _, row in found] == expected


@pytest.mark.parametrize(("name", "separator"), [("a.tsv", "\t"), ("a.csv", ",")])
@pytest.mark.parametrize(
    "cell", ['"Heroes" is a song.', 'a 12" single', "long " * 40_000 + "end"], ids=len
)
def test_an_unquoted_cell_is_read_as_typed(write_file, name, separator, cell):
    path = write_file(name, f"record{separator}text\na{separator}{cell}\nb{separator}{cell}")
    assert read_values(path) == [(2, "a", cell), (3, "b", cell)]


def test_a_stray_quotation_mark_in_a_tsv_file_does_not_absorb_rows(write_file):
    path = write_file("a.tsv", 'record\ttext\na\t"open\nb\t12"\n"c\nd"\te\nf\tg')
    assert read_values(path) == [
        (2, "a", '"open'),
        (3, "b", '12"'),
        (4, "c\nd", "e"),
        (6, "f", "g"),
    ]


def test_an_exact_name_wins_over_a_synonym(write_file):
    assert read_values(write_file("a.csv", "target,MR,Text\nen,a,b")) == [(2, "a", "b")]
    line = '{"target": "en", "MR": "a", "Text": "b"}'
    assert read_values(write_file("a.jsonl", line)) == [(1, "a", "b")]


def test_a_title_is_skipped_and_counted(write_file, caplog):
    path = write_file("a.csv", 'sep=,\n"Sales, 2024\n\nrecord,text,\na,NULL,\nb')
    assert read_values(path) == [(5, "a", None), (6, "b", None)]
    assert "skipped 2 line(s) above the header" in caplog.text


def test_surplus_cells_without_a_header_become_a_list(write_file):
    path = write_file("a.txt", "a, b\tc|d\t\ne\tf\tg")
    assert read_values(path, "\t") == [(1, "a, b", "c|d"), (2, "e", ["f", "g"])]


def test_json_values_are_as_typed_at_any_depth(write_file):
    line = r'{"record": {"a": 70.50, "b": null, "c": true, "d": [1e3, " e\u0301", NaN]}, "text": 7}'
    expected = {"a": "70.50", "b": None, "c": True, "d": ["1e3", "é", None]}
    assert read_values(write_file("a.jsonl", line)) == [(1, expected, "7")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "mr,sentence\na,b", "a.csv:1: found no header with the columns record, text"),
        ("a.csv", "record,ref,target\na,b,c", "both 'ref' and 'target' could be the text column"),
        ("a.csv", 'record,text\na,b\nc,"d\ne,"f"', "a.csv:3: a quotation mark is not closed"),
        ("a.csv", 'record,text\n"a,b', "a.csv:2: a quotation mark is not closed"),
        ("a.jsonl", '{"record": 1, "text": 2, "text": 3}', "the key 'text' occurs twice"),
        ("a.jsonl", '{"record": 1, "text": 2, "Text": 3}', "both 'text' and 'Text'"),
        ("a.jsonl", '\n{"record": 1}', "a.jsonl:2: this object has no 'text'"),
        ("a.jsonl", r'{"record": "\ud800", "text": 2}', "half of a surrogate pair"),
        ("a.jsonl", "[1]", "expected a JSON object"),
        ("a.jsonl", "{'record': 1}", "a.jsonl:1: not JSON"),
    ],
)
def test_an_ambiguous_or_malformed_table_is_refused(write_file, name, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read_values(write_file(name, text))
