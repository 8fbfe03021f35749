"""The readers, on files as people save them."""

import json
import re

import pytest

from tfkg import hsmm
from tfkg.errors import UserError
from tfkg.hsmm.data.pairs import read_splits
from tfkg.hsmm.task import HsmmTask

RECORD, TEXT = "name[Café Io], town[Ely]", "Café Io is in Ely, they say."
XML = """<?xml version="1.0"?>
<benchmark><entries><entry>
  <originaltripleset><otriple>A | old | B</otriple></originaltripleset>
  <modifiedtripleset><mtriple>A | r | B_&amp;_C</mtriple>
    <mtriple>A | s | D</mtriple></modifiedtripleset>
  <lex>A has
    B &amp; C.</lex><lex lang="ru">Нет.</lex><lex/>
</entry></entries></benchmark>"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.csv", f'record,text\n"{RECORD}","{TEXT}"\n'),
        ("trainset.csv", f'\ufeffMR,Ref\r\n\r\n"{RECORD}", "{TEXT}"\r\n,\r\n'),
        ("Train.CSV", f"My cafés\nid;Text;Record\n1; {TEXT} ;{RECORD}\n"),
        ("train.tsv", f"record\ttext\n{RECORD}\t{TEXT}\n".replace("é", "e\u0301")),
        ("train.jsonl", json.dumps({"record": RECORD, "text": TEXT})),
        ("train.jsonl", json.dumps({"record": {"name": "Café Io", "town": "Ely"}, "text": [TEXT]})),
    ],
)
def test_every_way_of_saving_gives_the_same_pair(tmp_path, name, content):
    (tmp_path / name).write_text(content, "utf-8", newline="")
    assert [pair[:2] for pair in read_splits(tmp_path)["train"]] == [(RECORD, TEXT)]


def test_xml_gives_modified_triples_with_english_texts(tmp_path):
    (tmp_path / "train" / "2triples").mkdir(parents=True)
    (tmp_path / "train" / "2triples" / "a.xml").write_text(XML, "utf-8-sig")
    (pair,) = read_splits(tmp_path)["train"]
    assert pair[:2] == ("A | r | B_&_C\nA | s | D", "A has B & C.")


def test_enriched_xml_gives_only_the_text_element(tmp_path):
    lex = """<lex><sortedtripleset><striple>A | r | B</striple></sortedtripleset>
      <references><reference>A</reference></references>
      <text>A has B.</text><template>AGENT-1 has PATIENT-1.</template></lex>"""
    (tmp_path / "train.xml").write_text(f"<entry><mtriple>A | r | B</mtriple>{lex}</entry>")
    assert [pair[:2] for pair in read_splits(tmp_path)["train"]] == [("A | r | B", "A has B.")]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ('{"a": 70.50, "b": null, "c": true, "d": ["x", "y"]}', "a[70.50], c[yes], d[x], d[y]"),
        ('{"a": false, "b": {"c": 1e3}}', "a[no], b c[1e3]"),
        (
            '[["A|B", "r", 1.10], ["C", "r", null], ["C", "s", [1, 2]]]',
            "A\\|B|r|1.10\nC|s|1\nC|s|2",
        ),
    ],
)
def test_json_values_are_read_as_typed(tmp_path, value, expected):
    (tmp_path / "train.jsonl").write_text(f'{{"record": {value}, "text": "Text."}}')
    assert read_splits(tmp_path)["train"][0].record == expected


def test_a_record_in_another_order_stays_in_its_split(tmp_path):
    rows = [f"a[{n}]; b[x]\tOne.\nB[x]; a[{n}]\tTwo." for n in range(100)]
    (tmp_path / "train.tsv").write_text("\n".join(["record\ttext", *rows]))
    texts = [pair.text for pair in read_splits(tmp_path)["dev"]]
    assert texts == ["One.", "Two."] * (len(texts) // 2)


@pytest.mark.parametrize("count", [2, 3, 5, 10, 100])
def test_a_missing_dev_split_shares_no_record_with_train(tmp_path, count):
    rows = [{"record": [[f"S{n}", "r", "O"]], "text": ["One.", "Two."]} for n in range(count)]
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    splits = {k: {pair.record for pair in v} for k, v in read_splits(tmp_path).items()}
    assert splits.keys() == {"train", "dev"} and not splits["train"] & splits["dev"]
    assert len(splits["train"] | splits["dev"]) == count


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("other.csv", "record,text\n", "holds no train.csv"),
        ("train.csv", "record,text\n", "no record with a text"),
        ("train.csv", "record,text\na[b],Fine.\na[c],\n", "train.csv:3: this record has no text"),
        ("train.csv", "record,text\na[b],Fine.\na(c),Bad.\n", "train.csv:3: malformed at 'a(c)'"),
        ("train.jsonl", '{"record": true, "text": "A."}', "train.jsonl:1: the record must be"),
        ("train.txt", "123\n", "has no letters"),
        ("train.xml", "<a>\n<b></a>", "train.xml:2: not XML"),
        ("train.xml", '<!DOCTYPE a [<!ENTITY x "y">]><a/>', "train.xml:1: XML entity"),
    ],
)
def test_an_error_names_its_line(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=re.escape(message)):
        HsmmTask.prepare(hsmm.HsmmConfig(data_dir=str(tmp_path)))
