"""Asks questions of an export."""

import dataclasses
import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import overload

import numpy as np
from tabulate import tabulate

from tfkg.ops.status_messages import format_status
from tfkg.ops.suggestions import suggest_names
from tfkg.training.served import Served

NAMES_FILE = "entities.json"
MAX_SHOWN_ANSWERS, MAX_SHOWN_FACTS = 20, 6
STATUS_MESSAGES = {
    "no_answer": "the graph has no such fact",
    "unsure": "no reading of this question is likely enough to be right",
    "unknown_entity": "the graph has no such name",
    "ambiguous_entity": "several entities have that name",
    "too_many_facts": "the question touches more facts than --max_facts",
    "too_long": "a question may have 100 words and 2,000 bytes at most",
}


@dataclasses.dataclass(frozen=True)
class Answer:
    question: str
    status: str
    answers: list[str]
    """The answer set, best first. With several columns, the first."""
    scores: list[float]
    count: int
    """The set's size, which is more than `len(answers)` if the list was capped."""
    confidence: float = 0.0
    """The probability that the whole answer set is right."""
    layout: str = ""
    evidence: str = ""
    """The facts behind the first answer, a `subject|relation|object` on each line."""
    suggestions: list[str] = dataclasses.field(default_factory=list)
    """What `Answerer.suggest` gives, where the command line has called it."""
    sentence: str = ""
    """The evidence in words, where the command line was asked for it."""
    table: str = ""
    """JSON with `columns` and `rows`, if the question asks for several columns."""

    def __str__(self) -> str:
        answer = " | ".join(self.answers[:MAX_SHOWN_ANSWERS])
        if self.count > min(MAX_SHOWN_ANSWERS, len(self.answers)):
            answer += f" | ... ({self.count} in all)"
        if self.status != "ok":
            answer = format_status(self.status, STATUS_MESSAGES)
        table = ""
        if self.table:
            columns, rows = json.loads(self.table).values()
            answer = f"{len(rows)} rows" if len(rows) != 1 else "1 row"
            table = tabulate(rows[:MAX_SHOWN_ANSWERS], columns, disable_numparse=True)
            table += "\n..." * (len(rows) > MAX_SHOWN_ANSWERS)
        facts = self.evidence.splitlines()
        parts = {
            "answer": answer + (f"  (confidence {self.confidence:.2f})" if self.confidence else ""),
            "table": table,
            "nearest": " | ".join(self.suggestions),
            "layout": self.layout,
            "evidence": "\n".join(
                facts[:MAX_SHOWN_FACTS] + ["..."] * (len(facts) > MAX_SHOWN_FACTS)
            ),
            "sentence": self.sentence,
        }
        lines = (
            f"  {name:10}" + text.replace("\n", f"\n{'':12}")
            for name, text in parts.items()
            if text
        )
        return "\n".join([self.question[:200], *lines])


class Answerer:
    """A loaded export. Threads may share one."""

    def __init__(self, export_dir: str | Path = "saved_models/qa") -> None:
        self._served = Served(export_dir, "qa")

    @overload
    def ask(self, questions: str) -> Answer: ...  # type: ignore[overload-overlap]

    @overload
    def ask(self, questions: Sequence[str]) -> list[Answer]: ...

    def ask(self, questions: str | Sequence[str]) -> Answer | list[Answer]:
        """Answers from the graph's facts alone."""
        return self._call_signature("serving_default", questions)

    @overload
    def guess(self, questions: str) -> Answer: ...  # type: ignore[overload-overlap]

    @overload
    def guess(self, questions: Sequence[str]) -> list[Answer]: ...

    def guess(self, questions: str | Sequence[str]) -> Answer | list[Answer]:
        """The ten likeliest answers, also where the graph lacks the facts."""
        return self._call_signature("guess", questions)

    def suggest(self, question: str) -> list[str]:
        """What a refused question may have meant: names near an unknown one, the entities of an
        ambiguous name, or the relations nearest to the words of an `unsure` question."""
        outputs = {key: rows[0] for key, rows in self._served("names", question=[question]).items()}
        near = [
            x
            for name in outputs["unknown"]
            if name
            for x in suggest_names(name, self._entities, 3, 0.65)
        ]
        key = {"ambiguous_entity": "matches", "unsure": "relations"}.get(outputs["status"], "")
        return near or [name for name in outputs.get(key, ()) if name]

    @functools.cached_property
    def _entities(self) -> list[str]:
        return json.loads(self._served.read_asset(NAMES_FILE))

    def _call_signature(
        self, signature: str, questions: str | Sequence[str]
    ) -> Answer | list[Answer]:
        batch = [questions] if isinstance(questions, str) else list(questions)
        outputs = self._served(signature, question=batch)
        lengths = np.count_nonzero(outputs["scores"], axis=1).tolist()
        names, scores = outputs.pop("answers"), outputs.pop("scores")
        columns = {"count": lengths} | {name: column.tolist() for name, column in outputs.items()}
        answers = [
            Answer(
                question,
                answers=names[row, : lengths[row]].tolist(),
                scores=scores[row, : lengths[row]].tolist(),
                **{name: column[row] for name, column in columns.items()},
            )
            for row, question in enumerate(batch)
        ]
        return answers[0] if isinstance(questions, str) else answers
