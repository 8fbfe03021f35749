"""Finds the layouts that give training questions' answers.

Questions that differ only in their names share a *wording*. Layouts are proposed for a few
questions of each wording, and then tested on more of them, which rejects those that fit by chance.
"""

import collections
import dataclasses
import itertools
import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from tfkg.qa.data.questions import Question
from tfkg.qa.program.actions import Action, Layout, Relation, Value
from tfkg.qa.supervision.layout_evaluator import LayoutEvaluator
from tfkg.qa.supervision.path_search import PathSearch

MAX_WORDINGS = 5000
MAX_LINKED_QUESTIONS = 40_000
"""At most this many questions without brackets are used."""
PROBE_COUNT, VOTER_COUNT, TIE_VOTER_COUNT = 2, 12, 100
"""The number of a wording's questions for which layouts are proposed, on which they are tested,
and on which those that tie are tested again."""
MAX_PROPOSALS, MAX_LAYOUTS = 400, 4
MIN_VOTERS, MIN_MEAN_F1 = 4, 0.15
"""With this many voters, a layout needs only this mean F1, since the graph may lack facts."""
COMPLETE_F1 = 0.9
"""A wording that scores less than this on average is searched further."""
MIN_PRECISION = 0.7
"""Missing facts do not explain wrong answers, so this share of those found must be expected."""
MIN_FACT_LIMIT = 5000
_BRACKETED = re.compile(r"\[([^[\]]*(?:\[[^[\]]*\][^[\]]*)*)\]")


@dataclasses.dataclass(frozen=True)
class Blank:
    """Stands for the question's name at `position`."""

    position: int


type Template = tuple[Action | Blank, ...]


@dataclasses.dataclass
class WordingGroup:
    questions: list[Question] = dataclasses.field(default_factory=list)
    names: list[list[str]] = dataclasses.field(default_factory=list)
    templates: list[Template] = dataclasses.field(default_factory=list)
    """The best layouts so far, most probable first."""
    mean_f1: float = 0.0

    @property
    def is_explained(self) -> bool:
        return self.mean_f1 >= (MIN_MEAN_F1 if len(self.questions) >= MIN_VOTERS else 0.999)

    def make_template(self, index: int, layout: Layout) -> Template:
        names = self.names[index]
        return tuple(
            Blank(names.index(each.text))
            if isinstance(each, Value) and each.text in names
            else each
            for each in layout
        )

    def fill_template(self, index: int, template: Template) -> Layout:
        names = self.names[index]
        return tuple(Value(names[x.position]) if isinstance(x, Blank) else x for x in template)


def group_questions(
    questions: Sequence[Question], evaluator: LayoutEvaluator, get_kind: Callable[[Question], str]
) -> list[WordingGroup]:
    """Groups by `get_kind` where it gives a label, and otherwise by wording, in a random order."""
    shuffled = random.Random(0).sample(questions, len(questions))
    named = [(each, _BRACKETED.findall(each.text)) for each in shuffled]
    bare = [question for question, names in named if not names][:MAX_LINKED_QUESTIONS]
    named = [(question, names) for question, names in named if names]
    for question, sources in zip(bare, evaluator.list_sources(bare), strict=True):
        named.append((question, [each.text for each in sources if each.text in question.text][:1]))
    groups: dict[tuple[str, int], WordingGroup] = collections.defaultdict(WordingGroup)
    for question, names in named:
        wording = question.text
        for name in names:
            wording = wording.replace(f"[{name}]" if f"[{name}]" in wording else name, "[]", 1)
        group = groups[get_kind(question) or wording.lower(), len(names)]
        group.questions.append(question)
        group.names.append(names)
    return list(groups.values())[:MAX_WORDINGS]


def _remove_detours(template: Template) -> Iterator[Template]:
    """`template` without each pair of a hop and its inverse."""
    for index, (first, second) in enumerate(itertools.pairwise(template)):
        if isinstance(first, Relation) and second == Relation(first.directed ^ 1):
            yield template[:index] + template[index + 2 :]


