"""Learns what a word such as "large" means, from questions that no layout explains.

Where the answers are just those members of a reachable set whose value passes some bound, each
question allows an interval of bounds. A bound that questions with one word agree on defines a type.
"""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from tfkg.qa.data.questions import Question
from tfkg.qa.execution.learned_types import LearnedType
from tfkg.qa.supervision.layout_evaluator import LayoutEvaluator
from tfkg.qa.supervision.layout_search import COMPLETE_F1, WordingGroup
from tfkg.qa.supervision.path_search import PathSearch

MAX_QUESTIONS = 500
MIN_WORD_COUNT, MIN_UNEXPLAINED_SHARE = 4, 0.5
"""A word needs this many unexplained questions, and they must be this share of its questions."""
MIN_SUPPORT = 2
"""The number of different answer sets that must agree on a bound. Half of the word's answer sets of
that type must too."""

type Measure = tuple[int, int, int]
"""The directed items of a type and of a relation, and a sign."""


def find_learned_types(
    groups: Sequence[WordingGroup], evaluator: LayoutEvaluator
) -> list[LearnedType]:
    unexplained = [each for x in groups if x.mean_f1 < COMPLETE_F1 for each in x.questions]
    counts = collections.Counter(word for each in unexplained for word in list_words(each))
    totals = collections.Counter(
        word for group in groups for word in list_words(group.questions[0]) for _ in group.questions
    )
    words = [
        word
        for word, count in counts.most_common()
        if totals[word] and count >= max(MIN_WORD_COUNT, MIN_UNEXPLAINED_SHARE * totals[word])
    ]
    questions = [x for x in unexplained if not list_words(x).isdisjoint(words)][:MAX_QUESTIONS]
    index, paths = evaluator.reader.index, PathSearch(evaluator.reader.index, 2)
    numbers, names = index.numbers().numpy(), index.schema.names
    intervals = collections.defaultdict(list)
    answer_sets: dict[str, set[frozenset]] = collections.defaultdict(set)
    for question, sources in zip(questions, evaluator.list_sources(questions), strict=True):
        answers = frozenset(
            entity
            for name, entities in zip(
                question.answers, evaluator.find_entities(question.answers), strict=True
            )
            for entity in entities
            if len(entities) == 1 or index.graph.entities[entity] == name
        )
        word = next(each for each in words if each in list_words(question))
        reached = [
            x for each in sources.values() for x in paths.expand_paths(frozenset(each), 2).values()
        ]
        answer_sets[word] |= {answers} - {frozenset()}
        for measure, low, high in _list_intervals(paths, numbers, answers, reached):
            intervals[word, measure].append((low, high, answers))
    best: dict[str, tuple[int, LearnedType]] = {}
    for (word, (kind, relation, sign)), candidates in intervals.items():
        support, bound = _find_common_bound(candidates)
        name = f"{word} {names[kind // 2]}"
        required = max(
            MIN_SUPPORT, len({x for x in answer_sets[word] if kind in paths.get_edges(min(x))}) / 2
        )
        if support >= required and support > best.get(name, (0,))[0]:
            learned = LearnedType(name, names[kind // 2], names[relation // 2], sign, sign * bound)
            best[name] = support, learned
    return [learned for name, (_, learned) in best.items() if name not in names]


def list_words(question: Question) -> set[str]:
    return set(re.findall(r"[^\W\d]+", question.text.lower()))


def _list_intervals(
    paths: PathSearch, numbers: np.ndarray, answers: frozenset[int], reached: list[frozenset[int]]
) -> Iterator[tuple[Measure, float, float]]:
    """The bounds, times their sign, that cut `answers` from each set in `reached`."""
    shared = set.intersection(*[set(paths.get_edges(each)) for each in answers] or [set()])
    kinds = [each for each in shared if each >= 2 * paths.schema.relation_count]
    relations = [each for each in shared if each % 2 == 0 and paths.schema.is_number[each ^ 1]]
    supersets = {each for each in reached if answers < each}
    for members, kind, relation, sign in itertools.product(supersets, kinds, relations, (1, -1)):
        values = {
            member: np.max(sign * numbers[list(edges[relation])])
            for member in members
            if {kind, relation} <= (edges := paths.get_edges(member)).keys()
        }
        high = min(values.pop(each) for each in answers)
        if values and (low := max(values.values())) < high:
            yield (kind, relation, sign), low, high


def _find_common_bound(intervals: list[tuple[float, float, frozenset[int]]]) -> tuple[int, float]:
    """The most answer sets that one bound fits, and the roundest such bound."""

    def count_support(bound: float) -> int:
        return len({answers for low, high, answers in intervals if low <= bound < high})

    ends = sorted({end for low, high, _ in intervals for end in (low, high)})
    low, high = max(itertools.pairwise(ends), key=lambda pair: count_support(pair[0]))
    roundings = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return count_support(low), next(each for each in roundings if low <= each < high)
