"""Samples questions with their layouts from a graph and the wordings of its relations."""

import contextlib
import functools
import random
from collections.abc import Callable

from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.program.actions import Keyword, Layout, Relation
from tfkg.qa.supervision.sampling.combining_questions import CombinationSampler
from tfkg.qa.supervision.sampling.conditions import NoSampleError
from tfkg.qa.supervision.sampling.descriptions import Sample
from tfkg.qa.supervision.sampling.elided_questions import ElisionSampler
from tfkg.qa.supervision.sampling.phrasing import Phrase
from tfkg.qa.supervision.sampling.ranking_questions import RankingSampler
from tfkg.qa.supervision.sampling.wordings import Wording, add_name_wordings, split_identifier
from tfkg.text.database import TYPE_RELATION

MAX_ATTEMPTS_PER_QUESTION = 20
MAX_QUESTION_WORDS = 32


def derive_wordings(index: GraphIndex) -> list[Wording]:
    """The wording of each directed item that its name alone suggests."""
    schema = index.schema
    wordings = [Wording() for _ in schema.classes]
    for item, name in enumerate(schema.names):
        if item < schema.relation_count:
            if name != TYPE_RELATION:
                add_name_wordings(name, wordings[2 * item], wordings[2 * item + 1])
            continue
        wordings[2 * item].kinds = [split_identifier(name) or name]
        for relation in range(2 * schema.relation_count):
            if schema.covers_domain(2 * item, relation):
                wordings[relation].kinds = wordings[2 * item].kinds
    return wordings


def sample_questions(
    index: GraphIndex,
    wordings: list[Wording],
    count: int,
    rng: random.Random,
    direction_share: float = 0.0,
) -> list[tuple[str, Layout]]:
    """At most `count` distinct questions, `direction_share` of them only about direction."""
    sampler, samples = _QuestionSampler(index, wordings, rng), {}
    for _ in range(count * MAX_ATTEMPTS_PER_QUESTION):
        with contextlib.suppress(NoSampleError):
            text, actions = sampler.sample_question(direction_share)
            if len(text.split()) <= MAX_QUESTION_WORDS:
                samples[sampler.decorate_question(text)] = tuple(actions)
        if len(samples) == count:
            break
    return list(samples.items())


