"""Samples questions that combine two sets."""

from tfkg.qa.program.actions import Action, Keyword, Relation, wrap_scope
from tfkg.qa.supervision.sampling.conditions import NoSampleError
from tfkg.qa.supervision.sampling.descriptions import Description, DescriptionSampler, Sample
from tfkg.qa.supervision.sampling.phrasing import Phrase


class CombinationSampler(DescriptionSampler):
    def ask_shared(self) -> Sample:
        entity, _ = self.choose_entity()
        relation = self.choose_option(
            [
                each
                for each in self.list_relations(entity, self.draw_boolean(0.1))
                if self.has_several_objects(each ^ 1)
            ]
        )
        name, kinds = self.name_entity(entity, relation), self.choose_kind(relation, True)
        shared = self.choose_noun(relation) or self.choose_kind(relation ^ 1, False)
        verb = self.choose_predicate(relation ^ 1).conjugate_verb(True, self.is_past)
        other = self.choose_kind(relation ^ 1, self.draw_boolean(0.5))
        clause = self.choose_text(
            f"(share (a|the|the same) {shared} with|have the same {shared} as|"
            f"have a {shared} in common with|{verb} the same {other} as|"
            f"{verb} {other} together with)"
        )
        actions: list[Action] = [
            *name.actions,
            Relation(relation),
            Relation(relation ^ 1),
            Keyword.DROP_TOPIC,
        ]
        if self.draw_boolean(0.6):
            opening = (
                "who (else|)"
                if self.wordings[relation].has_people
                else f"(which|what) (other||) {kinds}"
            )
            return f"{self.choose_text(opening)} {clause} {name.text}", actions
        last = self.choose_option(
            [
                each
                for each in self.list_relations(entity, self.draw_boolean(0.3))
                if each != relation
            ]
        )
        members = f"the {kinds} that {clause} {name.text}"
        if self.draw_boolean(0.5) and (questions := self.wordings[last].questions):
            return self.rng.choice(questions).replace("{}", members), [*actions, Relation(last)]
        phrase = Phrase(members, actions, True)
        description = Description(
            self.choose_object(entity, last), last ^ 1, [*actions, Relation(last)], phrase
        )
        opening = (
            "who"
            if self.wordings[last ^ 1].has_people
            else f"which {self.name_kind(description, True)}"
        )
        text = (
            self.ask_with(opening, description, True)
            if self.draw_boolean(0.6)
            else self.word_request(self.name_set(description, True))
        )
        return text, description.actions

    def ask_combination(self) -> Sample:
        """Two names with one relation, or one name with two relations."""
        entity, domain = self.choose_entity()
        if self.is_ordered[domain ^ 1]:
            raise NoSampleError
        source = self.choose_object(entity, domain)
        name = self.name_entity(source, domain ^ 1)
        opening = f"{self.choose_text('(which|what)')} {self.choose_kind(domain, True)}"
        actions: list[Action] = [*name.actions, Relation(domain ^ 1)]
        classes = self.schema.classes
        rivals = [
            each
            for each in self.list_relations(source, False)
            if each != domain ^ 1 and classes[each ^ 1] == classes[domain]
        ]
        if rivals and self.draw_boolean(0.8):
            rival, keyword = self.rng.choice(rivals), self.rng.choice([Keyword.HAS, Keyword.LACKS])
            actions += wrap_scope(keyword, Relation(rival ^ 1), *name.actions, Keyword.EQUAL)
            conjunction = self.choose_text(
                "(and|and also|as well as)"
                if keyword is Keyword.HAS
                else "(but not|but not|and not|but never)"
            )
            gaps, other_gaps = self.wordings[domain].predicates, self.wordings[rival ^ 1].predicates
            if gaps and other_gaps and self.draw_boolean(0.6):
                second = self.rng.choice(other_gaps).get_stem()
                if self.draw_boolean(0.4):
                    pronoun = self.choose_text("(he|she|they)")
                    negation = self.choose_text("(didn't|did not|didn't also)") * (
                        keyword is Keyword.LACKS
                    )
                    conjunction = self.choose_text(
                        f"(that|but|which) {pronoun} {negation or 'also'}"
                    )
                clause = self.invert_clause(self.rng.choice(gaps), name)
                return f"{opening} {clause} {conjunction} {second}", actions
            first, second = (
                self.choose_predicate(each).make_participle() for each in (domain ^ 1, rival)
            )
            if keyword is Keyword.LACKS and self.draw_boolean(0.3):
                ending = self.choose_text(f"(and|but) {second} someone else")
                return f"{opening} were {first} {name.text} {ending}", actions
            return f"{opening} were {first} {conjunction} {second} {name.text}", actions
        other = self.name_entity(self.choose_subject(domain ^ 1), domain ^ 1)
        connective = self.rng.choice(
            ["or", "or", "and", "but not"] if self.has_several_objects(domain) else ["or"]
        )
        if connective == "or":
            actions += wrap_scope(Keyword.OR, *other.actions, Relation(domain ^ 1))
        else:
            keyword = Keyword.HAS if connective == "and" else Keyword.LACKS
            actions += wrap_scope(keyword, Relation(domain), *other.actions, Keyword.EQUAL)
        prefix = {"or": "(either||)", "and": "(both|both|)"}.get(connective, "")
        names = Phrase(
            f"{self.choose_text(prefix)} {name.text} {connective} {other.text}",
            actions,
            connective == "and",
        )
        description = Description(entity, domain, actions, names)
        if connective == "and" and self.draw_boolean(0.3):
            names.text = f"{name.text} and {other.text} {self.choose_text('(both|together|)')}"
        if self.draw_boolean(0.2):
            return self.ask_with(f"how many {self.choose_kind(domain, True)}", description, True), [
                *actions,
                Keyword.COUNT,
            ]
        return self.ask_with(opening, description, True), actions
