"""Reads questions and their answers: MetaQA lines, CSV, TSV or JSON Lines."""

import csv
import json
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

from tfkg.errors import UserError
from tfkg.text import files, tables

QUESTION_SUFFIXES = (".txt", ".tsv", ".csv", ".jsonl")
COLUMNS = {
    "question": ("questions", "query", "q"),
    "answers": ("answer", "a", "answer(s)"),
    "layout": (),
}


class Question(NamedTuple):
    text: str
    answers: list[str]
    """Names of entities, numbers, `yes` or `no`."""
    file: str = ""
    line: int = 0
    layout: str = ""
    kind: str = ""
    """The label from a question-type file."""


def read_questions(path: Path, entities: Container[str]) -> list[Question]:
    """`entities` tells a name that holds a separator from a list of names.

    Rows that give one question a single answer each are merged, wherever they stand.
    """
    separators = "\t" if files.get_file_format(path) in (".txt", ".tsv", "") else ""
    questions = []
    for line, row in tables.read_table(path, COLUMNS, ["layout"], separators):
        answers = _split_answers(row["answers"], entities)
        if not isinstance(row["question"], str) or not row["question"] or not answers:
            raise UserError(f"{path}:{line}: expected a question and at least one answer")
        questions.append(Question(row["question"], answers, str(path), line, row["layout"] or ""))
    if not questions:
        raise UserError(f"{path} holds no questions")
    merged: dict[str | int, Question] = {}
    for question in questions:
        first = merged.setdefault(
            question.text if len(question.answers) == 1 else question.line, question
        )
        if question.answers[0] not in first.answers:
            first.answers.append(question.answers[0])
    return list(merged.values())


def add_kinds(path: Path, questions: list[Question]) -> list[Question]:
    """Adds the types from `<name>_qtype.txt`, if it lies beside `path` or one directory up."""
    name, directory = f"{path.name.partition('.')[0]}_qtype.txt", path.absolute().parent
    kind_file = files.find_file(directory, name) or files.find_file(directory.parent, name)
    kinds = [kind for _, kind in files.read_lines(kind_file)] if kind_file else []
    lines = [line for line, _ in files.read_lines(path)] if kinds else []
    if len(lines) - len(kinds) not in (0, 1):  # The questions may have a header.
        return questions
    by_line = dict(zip(reversed(lines), reversed(kinds), strict=False))
    return [question._replace(kind=by_line.get(question.line, "")) for question in questions]


def _split_answers(value: Any, entities: Container[str]) -> list[str]:
    match value:
        case bool():
            return ["yes" if value else "no"]
        case list():
            items = ([x] if isinstance(x, str) else _split_answers(x, ()) for x in value)
            return [answer for item in items for answer in item if answer]
        case str() if value in entities:
            return [value]
        case str():
            return _split_answer_text(value, entities)
    return [] if value is None else [str(value)]


def _split_answer_text(text: str, entities: Container[str]) -> list[str]:
    if text.startswith('["'):
        try:
            return _split_answers(json.loads(text), entities)
        except ValueError:
            pass
    piped = [part for part in map(str.strip, text.split("|")) if part]
    if all(part in entities for part in piped) or len(text) > csv.field_size_limit():
        return piped
    for separator in "|;,":
        reader = csv.reader(
            [" ".join(text.splitlines())], delimiter=separator, skipinitialspace=True
        )
        parts = [part for part in map(str.strip, next(reader, [])) if part]
        if all(part in entities for part in parts):
            return parts
        if len(parts) == 1 and parts[0] != text:  # The whole list stands in quotes.
            return _split_answers(parts[0], entities)
    return piped
