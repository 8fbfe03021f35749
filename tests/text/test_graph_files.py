"""Fact lists as people save them."""

import json
import re

import pytest

from tfkg.errors import UserError
from tfkg.text import files
from tfkg.text.graph_files import read_aliases, read_graph

EXPECTED_FACTS = {
    ("Amélie", "set_in", "Paris, France"),
    ("Heat", "set_in", "L.A."),
    ("Heat", "year", "1995"),
}
PIPES = "Amélie|set_in|Paris, France\nHeat|set_in|L.A.\nHeat|year|1995\n"
TABS, SEMICOLONS = PIPES.replace("|", "\t"), PIPES.replace("|", ";")


def read_facts(path):
    graph = read_graph(path)
    return {(graph.entities[s], graph.relations[r], graph.entities[o]) for s, r, o in graph.facts}


def format_rows(template):
    return "".join(template.format(s=s, r=r, o=o) + "\n" for s, r, o in sorted(EXPECTED_FACTS))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("kb.txt", PIPES),
        ("kb.txt.gz", f"\ufeff{PIPES}" * 2),
        ("kb.txt", "\ufeff# films\n\n" + PIPES.replace("\n", " \r\n\r\n").replace("|", " | ")),
        ("kb.txt", PIPES.replace("é", "e\u0301").replace("\n", "\r")),
        ("kb.txt", f"Subject|Relation|Object\n{PIPES}" * 2),
        ("kb.txt", format_rows('"{s}"|"{r}"|"{o}"')),
        ("kb.tsv", TABS),
        ("kb.tsv", TABS.replace("Paris, France", '"Paris, France"')),
        ("kb.tsv", "source\ttarget\ttype\n" + format_rows("{s}\t{o}\t{r}")),
        ("kb.csv", "subject,relation,object\n" + format_rows('{s},{r},"{o}" ')),
        ("kb.csv", "source,subject,relation,object\n" + format_rows('NASA,{s},{r},"{o}"')),
        ("kb.csv", "head;type;predicate;tail\n" + format_rows("{s};film;{r};{o}")),
        ("KB.CSV", f"My films;;\n;;\nHEAD; Predicate; Tail\n{SEMICOLONS};;\n"),
        ("kb.csv", "id;object;subject;relation;note\n" + format_rows("1;{o};{s};{r}")),
        ("kb.csv", SEMICOLONS),
        ("kb.jsonl", format_rows('{{"source": 1, "subject": "{s}", "rel": "{r}", "to": ["{o}"]}}')),
    ],
)
def test_saved_forms_give_the_clean_result(write_file, name, text):
    assert read_facts(write_file(name, text)) == EXPECTED_FACTS


def test_ids_do_not_depend_on_the_order_of_lines(write_file):
    first = read_graph(write_file("a.txt", PIPES))
    second = read_graph(write_file("b.txt", "\n".join(PIPES.splitlines()[::-1])))
    assert (first.entities, first.facts.tolist()) == (second.entities, second.facts.tolist())
    assert first.entities[0] == "Heat" and first.is_literal.tolist() == [False] * 5


def test_a_fact_that_resembles_a_header_is_kept(write_file):
    facts = read_facts(write_file("kb.txt", f"{PIPES}source|property|value\n"))
    assert facts == EXPECTED_FACTS | {("source", "property", "value")}


def test_a_missing_value_gives_no_fact_and_is_counted(write_file, caplog):
    rows = "".join(f"Heat;budget;{cell}\n" for cell in ("", "NULL", "\\N", "#N/A"))
    assert read_facts(write_file("kb.csv", SEMICOLONS + rows)) == EXPECTED_FACTS
    assert "kb.csv:4: 4 row(s) with a missing value" in caplog.text


def test_comments_and_names_that_start_with_a_hash_are_counted(write_file, caplog):
    text = f"{PIPES}# Io|orbits|Saturn\n#todo|later\n#Alive|year|2020\n"
    assert read_facts(write_file("kb.txt", text)) == EXPECTED_FACTS | {("#Alive", "year", "2020")}
    assert "kb.txt:4: skipped 2 comment line(s)" in caplog.text
    assert "kb.txt:6: 1 fact(s) start with '#'" in caplog.text


def test_quotation_marks_in_names_are_kept(write_file):
    text = '"Heroes"|by|David Bowie\n"Weird Al" Yankovic|plays|accordion\n"A|B"|by|C'
    names = {subject for subject, _, _ in read_facts(write_file("kb.txt", text))}
    assert names == {'"Heroes"', '"Weird Al" Yankovic', "A|B"}


def test_json_values_are_facts_as_typed(write_file):
    objects = ["70.50", "null", "true", json.dumps(["a", "b"])]
    text = "".join(f'{{"subject": "s", "relation": "r", "object": {x}}}\n' for x in objects)
    assert {o for _, _, o in read_facts(write_file("kb.jsonl", text))} == {
        "70.50",
        "true",
        "a",
        "b",
    }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("kb.txt", PIPES + "\nHeat|year\n", "kb.txt:5: expected subject|relation|object, found 2"),
        ("kb.txt", PIPES + "a|b|c|d", "kb.txt:4: expected"),
        ("kb.txt", PIPES + "subject|relation|object", "kb.txt:1: this line is above the header"),
        ("kb.txt", "\n \n", "kb.txt holds no facts"),
        ("kb.txt", "from|to|weight\n" + PIPES, "kb.txt:1: expected the header"),
        ("kb.csv", "film,what,which\na,b,c\nd,b,e", "kb.csv:1: expected the header"),
        ("kb.tsv", "src\tdst\tkind\n" + TABS * 4, "kb.tsv:1: expected the header"),
        ("kb.csv", "subject,relation,object,Object\na,b,c,d", "both 'object' and 'Object'"),
        ("kb.csv", "subject,relation,object\na,b,c, d", "kb.csv:2: 4 cells under 3 column names"),
    ],
)
def test_a_malformed_line_names_its_file_and_line(write_file, name, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read_graph(write_file(name, text))


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 5001), ("utf-16", 1), ("utf-16-le", 1)])
def test_other_encodings_are_refused_with_the_line(tmp_path, monkeypatch, encoding, line):
    monkeypatch.setattr(files, "BLOCK_SIZE", 1000)
    (tmp_path / "kb.txt").write_bytes(("a|b|c\n" * 5000 + PIPES).encode(encoding))
    with pytest.raises(UserError, match=f"kb.txt:{line}: not UTF-8"):
        read_graph(tmp_path / "kb.txt")


@pytest.mark.parametrize("name", ["absent.txt", "plain.txt.gz", "plain.nt.gz", "directory.ttl"])
def test_an_unreadable_file_is_a_user_error(tmp_path, name):
    (tmp_path / "directory.ttl").mkdir()
    for plain_name in ("plain.txt.gz", "plain.nt.gz"):
        (tmp_path / plain_name).write_text(PIPES)
    with pytest.raises(UserError, match=f"cannot read .*{name}"):
        read_graph(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    ["L.A.|LA|Los Angeles", "L.A.\tLA\nL.A.\tLos Angeles", "Alias,Entity\nLA|Los Angeles,L.A."],
)
def test_aliases_are_attached_to_entities(write_file, caplog, text):
    aliases = [*read_aliases(write_file("a.txt", text)), ("Narnia", "N")]
    graph = read_graph(write_file("kb.txt", PIPES)).add_aliases(aliases, "a.txt")
    index = graph.entities.index("L.A.")
    assert graph.aliases == [(index, "LA"), (index, "Los Angeles")]
    assert "a.txt: 1 names are not in the graph, such as Narnia" in caplog.text
