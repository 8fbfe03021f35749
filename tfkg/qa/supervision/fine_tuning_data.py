"""Builds the fine-tuning examples: a user's questions, and sampled ones."""

import collections
import itertools
import logging
import random
import re
from collections.abc import Sequence

import numpy as np

from tfkg.errors import UserError
from tfkg.qa.config import QAConfig
from tfkg.qa.data.questions import Question
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.memory import NO_FACTS
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.program.actions import Keyword, Layout, Relation, Value
from tfkg.qa.program.syntax import parse_layout
from tfkg.qa.supervision.examples import Examples, mix_examples
from tfkg.qa.supervision.layout_encoder import build_examples
from tfkg.qa.supervision.layout_evaluator import CandidateRunner, LayoutEvaluator
from tfkg.qa.supervision.layout_search import (
    COMPLETE_F1,
    Blank,
    LayoutSearch,
    WordingGroup,
    group_questions,
)
from tfkg.qa.supervision.recombination import recombine_questions
from tfkg.qa.supervision.sampling.layout_sampler import derive_wordings, sample_questions
from tfkg.qa.supervision.sampling.wordings import Wording
from tfkg.qa.supervision.threshold_search import find_learned_types, list_words

MAX_REAL_EXAMPLES = 12_000
SAMPLED_COUNT = 6000
MAX_REAL_SHARE = 0.6
"""The rest of each batch is sampled, so that the modules that real questions lack stay learned."""

log = logging.getLogger(__name__)


def explain_questions(
    questions: Sequence[Question], evaluator: LayoutEvaluator, config: QAConfig, has_prior: bool
) -> list[WordingGroup]:
    """Groups `questions`, and finds each group's layouts. `has_prior` says whether the
    evaluator's parser is trained."""
    if config.gold_layouts and not all(each.kind and not each.layout for each in questions):
        return _read_gold_layouts(questions, evaluator, config)
    groups = group_questions(questions, evaluator, lambda question: question.kind)
    search_layouts(groups, evaluator, config, has_prior)
    return groups


def search_layouts(
    groups: Sequence[WordingGroup], evaluator: LayoutEvaluator, config: QAConfig, has_prior: bool
) -> None:
    """Improves the templates of `groups`."""
    search = LayoutSearch(evaluator, config.max_hops, config.max_facts)
    search.search_paths(groups)
    # A path that fits a few questions may fit by chance, so the parser's own readings compete.
    doubtful = [each for each in groups if len(each.questions) < 4 or each.mean_f1 < COMPLETE_F1]
    if has_prior:
        search.search_beams(doubtful)
    search.reject_imprecise(doubtful)
    search.search_paths([each for each in doubtful if not each.is_explained], refines=True)
    search.reject_imprecise(doubtful)
    search.rank_templates(groups)


def learn_types(
    groups: Sequence[WordingGroup], evaluator: LayoutEvaluator, config: QAConfig, has_prior: bool
) -> LayoutEvaluator:
    """Returns an evaluator with the types that the unexplained questions imply, and searches again
    for the questions that speak of them."""
    if not (types := find_learned_types(groups, evaluator)):
        return evaluator
    for learned in types:
        log.info("Learned from the answers: %s", learned)
    index = GraphIndex(evaluator.reader.index.graph, learned_types=types)
    evaluator = LayoutEvaluator(QuestionReader(index, evaluator.reader.vectors), evaluator.parser)
    words = {learned.name.split()[0] for learned in types}
    affected = [each for each in groups if words & list_words(each.questions[0])]
    for group in affected:
        group.templates, group.mean_f1 = [], 0.0
    search_layouts(affected, evaluator, config, has_prior)
    return evaluator


