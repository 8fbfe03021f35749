"""Samples descriptions of sets: a chain of hops from a name, or a whole kind, with conditions."""

import dataclasses

from tfkg.qa.program.actions import Action, Keyword, Relation, Value, wrap_scope
from tfkg.qa.supervision.sampling.conditions import ConditionSampler, NoSampleError
from tfkg.qa.supervision.sampling.phrasing import Condition, Phrase
from tfkg.qa.supervision.sampling.wordings import inflect_noun

type Sample = tuple[str, list[Action]]


@dataclasses.dataclass
class Description:
    entity: int
    """A member of the set."""
    domain: int
    """A directed relation that the members have."""
    actions: list[Action]
    source: Phrase | None = None
    """What the last hop, `domain ^ 1`, starts from. None for a whole kind."""
    conditions: list[Condition] = dataclasses.field(default_factory=list)
    kind: str = ""
    """The noun that the layout's type requires, if it names one."""
    is_other: bool = False
    """Whether the topic is dropped."""
    prefix: str = ""
    """The wording of a condition that precedes the noun, and is not among `conditions`."""


class DescriptionSampler(ConditionSampler):
    def choose_entity(self) -> tuple[int, int]:
        """An entity that is no number or date, and a directed relation that it has."""
        domain = self.rng.randrange(2 * self.schema.relation_count)
        if (
            not self.schema.domain_sizes[domain]
            or self.is_ordered[domain]
            or not self.has_wording(domain)
        ):
            raise NoSampleError
        return self.choose_subject(domain), domain

    def describe_set(
        self, entity: int, domain: int, hop_count: int, condition_count: int
    ) -> Description:
        """A set that holds `entity`. With hops, the last one is the inverse of `domain`."""
        if hop_count:
            if self.is_ordered[domain ^ 1]:
                raise NoSampleError
            source = self.refer_to(self.choose_object(entity, domain), domain ^ 1, hop_count - 1)
            description = Description(
                entity, domain, [*source.actions, Relation(domain ^ 1)], source
            )
            returns = source.actions[1:] == [Relation(domain)]
            if returns and self.draw_boolean(0.6):
                description.is_other = True
                description.actions.append(Keyword.DROP_TOPIC)
        else:
            description = Description(entity, domain, [Relation(domain)])
        self._add_type(description)
        for _ in range(condition_count):
            condition = self.sample_condition(entity, domain if hop_count else None)
            if (
                condition.prefix
                and not description.prefix
                and self.draw_boolean(0.3 if condition.modifier else 0.7)
            ):
                description.prefix = condition.prefix
            else:
                description.conditions.append(condition)
            description.actions += condition.actions
        if not hop_count:
            self._choose_source(description)
        return description

    def draw_description(self, hop_weights: list[int], condition_weights: list[int]) -> Description:
        hop_count, condition_count = (
            self.rng.choices(range(len(weights)), weights)[0]
            for weights in (hop_weights, condition_weights)
        )
        entity, domain = self.choose_entity()
        if condition_count and hop_count and not self.has_several_objects(domain ^ 1):
            raise NoSampleError
        return self.describe_set(entity, domain, hop_count, condition_count)

    def draw_many(self) -> Description:
        description = self.draw_description([4, 6, 1], [3, 1])
        if description.source and not self.has_several_objects(description.domain ^ 1):
            raise NoSampleError
        return description

    def refer_to(self, entity: int, domain: int, hop_count: int) -> Phrase:
        """A noun phrase for a set that holds `entity`."""
        if not hop_count:
            if self.draw_boolean(0.05):  # An entity of the same class, which may lack the relation.
                entity = self.choose_subject(self.choose_option(self.list_relations(entity, False)))
            return self.name_entity(entity, domain)
        options = self.list_relations(entity, False)
        # A hop that the next one undoes is useful only where it widens the set.
        options = [
            each
            for each in options
            if each != domain or (self.has_several_objects(domain) and self.draw_boolean(0.3))
        ]
        relation = self.choose_option(options)
        if self.draw_boolean(0.15):
            return self.name_extreme(self.describe_set(entity, relation, hop_count - 1, 0))
        description = self.describe_set(entity, relation, hop_count, int(self.draw_boolean(0.25)))
        return self.name_set(
            description, self.has_several_objects(relation ^ 1) and self.draw_boolean(0.85)
        )

    def name_kind(self, description: Description, is_plural: bool) -> str:
        kind = description.kind
        noun = (
            inflect_noun(kind, is_plural)
            if kind
            else self.choose_kind(description.domain, is_plural)
        )
        if description.prefix.isalpha() and self.draw_boolean(0.45):
            return "other " * description.is_other + inflect_noun(description.prefix, is_plural)
        return f"{'other' * description.is_other} {description.prefix} {noun}"

    def name_set(self, description: Description, is_plural: bool, adjective: str = "") -> Phrase:
        """A noun phrase, in which `adjective` precedes the head noun."""
        source, relation = description.source, description.domain ^ 1
        has_people = self.wordings[description.domain].has_people
        kind = f"{adjective} {self.name_kind(description, is_plural)}"
        noun = (
            None
            if description.kind or description.prefix
            else self.choose_noun(relation, is_plural)
        )
        gaps = self.wordings[description.domain].predicates
        if source is None:
            text = f"the {kind}"
        elif noun and self.draw_boolean(0.8):
            noun = f"{adjective} {'other ' * description.is_other}{noun}"
            is_possessive = len(source.actions) < 3 and self.draw_boolean(0.35)
            text = (
                f"{source.text}'s {noun}"
                if is_possessive
                else f"the {noun} {self.choose_text('(of|of|of|for)')} {source.text}"
            )
        elif self._is_only_link(description) and self.draw_boolean(0.2):
            text = self.rng.choice(
                [
                    f"{source.text}'s {kind}",
                    f"the {source.text} {kind}",
                    f"the {kind} of {source.text}",
                ]
            )
        elif gaps and self.draw_boolean(0.5):
            verb = self.rng.choice(gaps).conjugate_verb(source.is_plural, self.is_past)
            text = f"the {kind} {self.choose_text('(that|that|which||)')} {source.text} {verb}"
        else:
            hop = Condition(self.choose_predicate(relation), source.text, [])
            text = f"the {kind} {self.attach_predicate(hop, is_plural, has_people)}"
        for index, condition in enumerate(description.conditions):
            conjunction = "(and|but)" if condition.is_negated else "(and|and|)"
            text += " " + self.choose_text(
                conjunction if index or (source and self.draw_boolean(0.2)) else ""
            )
            text += " " + self.attach_predicate(condition, is_plural, has_people)
        return Phrase(text, list(description.actions), is_plural)

    def ask_with(self, opening: str, description: Description, is_plural: bool) -> str:
        """A question that starts with `opening`, such as "which books", and goes on with a verb."""
        source, conditions = description.source, list(description.conditions)
        gaps = self.wordings[description.domain].predicates
        if source and gaps and self.draw_boolean(0.55):
            gap = self.rng.choice(gaps)
            if self.draw_boolean(0.15) and not conditions:
                return (
                    f"{source.text} {gap.conjugate_verb(source.is_plural, self.is_past)} {opening}"
                )
            verb_phrase = self.invert_clause(gap, source)
            clauses = (
                self.attach_predicate(condition, is_plural, False) for condition in conditions
            )
            return f"{opening} {verb_phrase} {' and '.join(clauses)}"
        if source:
            conditions.insert(
                0, Condition(self.choose_predicate(description.domain ^ 1), source.text, [])
            )
        if not conditions:
            ending = self.choose_text("(are there|exist|do we have|are listed|do you know)")
            return f"{opening} {ending}"
        if len(conditions) > 1 and conditions[-1].modifier and self.draw_boolean(0.4):
            last = conditions.pop()
            verb_phrases = " and ".join(
                self.conjugate_predicate(each, is_plural) for each in conditions
            )
            return f"{opening} {verb_phrases} {last.modifier}"
        if len(conditions) > 1 and self.draw_boolean(0.5):
            opening += " " + self.attach_predicate(conditions.pop(0), is_plural, False)
        conjunction = self.choose_text(
            " (and|but) " if conditions[-1].is_negated else " (and|and|and also) "
        )
        predicates = (self.conjugate_predicate(each, is_plural) for each in conditions)
        return f"{opening} {conjunction.join(predicates)}"

    def choose_measure(self, description: Description) -> tuple[int, bool]:
        """A relation to rank the members by, and whether its number of objects is the measure."""
        ordered = self.list_relations(description.entity, True)
        if ordered and self.draw_boolean(0.75):
            return self.rng.choice(ordered), False
        relations = self.list_relations(description.entity, False)
        return self.choose_option(list(filter(self.has_several_objects, relations))), True

    def rank_set(
        self, description: Description, relation: int, actions: list[Action]
    ) -> list[Action]:
        """The set's actions and then `actions`, which rank it by `relation`."""
        starts_anywhere = description.actions == [Relation(description.domain)]
        return [*([Relation(relation)] if starts_anywhere else description.actions), *actions]

    def name_extreme(self, description: Description, count: int = 1) -> Phrase:
        """The `count` members with the highest or lowest value of some measure."""
        (relation, is_counted), is_high = self.choose_measure(description), self.draw_boolean(0.6)
        is_time = self.is_time[relation ^ 1]
        measure: list[Action] = [Relation(relation), *[Keyword.COUNT] * is_counted]
        if count == 1:
            actions, number = (
                wrap_scope(Keyword.ARGMAX if is_high else Keyword.ARGMIN, *measure),
                "",
            )
        else:
            keyword = Keyword.SORT_DESCENDING if is_high else Keyword.SORT_ASCENDING
            actions = [*wrap_scope(keyword, *measure), Value(str(count)), Keyword.LIMIT]
            number = self.choose_text("(top||) ") + self.spell_count(count)
        adjective = (
            None
            if is_counted
            else self.describe_extreme(
                relation, is_high, is_time and self.is_main_time(description.entity, relation)
            )
        )
        if adjective and self.draw_boolean(0.8):
            text = self.name_set(description, count > 1, f"{number} {adjective}").text
        else:
            condition = self.make_extreme_condition(relation, is_counted, is_high)
            text = self.name_set(description, count > 1, number).text
            text += " " + self.attach_predicate(
                condition, count > 1, self.wordings[relation].has_people
            )
        return Phrase(text, self.rank_set(description, relation, actions), count > 1)

    def _add_type(self, description: Description) -> None:
        types = [
            item
            for item in self.list_items(description.entity)
            if item >= 2 * self.schema.relation_count and item % 2 == 0
        ]
        is_role = description.source and self.wordings[description.domain ^ 1].nouns
        is_mixed = not any(self.schema.covers_domain(each, description.domain) for each in types)
        if not types or (is_role and not is_mixed and self.draw_boolean(0.85)):
            return
        item = self.rng.choice(types)
        description.kind = self.rng.choice(self.wordings[item].kinds)
        if description.source is None:
            description.actions = [Relation(item)]
        elif self._needs_type(description.domain, Relation(item)):
            description.actions.append(Relation(item))

    def _choose_source(self, description: Description) -> None:
        """Starts from a name that the first condition holds. Failing that, a kind without a type
        is the domain of the relation that the condition tests."""
        kind, *rest = description.actions
        match rest:
            case [
                Keyword.HAS,
                Relation(relation),
                Value() as name,
                Keyword.EQUAL,
                Keyword.CLOSE,
                *later,
            ] if not self.is_ordered[relation ^ 1]:
                description.actions = [name, Relation(relation ^ 1)]
                description.actions += [kind] * self._needs_type(relation, kind) + later
            case [Keyword.HAS, Relation() as relation, *_] if not description.kind:
                description.actions[0] = relation

    def _needs_type(self, domain: int, kind: Action) -> bool:
        """A relation that is named as a table's column has subjects of one type only."""
        if not isinstance(kind, Relation) or kind.directed < 2 * self.schema.relation_count:
            return False
        return "." not in self.schema.names[domain // 2]

    def _is_only_link(self, description: Description) -> bool:
        """Whether "X's <kind>" is clear: a named X has just this relation to that class."""
        if description.source is None or len(description.source.actions) > 1:
            return False
        classes, relation = self.schema.classes, description.domain ^ 1
        source = self.choose_object(description.entity, description.domain)
        rivals = [
            each
            for each in self.list_relations(source, False)
            if classes[each ^ 1] == classes[relation ^ 1]
        ]
        return rivals == [relation] and bool(classes[relation ^ 1] != classes[relation])