class LayoutSearch:
    def __init__(self, evaluator: LayoutEvaluator, max_hops: int, max_facts: int) -> None:
        index = evaluator.reader.index
        self._evaluator, self._paths = evaluator, PathSearch(index, max_hops)
        self._scan_limit = min(max(MIN_FACT_LIMIT, int(index.schema.fact_counts.max())), max_facts)

    def search_paths(self, groups: Sequence[WordingGroup], refines: bool = False) -> None:
        """Improves `groups` with chains of hops or, if `refines`, with types and superlatives."""
        probes = [
            (group, index)
            for group in groups
            for index in range(len(group.questions[:PROBE_COUNT]))
        ]
        questions = [group.questions[index] for group, index in probes]
        all_sources = self._evaluator.list_sources(questions)
        answers = self._evaluator.find_entities(
            [x for q in questions for x in (q.answers[0], q.answers[-1])]
        )
        propose = self._paths.propose_refinements if refines else self._paths.propose_chains
        proposals = []
        for position, (question, sources) in enumerate(zip(questions, all_sources, strict=True)):
            group, index = probes[position]
            marked = {k: v for k, v in sources.items() if f"[{k.text}]" in question.text}
            named = marked or {k: v for k, v in sources.items() if k.text in question.text}
            is_count = len(question.answers) == 1 and re.fullmatch(r"\d{1,6}", question.answers[0])
            layouts = propose(
                dict(list(named.items())[:4]),
                answers[2 * position] + answers[2 * position + 1],
                int(question.answers[0]) if is_count else None,
            )
            proposals.append((group, index, list(dict.fromkeys(layouts))[:MAX_PROPOSALS]))
        self._select_templates(proposals, self._scan_limit if refines else MIN_FACT_LIMIT)

    def search_beams(self, groups: Sequence[WordingGroup]) -> None:
        """Improves `groups` with the layouts that the parser proposes."""
        beams = self._evaluator.propose_layouts([group.questions[0] for group in groups])
        self._select_templates(
            [(group, 0, beam) for group, beam in zip(groups, beams, strict=True)], self._scan_limit
        )

    def reject_imprecise(self, groups: Sequence[WordingGroup]) -> None:
        """Removes the templates of each group whose first one finds too many wrong answers."""
        voters = [
            (group, (question, group.fill_template(index, group.templates[0])))
            for group in groups
            if group.is_explained and group.mean_f1 < 0.999
            for index, question in enumerate(group.questions[:VOTER_COUNT])
        ]
        precisions, evaluator = collections.defaultdict(list), self._evaluator
        for index, answers, _ in evaluator.run_candidates([x for _, x in voters], self._scan_limit):
            group, (question, _) = voters[index]
            if answers:
                matches = evaluator.matcher.match_answers(question.answers, answers)
                precisions[id(group)].append(np.mean(matches))
        for group, _ in voters:
            if np.mean(precisions[id(group)] or 0) < MIN_PRECISION:
                group.templates, group.mean_f1 = [], 0.0

    def rank_templates(self, groups: Sequence[WordingGroup]) -> None:
        """Keeps the `MAX_LAYOUTS` of each group's templates that the parser prefers."""
        for group in groups:
            equals = set(group.templates)
            group.templates = [x for x in group.templates if equals.isdisjoint(_remove_detours(x))]
        popular = [x for x in groups if len(x.templates) > 1 and len(x.questions) > VOTER_COUNT]
        finalists = [(group, each) for group in popular for each in group.templates]
        for group in popular:
            group.templates, group.mean_f1 = [], 0.0
        self._count_votes(finalists, TIE_VOTER_COUNT, self._scan_limit)
        tied = [group for group in groups if len(group.templates) > 1]
        pairs = [(g.questions[0], g.fill_template(0, each)) for g in tied for each in g.templates]
        scores = iter(self._evaluator.score_candidates(pairs))
        for group in tied:
            ranked = sorted((-next(scores), index) for index in range(len(group.templates)))
            group.templates = [group.templates[index] for _, index in ranked[:MAX_LAYOUTS]]

    def _select_templates(
        self, proposals: Iterable[tuple[WordingGroup, int, list[Layout]]], max_facts: int
    ) -> None:
        triples = [
            (group, index, layout) for group, index, layouts in proposals for layout in layouts
        ]
        scores = self._evaluator.evaluate_candidates(
            [(group.questions[index], layout) for group, index, layout in triples], max_facts
        )
        totals: dict[int, collections.Counter] = collections.defaultdict(collections.Counter)
        for (group, index, layout), score in zip(triples, scores, strict=True):
            if score > 0:
                totals[id(group)][group.make_template(index, layout)] += score
        finalists = []
        for group in {id(group): group for group, _, _ in triples}.values():
            ranked = totals[id(group)].most_common(40 if len(group.questions) == 1 else 8)
            finalists += [(group, each) for each, total in ranked if total >= 0.6 * ranked[0][1]]
        self._count_votes(finalists, VOTER_COUNT, max_facts)

    def _count_votes(
        self, finalists: list[tuple[WordingGroup, Template]], max_voters: int, max_facts: int
    ) -> None:
        """Keeps in each group the templates with the highest mean F1 so far."""
        ballots = [
            (group.questions[index], group.fill_template(index, template))
            for group, template in finalists
            for index in range(len(group.questions[:max_voters]))
        ]
        votes, offset = np.maximum(self._evaluator.evaluate_candidates(ballots, max_facts), 0), 0
        for group, template in finalists:
            voter_count = len(group.questions[:max_voters])
            mean_f1, offset = (
                float(votes[offset : offset + voter_count].mean()),
                offset + voter_count,
            )
            if mean_f1 > group.mean_f1 + 1e-6:
                group.templates, group.mean_f1 = [], mean_f1
            if mean_f1 > group.mean_f1 - 1e-6 and template not in group.templates:
                group.templates.append(template)
