"""Samples questions that rank, aggregate or group a set."""

from tfkg.qa.program.actions import Keyword, Relation, wrap_scope
from tfkg.qa.supervision.sampling.descriptions import DescriptionSampler, Sample
from tfkg.qa.supervision.sampling.phrasing import Phrase
from tfkg.qa.supervision.sampling.wordings import grade_adjective


class RankingSampler(DescriptionSampler):
    def ask_extreme(self) -> Sample:
        description = self.draw_many()
        has_people = self.wordings[description.domain].has_people
        if self.draw_boolean(0.55):
            phrase = self.name_extreme(
                description, self.rng.choice([2, 3, 3, 5, 10]) if self.draw_boolean(0.2) else 1
            )
            return self.word_request(phrase, has_people), phrase.actions
        (relation, is_counted), is_high = self.choose_measure(description), self.draw_boolean(0.6)
        ranking = wrap_scope(
            Keyword.ARGMAX if is_high else Keyword.ARGMIN,
            Relation(relation),
            *[Keyword.COUNT] * is_counted,
        )
        predicate = self.conjugate_predicate(
            self.make_extreme_condition(relation, is_counted, is_high), False
        )
        if (
            not is_counted
            and self.draw_boolean(0.4)
            and (adjective := self.describe_extreme(relation, is_high, False))
        ):
            predicate = f"is {self.choose_text('(the|)')} {adjective}"
        if description.source and self.draw_boolean(0.4):
            opening = f"which of {self.name_set(description, True).text}"
        elif (
            has_people
            and description.actions == [Relation(description.domain)]
            and self.draw_boolean(0.7)
        ):
            opening = "who"
        else:
            opening = self.choose_text("(which|what) ") + self.name_set(
                description, False
            ).text.removeprefix("the ")
        return f"{opening} {predicate}", self.rank_set(description, relation, ranking)

    def ask_aggregate(self) -> Sample:
        description = self.draw_many()
        relation = self.choose_option(self.list_relations(description.entity, True))
        words = {Keyword.MIN: "(earliest|first)", Keyword.MAX: "(latest|most recent|last)"}
        if not self.is_time[relation ^ 1]:
            words = {
                Keyword.MEAN: "(average|average|mean)",
                Keyword.SUM: "(total|total|combined|sum of the)",
                Keyword.MIN: "(minimum|lowest|smallest)",
                Keyword.MAX: "(maximum|highest|largest|greatest)",
            }
        aggregate, members = self.rng.choice(list(words)), self.name_set(description, True).text
        text = self.choose_text(
            f"the {words[aggregate]} {self.require_noun(relation)} "
            "(of|of|for|among|across) (all||) "
        )
        actions = self.rank_set(description, relation, [Relation(relation), aggregate])
        return self.word_request(Phrase(text + members, [])), actions

    def ask_groups(self) -> Sample:
        description = self.draw_many()
        relations = self.list_relations(description.entity, self.draw_boolean(0.15))
        key = self.choose_option(
            [
                each
                for each in relations
                if self.has_several_objects(each ^ 1)
                and not (description.source and each == description.domain)
            ]
        )
        noun, members = self.require_noun(key), self.name_set(description, True).text
        actions, draw = (
            self.rank_set(description, key, wrap_scope(Keyword.GROUP, Relation(key))),
            self.rng.random(),
        )
        if draw < 0.6:
            is_high = self.draw_boolean(0.8)
            actions += wrap_scope(Keyword.ARGMAX if is_high else Keyword.ARGMIN, Keyword.COUNT)
            degree = "most" if is_high else "least"
            gaps = self.wordings[description.domain].predicates if description.source else []
            if (
                description.source
                and gaps
                and not (description.conditions or description.prefix)
                and self.draw_boolean(0.5)
            ):
                verb_phrase = self.invert_clause(self.rng.choice(gaps), description.source)
                return self.choose_text(
                    f"which {noun} {verb_phrase} {degree} (often|frequently|)"
                ), actions
            if self.draw_boolean(0.5):
                return self.choose_text(
                    f"(which|what) {noun} (has|had) the {degree} "
                ) + members.removeprefix("the "), actions
            return self.word_request(
                Phrase(
                    self.choose_text(f"the {degree} (common|frequent) {noun} (of|among|in|for) ")
                    + members,
                    [],
                )
            ), actions
        each_key = self.choose_text(f"(per|by|for each|in each|for every) {noun}")
        actions.append(Keyword.KEY_COLUMN)
        if draw < 0.85:
            opening = self.choose_text("(how many|number of|count the|count)")
            return f"{opening} {members.removeprefix('the ')} {each_key}", actions + wrap_scope(
                Keyword.COLUMN, Keyword.COUNT
            )
        relation = self.choose_option(
            [
                each
                for each in self.list_relations(description.entity, True)
                if not self.is_time[each ^ 1]
            ]
        )
        word, aggregate = self.rng.choice(
            [("average", Keyword.MEAN), ("total", Keyword.SUM), ("maximum", Keyword.MAX)]
        )
        text = self.word_request(
            Phrase(f"the {word} {self.require_noun(relation)} of {members} {each_key}", [])
        )
        return text, actions + wrap_scope(Keyword.COLUMN, Relation(relation), aggregate)

    def ask_table(self) -> Sample:
        """A sorted list, or two columns."""
        description = self.draw_many()
        phrase = self.name_set(description, True)
        relation = self.choose_option(
            self.list_relations(description.entity, self.draw_boolean(0.7))
        )
        noun = self.require_noun(relation)
        if self.is_ordered[relation ^ 1] and self.draw_boolean(0.6):
            is_descending = self.draw_boolean(0.4)
            order = (
                "(descending|in descending order|from highest to lowest|highest first)"
                if is_descending
                else "(||ascending|in ascending order|lowest first)"
            )
            text = self.word_request(phrase) + self.choose_text(
                f" (sorted by|ordered by|in order of|by) {noun} {order}"
            )
            sort = wrap_scope(
                Keyword.SORT_DESCENDING if is_descending else Keyword.SORT_ASCENDING,
                Relation(relation),
            )
            return text, self.rank_set(description, relation, sort)
        text = self.word_request(phrase) + self.choose_text(f" (and|with|along with) their {noun}")
        return text, self.rank_set(
            description,
            relation,
            [Keyword.KEY_COLUMN, *wrap_scope(Keyword.COLUMN, Relation(relation))],
        )

    def ask_which_of_two(self) -> Sample:
        entity, _ = self.choose_entity()
        relation, is_high = (
            self.choose_option(self.list_relations(entity, True)),
            self.draw_boolean(0.6),
        )
        first, second = (
            self.name_entity(each, relation) for each in (entity, self.choose_subject(relation))
        )
        predicate = self.conjugate_predicate(
            self.make_extreme_condition(relation, False, is_high), False
        )
        ages = [("new", "old"), ("recent", "early")] * self.is_time[relation ^ 1]
        adjectives = self.wordings[relation].adjectives or ages
        if adjectives and self.draw_boolean(0.7):
            predicate = f"is {grade_adjective(self.rng.choice(adjectives)[not is_high], False)}"
        actions = [*first.actions, *wrap_scope(Keyword.OR, *second.actions)]
        actions += wrap_scope(Keyword.ARGMAX if is_high else Keyword.ARGMIN, Relation(relation))
        opening = (
            self.choose_text("(which|which one|who) ") + predicate + self.choose_text("(,|:|)")
        )
        return f"{opening} {first.text} or {second.text}", actions