class _QuestionSampler(ElisionSampler, RankingSampler, CombinationSampler):
    @functools.cached_property
    def _written_weights(self) -> list[float]:
        return [len(wording.questions) ** 0.6 for wording in self.wordings]

    def sample_question(self, direction_share: float) -> Sample:
        self.is_past, self.uses_brackets = self.draw_boolean(0.45), self.draw_boolean(0.12)
        if direction_share and self.draw_boolean(direction_share):
            return self.ask_direction()
        constructions: dict[Callable[[], Sample], float] = {
            self._ask_as_written: min(70, sum(self._written_weights)),
            self._ask_for_set: 34,
            self.ask_past_object: 13,
            self.ask_by_attribute: 9,
            self.ask_through_path: 30,
            self.ask_about_event: 12,
            self.ask_whether_any: 7,
            self.ask_which_of: 8,
            self.ask_by_number: 8,
            self.ask_direction: 13,
            self._ask_for_attribute: 14,
            self._ask_count: 10,
            self.ask_extreme: 16,
            self.ask_aggregate: 5,
            self._ask_yes_or_no: 7,
            self.ask_shared: 4,
            self.ask_combination: 10,
            self.ask_groups: 7,
            self.ask_table: 3,
            self.ask_which_of_two: 1.5,
            self._ask_unanswerable: 1,
        }
        return self.rng.choices(list(constructions), list(constructions.values()))[0]()

    def _ask_as_written(self) -> Sample:
        (relation,) = self.rng.choices(range(len(self.wordings)), self._written_weights)
        subject = self.refer_to(
            self.choose_subject(relation), relation, int(self.draw_boolean(0.15))
        )
        text = self.rng.choice(self.wordings[relation].questions).replace("{}", subject.text)
        return text, [*subject.actions, Relation(relation)]

    def _ask_for_set(self) -> Sample:
        description = self.draw_description([4, 12, 6, 2], [12, 6, 1])
        wording, source = self.wordings[description.domain], description.source
        if len(description.actions) == 1 and self.draw_boolean(0.8):
            raise NoSampleError
        is_plural = self.draw_boolean(
            0.85 if self.has_several_objects(description.domain ^ 1) or not source else 0.15
        )
        hop = self.wordings[description.domain ^ 1]
        has_only_nouns = source and hop.nouns and not (hop.predicates or wording.predicates)
        if self.draw_boolean(0.9 if has_only_nouns else 0.4):
            return self.word_request(
                self.name_set(description, is_plural), wording.has_people
            ), description.actions
        if (
            source
            and not (description.is_other or description.prefix)
            and self.draw_boolean(0.6 if wording.has_people else 0.2)
        ):
            actions = [*source.actions, Relation(description.domain ^ 1)]
            actions += [
                action for condition in description.conditions for action in condition.actions
            ]
            return self.ask_with(
                "who" if wording.has_people else "what", description, False
            ), actions
        opening = f"{self.choose_text('(which|what)')} {self.name_kind(description, is_plural)}"
        return self.ask_with(opening, description, is_plural), description.actions

    def _ask_for_attribute(self) -> Sample:
        entity, domain = self.choose_entity()
        relation = self.choose_option(self.list_relations(entity, True))
        subject = self.refer_to(entity, domain, self.rng.choices([0, 1, 2], [6, 3, 1])[0])
        wording, events = self.wordings[relation], self.wordings[relation ^ 1].predicates
        verb = "are" if subject.is_plural else "is"
        options = [question.replace("{}", subject.text) for question in wording.questions[:9]]
        if self.is_time[relation ^ 1]:
            opening = self.choose_text("(when|when|what year|in which year|in what year)")
            options += [f"{opening} {self.invert_clause(event, subject)}" for event in events]
        else:
            options += [f"how {high} {verb} {subject.text}" for high, _ in wording.adjectives]
            ending = f"{self.choose_text('(does|did)')} {subject.text} have"
            options += [
                f"how many {unit} {self.choose_text(f'({ending}|are in {subject.text})')}"
                for unit in wording.units
            ]
        if not options or self.draw_boolean(0.45):
            noun = self.require_noun(relation, subject.is_plural)
            text = (
                f"the {noun} of {subject.text}"
                if self.draw_boolean(0.7)
                else f"{subject.text}'s {noun}"
            )
            options = [self.word_request(Phrase(text, [], subject.is_plural))]
        return self.rng.choice(options), [*subject.actions, Relation(relation)]

    def _ask_count(self) -> Sample:
        description = self.draw_description([3, 6, 2], [6, 3, 1])
        if self.draw_boolean(0.7):
            opening = self.choose_text("how many (|||||different|distinct) ") + self.name_kind(
                description, True
            )
            if (
                description.source
                and not (description.conditions or description.prefix or description.is_other)
                and self.draw_boolean(0.45)
            ):
                noun = self.require_noun(description.domain ^ 1, True)
                auxiliary = self.choose_text("(does|did)")
                text = f"how many {noun} {auxiliary} {description.source.text} have"
                return text, [
                    *description.source.actions,
                    Relation(description.domain ^ 1),
                    Keyword.COUNT,
                ]
            return self.ask_with(opening, description, True), [*description.actions, Keyword.COUNT]
        phrase = self.name_set(description, True).text
        opening = self.choose_text(
            "(count|(what is|give me|find|) the (total||) number of|number of)"
        )
        return f"{opening} {phrase.removeprefix('the ')}", [*description.actions, Keyword.COUNT]

    def _ask_yes_or_no(self) -> Sample:
        entity, domain = self.choose_entity()
        if self.draw_boolean(0.15):
            description = self.draw_description([2, 5], [1, 2])
            members = self.name_set(description, True).text.removeprefix("the ")
            return f"{self.choose_text('(are|were) there (any|any|)')} {members}", [
                *description.actions,
                Keyword.EXISTS,
            ]
        subject = self.refer_to(entity, domain, int(self.draw_boolean(0.1)))
        condition = self.sample_condition(entity, None)
        if condition.actions[0] is Keyword.LACKS:
            raise NoSampleError
        text = f"{self.invert_clause(condition.predicate, subject)} {condition.complement}"
        if self.draw_boolean(0.06):
            predicate = self.conjugate_predicate(condition, subject.is_plural)
            text = f"is it true that {subject.text} {predicate}"
        return text, [*subject.actions, *condition.actions, Keyword.EXISTS]

    def _ask_unanswerable(self) -> Sample:
        """A question about a reason or a manner, which no relation holds."""
        entity, domain = self.choose_entity()
        subject, condition = self.name_entity(entity, domain), self.sample_condition(entity, None)
        text = self.invert_clause(condition.predicate, subject)
        text += f" {condition.complement}" * self.draw_boolean(0.5)
        return f"{self.choose_text('(why|why|how|for what reason|how often)')} {text}", [
            Keyword.REFUSE
        ]
