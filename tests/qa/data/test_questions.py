"""Question files as people save them."""

import csv
import io
import json
import random

import pytest

from tfkg.errors import UserError
from tfkg.qa.data.questions import add_kinds, read_questions

ENTITIES = {"Ann", "Zoë", "A|B", "Lee, Jr.", 'The "Boss"', "x;y"}
CLEAN = [("who made [X]", ["Ann", "Zoë"]), ("who is in Y", ["Lee, Jr."])]


def read_pairs(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return [question[:2] for question in read_questions(tmp_path / name, ENTITIES)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.txt", "who made [X]\tAnn|Zoë\nwho is in Y\tLee, Jr.\n"),
        ("q.txt", "\ufeffwho made [X] \t Ann | Zoe\u0308 \r\n\r\nwho is in Y\tLee, Jr.\t\r\n"),
        ("q.tsv", '"who made [X]"\t"Ann|Zoë"\nwho is in Y\t"Lee, Jr."'),
        ("q.tsv", "Question\tAnswer\nwho made [X]\tAnn, Zoë\nwho is in Y\tLee, Jr."),
        ("q.csv", 'question,answers\nwho made [X],Ann|Zoë\nwho is in Y,"Lee, Jr."'),
        (
            "q.csv",
            "Quiz;;\n\nID; ANSWERS; Question\n1;Ann|Zoë;who made [X]\n;;\n2;Lee, Jr.;who is in Y",
        ),
        ("q.csv", 'question,answer\nwho made [X],Ann\nwho made [X],Zoë\nwho is in Y,"Lee, Jr."'),
        (
            "q.jsonl",
            '{"question": "who made [X]", "answers": ["Ann", "Zoe\\u0308"]}\n\n'
            '{"Question": "who is in Y", "answer": "Lee, Jr."}',
        ),
    ],
)
def test_saved_forms_give_the_clean_result(tmp_path, name, text):
    assert read_pairs(tmp_path, name, text) == CLEAN


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.txt", "a [X]\tAnn\n\nb [X] Ann", "q.txt:3: expected a question and"),
        ("q.csv", "question,answers\na,Ann\nb,", "q.csv:3: expected a question and"),
        ("q.csv", "question,answers\nwho, then,Ann", "q.csv:2: 3 cells under 2"),
        ("q.csv", 'question,answers\n"a,Ann\nb,Ann', "q.csv:2: a quotation mark is not closed"),
        ("q.csv", "a,Ann", "q.csv:1: found no header"),
        ("q.jsonl", '{"question": "a", "answers": 1}\n{"question"', "q.jsonl:2: not JSON"),
        ("q.jsonl", '{"question": "a"}', "q.jsonl:1: this object has no"),
    ],
)
def test_a_malformed_line_names_its_file_and_line(tmp_path, name, text, message):
    with pytest.raises(UserError, match=message):
        read_pairs(tmp_path, name, text)


def test_numbers_and_truth_values(tmp_path):
    text = '{"question": "a", "answers": 0}\n{"question": "b", "answers": false}'
    assert read_pairs(tmp_path, "q.jsonl", text) == [("a", ["0"]), ("b", ["no"])]


@pytest.mark.parametrize("seed", range(10))
def test_answers_that_hold_separators_survive_quoting(tmp_path, seed):
    rng = random.Random(seed)
    pairs = [(f'q{i}, "x"; y', rng.sample(sorted(ENTITIES), rng.randint(1, 4))) for i in range(20)]

    def format_row(cells, delimiter):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator="").writerow(cells)
        return text.getvalue()

    delimiter = rng.choice(",;\t")
    rows = [("question", "answers"), *((q, format_row(answers, "|")) for q, answers in pairs)]
    assert (
        read_pairs(tmp_path, "q.csv", "\r\n".join(format_row(r, delimiter) for r in rows)) == pairs
    )
    objects = (json.dumps({"question": q, "answers": answers}) for q, answers in pairs)
    assert read_pairs(tmp_path, "q.jsonl", "\n".join(objects)) == pairs


def test_rows_of_one_question_are_merged_wherever_they_stand(tmp_path):
    text = 'question,answer\nwho made [X],Ann\nwho is in Y,"Lee, Jr."\n'
    text += "who made [X],Zoë\nwho made [X],Ann"
    assert read_pairs(tmp_path, "q.csv", text) == CLEAN


def test_kinds_follow_their_lines_when_a_question_is_repeated(tmp_path):
    path = tmp_path / "qa_test.txt"
    path.write_text("a\tAnn\na\tAnn\nb\tZoë\n")
    (tmp_path / "qa_test_qtype.txt").write_text("first\nfirst\nsecond\n")
    questions = add_kinds(path, read_questions(path, ENTITIES))
    assert [(each.text, each.kind) for each in questions] == [("a", "first"), ("b", "second")]
