"""Scores the served model's answers."""

import collections
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfkg.ops.statuses import OK
from tfkg.qa.data.answer_matching import AnswerMatcher
from tfkg.qa.data.questions import Question
from tfkg.qa.serving import Signatures
from tfkg.training.reports import write_report
from tfkg.training.task import Table

BATCH_SIZE = 1024


class Outcome(NamedTuple):
    question: Question
    status: str
    answers: list[str]
    """For `unsure`, the answers that were withheld."""
    layout: str
    evidence: str
    confidence: float
    calibration_inputs: list[float]
    is_hit: bool
    """Whether the first answer is right, whatever the status."""
    f1: float

    @property
    def is_right(self) -> bool:
        return self.status == OK and self.f1 == 1


def score_questions(
    signatures: Signatures, matcher: AnswerMatcher, questions: Sequence[Question]
) -> list[Outcome]:
    """Compares one batch's answers while the graph runs the next."""
    order = sorted(range(len(questions)), key=lambda index: len(questions[index].text))

    def score_chunk(start: int) -> Iterator[Outcome]:
        chunk = [questions[index] for index in order[start : start + BATCH_SIZE]]
        outputs = signatures.compute_details([question.text for question in chunk])
        return _list_outcomes(chunk, {k: v.numpy() for k, v in outputs.items()}, matcher)

    with ThreadPoolExecutor(1) as pool:
        chunks = pool.map(score_chunk, range(0, len(questions), BATCH_SIZE))
        outcomes = dict(zip(order, (each for chunk in chunks for each in chunk), strict=True))
    return [outcomes[index] for index in range(len(questions))]


def compute_metrics(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Percentages. A refusal counts as wrong in all but `precision`, which is the share of exact
    answer sets among those marked `ok`."""
    answered = [each for each in outcomes if each.status == OK]
    right_count = sum(each.is_right for each in answered)
    return {
        "hits@1": 100 * sum(each.is_hit for each in answered) / len(outcomes),
        "f1": 100 * sum(each.f1 for each in answered) / len(outcomes),
        "exact": 100 * right_count / len(outcomes),
        "precision": 100 * right_count / max(len(answered), 1),
        "unsure": 100 * sum(each.status == "unsure" for each in outcomes) / len(outcomes),
    }


def tabulate_metrics(split: str, outcomes: Sequence[Outcome]) -> Table:
    """A row for each question type and each `N-hop` directory, and one for the whole split."""
    kinds, hops = collections.defaultdict(list), collections.defaultdict(list)
    for outcome in outcomes:
        kinds[outcome.question.kind].append(outcome)
        hops[outcome.question.file].append(outcome)
    rows = {kind: members for kind, members in sorted(kinds.items()) if kind}
    for file, members in hops.items():
        if directories := re.findall(r"(?:^|[/\\])(\d+-hop)[/\\]", file):
            rows[directories[-1]] = members
    rows[split] = list(outcomes)
    return {
        name: compute_metrics(each) | {"questions": len(each)}
        for name, each in rows.items()
        if each
    }


def write_mistakes(path: Path, outcomes: Sequence[Outcome]) -> int:
    """Returns their number."""
    rows = [
        [
            each.question.file,
            each.question.line,
            each.question.text,
            "|".join(each.question.answers),
            "|".join(each.answers) if each.status == OK else "",
            each.status,
            each.layout,
        ]
        for each in outcomes
        if not each.is_right
    ]
    write_report(
        path, ["file", "line", "question", "expected", "answered", "status", "layout"], rows
    )
    return len(rows)


def _list_outcomes(
    questions: list[Question], outputs: dict[str, np.ndarray], matcher: AnswerMatcher
) -> Iterator[Outcome]:
    for row, question in enumerate(questions):
        count = int(outputs["count"][row])
        answers = list(map(bytes.decode, outputs["answers"][row, :count]))
        yield Outcome(
            question,
            outputs["status"][row].decode(),
            answers,
            outputs["layout"][row].decode(),
            outputs["evidence"][row].decode(),
            float(outputs["confidence"][row]),
            outputs["calibration_inputs"][row].tolist(),
            any(matcher.match_answers(question.answers, answers[:1])),
            matcher.compute_f1(question.answers, answers, count),
        )
