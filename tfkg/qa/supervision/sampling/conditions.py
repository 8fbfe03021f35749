"""Samples names and conditions that hold for an entity, each with its wording and its actions."""

import random
import re

import babel.dates
import numpy as np

from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.literals import DAY, LOCALE, MONTH, YEAR
from tfkg.qa.program.actions import Action, Keyword, Relation, Value, wrap_scope
from tfkg.qa.supervision.sampling.phrasing import (
    NUMBER_COMPARISONS,
    TIME_COMPARISONS,
    Condition,
    Phrase,
    Phrasing,
)
from tfkg.qa.supervision.sampling.wordings import (
    Predicate,
    Wording,
    grade_adjective,
    pluralize_noun,
)

HAVE = Predicate.parse_verb("have,had,had")
MAX_NAME_LENGTH = 60
MAX_CATEGORY_COUNT = 9
"""The objects of a relation that has at most this many are also used as adjectives and nouns."""


class NoSampleError(Exception):
    """The graph or the wordings do not support the construction that was drawn."""


class ConditionSampler(Phrasing):
    def __init__(self, index: GraphIndex, wordings: list[Wording], rng: random.Random) -> None:
        super().__init__(wordings, rng)
        self.schema, self._slots, self.names = index.schema, index.slots, index.graph.entities
        self._numbers = index.numbers().numpy()
        self.is_ordered = index.schema.is_ordered
        entities, relations, _ = index.slots.list_stated_keys()
        order = np.argsort(relations, kind="stable")
        self._subjects = np.split(entities[order], np.cumsum(index.schema.domain_sizes)[:-1])
        self.is_time = [
            bool(
                is_date
                or (is_number and 1000 <= np.nanmedian(self._numbers[subjects[:99]]) <= 2100)
            )
            for is_date, is_number, subjects in zip(
                index.schema.is_date, index.schema.is_number, self._subjects, strict=True
            )
        ]
        self.uses_brackets = False

    def choose_option[T](self, options: list[T]) -> T:
        if not options:
            raise NoSampleError
        return self.rng.choice(options)

    def require_noun(self, relation: int, is_plural: bool = False) -> str:
        return self.choose_option(
            [each for each in [self.choose_noun(relation, is_plural)] if each]
        )

    def choose_subject(self, relation: int) -> int:
        subjects = self._subjects[relation]
        return int(subjects[self.rng.randrange(len(subjects))])

    def list_items(self, entity: int) -> list[int]:
        start, end = self._slots.get_key_range(entity)
        keys = self._slots.keys[start:end][self._slots.stated_counts[start:end] > 0]
        return (keys % self._slots.directed_count).tolist()

    def list_relations(self, entity: int, is_ordered: bool) -> list[int]:
        """The directed relations of `entity` that do, or do not, lead to numbers or dates."""
        return [
            relation
            for relation in self.list_items(entity)
            if relation < 2 * self.schema.relation_count
            and self.is_ordered[relation ^ 1] == is_ordered
            and self.has_wording(relation)
            and not self.wordings[relation].is_key
        ]

    def has_wording(self, relation: int) -> bool:
        directions = self.wordings[relation], self.wordings[relation ^ 1]
        return any(wording.nouns or wording.predicates for wording in directions)

    def choose_object(self, entity: int, relation: int) -> int:
        key = self._slots.keys.searchsorted(entity * self._slots.directed_count + relation)
        offset = self.rng.randrange(self._slots.stated_counts[key])
        return int(self._slots.values[self._slots.splits[key] + offset])

    def is_category(self, relation: int) -> bool:
        """Whether the relation has few objects, or at most 50 that are each used often."""
        size, fact_count = self.schema.domain_sizes[relation ^ 1], self.schema.fact_counts[relation]
        limit = max(MAX_CATEGORY_COUNT, min(50, fact_count // 50))
        return relation % 2 == 0 and size <= limit

    def has_several_objects(self, relation: int) -> bool:
        return bool(self.schema.fact_counts[relation] > 1.1 * self.schema.domain_sizes[relation])

    def name_entity(self, entity: int, domain: int) -> Phrase:
        """The entity's name: mostly as it is, sometimes in part, and sometimes misspelled."""
        name, is_partial = (
            self.names[entity].replace("_", " " if self.draw_boolean(0.7) else "_"),
            False,
        )
        if len(name) > MAX_NAME_LENGTH or re.search(r"[][{}|]", name):
            raise NoSampleError
        if self.draw_boolean(0.025) and len(name) > 4:
            position = self.rng.randrange(1, len(name) - 1)
            name = name[:position] + self.rng.choice("aeiouxz") + "k" + name[position + 1 :]
        elif (
            self.wordings[domain].has_people
            and re.fullmatch(r"\w+( \w+\.?)? \w{4,}", name)
            and self.draw_boolean(0.15)
        ):
            name, is_partial = name.split()[-1], True
        text = (
            f"[{name}]" if self.uses_brackets else f'"{name}"' if self.draw_boolean(0.04) else name
        )
        if self.draw_boolean(0.12) and (kinds := self.wordings[domain].kinds):
            text = (
                self.choose_text(
                    f"(the|the|) {self.rng.choice(kinds).partition(',')[0]} (|||called|named) "
                )
                + text
            )
        return Phrase(text, [Value(name, is_partial)])

    def sample_condition(self, entity: int, used_relation: int | None) -> Condition:
        draw = self.rng.random()
        if draw < 0.42 and (relations := self.list_relations(entity, True)):
            weights = [1 + self.is_time[each ^ 1] for each in relations]
            return self.sample_comparison(entity, self.rng.choices(relations, weights)[0])
        relations = self.list_relations(entity, False)
        relations = [each for each in relations if each != used_relation] or relations
        relation = self.choose_option(relations + 2 * list(filter(self.is_category, relations)))
        if draw < 0.86:
            return self.sample_equality(entity, relation, self.draw_boolean(0.25))
        if draw < 0.93 or not self.has_several_objects(relation):
            return self._sample_presence(relation)
        return self._sample_count(relation)

    def sample_equality(self, entity: int, relation: int, is_negated: bool) -> Condition:
        name = self.name_entity(self.choose_object(entity, relation), relation ^ 1)
        actions, text = [Relation(relation), *name.actions, Keyword.EQUAL], name.text
        if self.draw_boolean(0.1):
            other = self.name_entity(self.choose_subject(relation ^ 1), relation ^ 1)
            actions += [Keyword.OTHERWISE, Relation(relation), *other.actions, Keyword.EQUAL]
            text += f" or {other.text}"
        modifier = ""
        if (noun := self.choose_noun(relation)) and self.draw_boolean(0.4):
            positive = f"(with (the|) {noun}|whose {noun} is|where the {noun} is) "
            negative = f"(without the {noun}|whose {noun} (is not|isn't)|with a {noun} other than) "
            modifier = self.choose_text(negative if is_negated else positive) + text
        actions = wrap_scope(Keyword.LACKS if is_negated else Keyword.HAS, *actions)
        if (
            self.is_category(relation)
            and len(actions) == 5
            and isinstance(value := actions[2], Value)
            and self.draw_boolean(0.65)
        ):
            noun = value.text.lower() if self.draw_boolean(0.7) else value.text
            text = self.rng.choice([noun, f"a {noun}", pluralize_noun(noun), f"in {noun}"])
            return Condition(
                Predicate(""), text, actions, is_negated, prefix="non-" * is_negated + noun
            )
        return Condition(self.choose_predicate(relation ^ 1), text, actions, is_negated, modifier)

    def sample_comparison(self, entity: int, relation: int) -> Condition:
        wording, is_time = self.wordings[relation], self.is_time[relation ^ 1]
        value = self._spell_value(self.choose_object(entity, relation), relation)
        operator = self.rng.choices(
            list(NUMBER_COMPARISONS), [4, 4, 1.5, 1.5, 4 if is_time else 1]
        )[0]
        comparison = self.choose_text(
            (TIME_COMPARISONS if is_time else NUMBER_COMPARISONS)[operator]
        )
        actions: list[Action] = [Value(value), operator]
        is_strict = operator in (Keyword.GREATER, Keyword.LESS)
        if self.draw_boolean(0.1):
            other = self._spell_value(self.choose_subject(relation ^ 1), relation)
            actions = [Value(value), Keyword.AT_LEAST, Value(other), Keyword.AT_MOST]
            comparison, is_strict = "", False
            value = self.choose_text(
                f"(between {value} and|between {value} and|from {value} to) {other}"
            )
        elif not is_strict and operator is not Keyword.EQUAL and self.draw_boolean(0.4):
            suffixes = (
                ("(or earlier|or before)", "(or later|onwards|on|or after)")
                if is_time
                else ("(or less|or fewer|or below)", "(or more|or higher|or above|and up)")
            )
            comparison = self.choose_text("(in|from)") if is_time else ""
            value += " " + self.choose_text(suffixes[operator is Keyword.AT_LEAST])
        elif is_strict and self.draw_boolean(0.15):
            name = self.name_entity(self.choose_subject(relation), relation)
            actions = [*wrap_scope(Keyword.SUBQUERY, *name.actions, Relation(relation)), operator]
            value = name.text
        elif is_strict and not is_time and self.draw_boolean(0.06):
            mean = wrap_scope(
                Keyword.SUBQUERY, Relation(relation), Relation(relation), Keyword.MEAN
            )
            actions, value = [*mean, operator], self.choose_text("(the|) average")
        actions = wrap_scope(Keyword.HAS, Relation(relation), *actions)
        has_unit = wording.units and isinstance(actions[2], Value) and self.draw_boolean(0.6)
        unit = f" {self.rng.choice(wording.units)}" if has_unit else ""
        if is_strict and wording.adjectives and self.draw_boolean(0.2 if is_time else 0.6):
            adjective = self.rng.choice(wording.adjectives)[operator is Keyword.LESS]
            return Condition(
                Predicate(f"{grade_adjective(adjective, False)} than"), value + unit, actions
            )
        text, events = f"{comparison} {value}", self.wordings[relation ^ 1].predicates
        if is_time and self.draw_boolean(0.8):
            if self.is_main_time(entity, relation) and self.draw_boolean(0.4 if events else 0.8):
                is_year = operator is Keyword.EQUAL and value.isdecimal() and bool(comparison)
                complement = value if is_year else text
                predicate = Predicate(self.choose_text("(from|from|dated)"))
                modifier = text if self.draw_boolean(0.7) else f"from {complement}"
                return Condition(predicate, complement, actions, False, modifier, value * is_year)
            if events:
                return Condition(self.rng.choice(events), text, actions)
        if not unit or self.draw_boolean(0.4):
            text = self.choose_text(f"(a|a|) {self.require_noun(relation)} (of||) ") + text
        return Condition(HAVE, text + unit, actions, modifier=f"with {text}{unit}")

    def is_main_time(self, entity: int, relation: int) -> bool:
        return [each for each in self.list_relations(entity, True) if self.is_time[each ^ 1]] == [
            relation
        ]

    def make_extreme_condition(self, relation: int, is_counted: bool, is_high: bool) -> Condition:
        """The wording of a superlative as a predicate. It has no actions."""
        events, units = self.wordings[relation ^ 1].predicates, self.wordings[relation].units
        amount = self.choose_text("(the|the|) " + ("most" if is_high else "(fewest|least)"))
        if is_counted and self.draw_boolean(0.15):
            amount = self.choose_text(
                "the (highest|largest)" if is_high else "the (lowest|smallest)"
            )
            amount += " number of"
        if is_counted and not (self.wordings[relation].nouns and self.draw_boolean(0.6)):
            text = f"{amount} {self.choose_kind(relation ^ 1, True)}"
            return Condition(self.choose_predicate(relation ^ 1), text, [])
        if self.is_time[relation ^ 1]:
            degree = self.choose_text(
                "(last|latest|most recently)" if is_high else "(first|earliest)"
            )
            if events and self.draw_boolean(0.7):
                return Condition(self.rng.choice(events), degree, [])
            text = f"the {degree.removesuffix('ly')} {self.require_noun(relation)}"
        elif is_counted:
            text = f"{amount} {self.require_noun(relation, True)}"
        elif units and self.draw_boolean(0.3):
            text = f"{amount} {self.rng.choice(units)}"
        else:
            high, low = (
                "(highest|largest|greatest|biggest|maximum|most|best|top)",
                "(lowest|smallest|least|minimum)",
            )
            text = f"the {self.choose_text(high if is_high else low)} {self.require_noun(relation)}"
        return Condition(HAVE, text, [], modifier=f"with {text}")

    def _sample_presence(self, relation: int) -> Condition:
        is_negated = self.draw_boolean(0.65)
        actions = wrap_scope(Keyword.LACKS if is_negated else Keyword.HAS, Relation(relation))
        if (noun := self.choose_noun(relation, self.draw_boolean(0.5))) and self.draw_boolean(0.7):
            text = self.choose_text("no " if is_negated else "(a|any|at least one|some) ") + noun
            modifier = (
                self.choose_text(f"without (a|any|) {noun}")
                if is_negated and self.draw_boolean(0.5)
                else f"with {text}"
            )
            return Condition(HAVE, text, actions, modifier=modifier)
        kind = self.choose_kind(relation ^ 1, False)
        text = self.choose_text(f"(any {kind}|a {kind}|anything|anyone)")
        return Condition(self.choose_predicate(relation ^ 1), text, actions, is_negated)

    def _sample_count(self, relation: int) -> Condition:
        count, operator = (
            self.rng.choice([1, 2, 2, 3, 4, 5, 10, 20]),
            self.rng.choice(list(NUMBER_COMPARISONS)),
        )
        comparison = {Keyword.GREATER: "(more than|over)", Keyword.LESS: "(fewer|less) than"}.get(
            operator, NUMBER_COMPARISONS[operator]
        )
        text = f"{self.choose_text(comparison).removeprefix('of')} {self.spell_count(count)}"
        actions = wrap_scope(
            Keyword.HAS, Relation(relation), Keyword.COUNT, Value(str(count)), operator
        )
        if (noun := self.choose_noun(relation, count > 1)) and self.draw_boolean(0.6):
            return Condition(HAVE, f"{text} {noun}", actions, modifier=f"with {text} {noun}")
        text += " " + self.choose_kind(relation ^ 1, count > 1)
        return Condition(self.choose_predicate(relation ^ 1), text, actions)

    def _spell_value(self, entity: int, relation: int) -> str:
        number = float(self._numbers[entity])
        if np.isnan(number):
            raise NoSampleError
        if self.schema.is_date[relation ^ 1]:
            year, month, day = (
                int(number // YEAR),
                int(number // MONTH % 100),
                int(number // DAY % 100),
            )
            if not (month and day) or self.draw_boolean(0.65):
                return str(year)
            name = babel.dates.get_month_names(locale=LOCALE)[month]
            return self.rng.choice(
                [
                    f"{name} {year}",
                    f"{name} {day}, {year}",
                    f"{day} {name} {year}",
                    f"{year}-{month:02}-{day:02}",
                ]
            )
        if not self.is_time[relation ^ 1] and self.draw_boolean(0.7):
            number = float(f"{number:.2g}")
            if number >= 1e6 and self.draw_boolean(0.6):
                return f"{number / 1e6:g} million"
            if number >= 1e4 and self.draw_boolean(0.4):
                return f"{number:,.0f}"
        return f"{number:.12g}"
