"""Makes nested training questions, by putting what one question asks for in place of a name in
another (Jia and Liang 2016, arXiv:1606.03622)."""

import random
import re
from collections.abc import Sequence

from tfkg.qa.data.questions import Question
from tfkg.qa.program.actions import Layout, Relation
from tfkg.qa.supervision.layout_evaluator import CandidateRunner
from tfkg.qa.supervision.layout_search import MIN_FACT_LIMIT, Blank, WordingGroup

ATTEMPTS_PER_QUESTION = 3
_REQUEST = re.compile(r"(?i)(?:what|who|which) (?:is|are|was|were) (the .+?)[ ?.]*")


def recombine_questions(
    groups: Sequence[WordingGroup], runner: CandidateRunner, count: int, rng: random.Random
) -> list[tuple[str, Layout]]:
    """At most `count` questions, whose layouts are well typed and find something."""
    phrases = [
        (match[1], group.fill_template(0, group.templates[0]))
        for group in groups
        if (match := _REQUEST.fullmatch(group.questions[0].text))
    ]
    frames = [
        (
            re.sub(rf"(the )?\[?{re.escape(group.names[0][0])}\]?", "\0", group.questions[0].text),
            template,
        )
        for group in groups
        for template in group.templates[:1]
        if template[0] == Blank(0)
        and isinstance(template[1], Relation)
        and not any(isinstance(each, Blank) for each in template[1:])
    ]
    frames = [(text, template) for text, template in frames if text.count("\0") == 1]
    if not (phrases and frames):
        return []
    candidates = {}
    for _ in range(ATTEMPTS_PER_QUESTION * count):
        (phrase, layout), (text, template) = rng.choice(phrases), rng.choice(frames)
        rest = (each for each in template if not isinstance(each, Blank))
        candidates[text.replace("\0", phrase)] = (*layout, *rest)
    pairs = [(Question(text, []), layout) for text, layout in candidates.items()]
    found = [pairs[index] for index in runner.find_answered(pairs, MIN_FACT_LIMIT)]
    return [(question.text, layout) for question, layout in found[:count]]