def build_fine_tuning_examples(
    runner: CandidateRunner, groups: Sequence[WordingGroup]
) -> list[Examples]:
    """`groups` must all be explained. A bracketed question is also used without its brackets."""
    reader, rng, texts, layouts, weights = runner.reader, random.Random(0), [], [], []
    quota = max(2, MAX_REAL_EXAMPLES // max(len(groups), 1))
    for group in groups:
        count = min(quota, max(2, len(group.questions)), 1000)
        for draw in range(count):
            index = draw % len(group.questions)
            text = group.questions[index].text
            bare = re.sub(r"[][]", "", text)
            texts.append(text if draw % 3 == 0 else bare if rng.random() < 0.5 else bare.lower())
            layouts.append([group.fill_template(index, each) for each in group.templates])
            weights.append(len(group.questions) ** 0.25 / count)
    count = min(SAMPLED_COUNT, 1000 + 12 * len(groups)) if groups else SAMPLED_COUNT
    pairs = sample_questions(reader.index, _learn_wordings(reader.index, groups), count, rng)
    pairs = _follow_conventions(pairs, groups)
    pairs += recombine_questions(groups, runner, min(3 * len(groups), count // 3), rng)
    real = build_examples(reader, texts, layouts, weights)
    sampled = build_examples(
        reader, [x for x, _ in pairs], [[x] for _, x in pairs], [1.0] * len(pairs)
    )
    share = min(MAX_REAL_SHARE, 0.15 + len(groups) / 200)
    return mix_examples((real, share), (sampled, 1 - share))


def list_implied_facts(groups: Sequence[WordingGroup], index: GraphIndex) -> np.ndarray:
    """The facts that the answers of one-hop questions assert and the graph lacks."""
    graph, facts = index.graph, set()
    ids = {name: entity for entity, name in enumerate(graph.entities)}
    for group in groups:
        match group.templates[0]:
            case (Blank(position), Relation(directed)) if group.mean_f1 < 1 and directed < 2 * len(
                graph.relations
            ):
                for question, names in zip(group.questions, group.names, strict=True):
                    pairs = ((ids.get(names[position]), ids.get(each)) for each in question.answers)
                    facts |= {
                        (a, directed // 2, b)[:: 1 - 2 * (directed % 2)]
                        for a, b in pairs
                        if None not in (a, b)
                    }
    if not facts:
        return NO_FACTS
    return np.array(sorted(facts.difference(map(tuple, graph.facts.tolist()))), np.int32).reshape(
        -1, 3
    )


def _read_gold_layouts(
    questions: Sequence[Question], evaluator: LayoutEvaluator, config: QAConfig
) -> list[WordingGroup]:
    names, layouts = evaluator.reader.index.schema.names, []
    for question in questions:
        location = f"{question.file}:{question.line}"
        if not question.layout:
            raise UserError(
                f"{location}: --gold_layouts needs a layout column or a question-type file"
            )
        try:
            layouts.append(parse_layout(question.layout, names))
        except ValueError as error:
            raise UserError(f"{location}: {error}") from None
    pairs = list(zip(questions, layouts, strict=True))
    groups: dict[tuple, WordingGroup] = {}
    # Only validity matters here, so a low limit spares running the layouts in full.
    for (question, layout), score in zip(
        pairs, evaluator.evaluate_candidates(pairs, 1), strict=True
    ):
        if score < 0:
            location = f"{question.file}:{question.line}"
            raise UserError(
                f"{location}: the layout is not valid, or has a name that the question lacks"
            )
        groups[question.text, layout] = WordingGroup([question], [[]], [layout], 1.0)
    return list(groups.values())


def _learn_wordings(index: GraphIndex, groups: Sequence[WordingGroup]) -> list[Wording]:
    """The wordings of the relations' names, with the nouns and frames of the real questions."""
    wordings = derive_wordings(index)
    openings: dict[int, collections.Counter] = collections.defaultdict(collections.Counter)
    for group in groups:
        template, text = group.templates[0], group.questions[0].text
        last = next((each for each in reversed(template) if each is not Keyword.DROP_TOPIC), None)
        if not isinstance(last, Relation):
            continue
        if match := re.search(r"\b(?:(who)|(?:which|what) (\w{3,}s) )", text.lower()):
            openings[last.directed ^ 1][match[1] or match[2]] += 1
        if template == (Blank(0), last) and f"[{group.names[0][0]}]" in text and "{" not in text:
            wordings[last.directed].questions.append(text.replace(f"[{group.names[0][0]}]", "{}"))
    classes = index.schema.classes
    for domain, wording in enumerate(wordings):
        counts = sum(
            (
                each
                for other, each in openings.items()
                if other == domain or classes[other] == classes[domain] > 0
            ),
            collections.Counter(),
        )
        wording.has_people = counts["who"] > counts.total() / 2
        nouns = [
            word
            for word, count in counts.most_common(3)
            if word != "who" and count > 1 and word != "does"
        ]
        wording.kinds = wording.kinds + [f"{noun[:-1]},{noun}" for noun in nouns]
    return wordings


def _follow_conventions(
    pairs: list[tuple[str, Layout]], groups: Sequence[WordingGroup]
) -> list[tuple[str, Layout]]:
    """Makes sampled chains drop the topic wherever real questions' chains of those hops all do."""
    forms: dict[tuple, set[tuple]] = collections.defaultdict(set)
    for group in groups:
        template = group.templates[0]
        if template[0] == Blank(0) and all(
            isinstance(x, Relation) or x is Keyword.DROP_TOPIC for x in template[1:]
        ):
            forms[tuple(x for x in template[1:] if isinstance(x, Relation))].add(template[1:])

    def rewrite_layout(layout: Layout) -> Layout:
        hops = tuple(itertools.takewhile(lambda x: isinstance(x, Relation), layout[1:]))
        rest = layout[1 + len(hops) :]
        if not isinstance(layout[0], Value) or len(forms[hops]) != 1 or Keyword.DROP_TOPIC in rest:
            return layout
        return (layout[0], *next(iter(forms[hops])), *rest)

    return [(text, rewrite_layout(layout)) for text, layout in pairs]
