"""Samples questions that leave a hop unspoken, or that speak of one name twice."""

from tfkg.qa.program.actions import Action, Keyword, Relation, Value, wrap_scope
from tfkg.qa.program.features import Fit
from tfkg.qa.supervision.sampling.conditions import NoSampleError
from tfkg.qa.supervision.sampling.descriptions import Description, DescriptionSampler, Sample
from tfkg.qa.supervision.sampling.phrasing import Phrase
from tfkg.qa.supervision.sampling.wordings import Predicate, inflect_noun


class ElisionSampler(DescriptionSampler):
    def ask_past_object(self) -> Sample:
        """ "In which city was X born": the verb is one hop's, and the noun is the next hop's."""
        middle, domain = self.choose_entity()
        source = self.choose_object(middle, domain)
        name, own_relations = self.name_entity(source, domain ^ 1), self.list_items(source)
        last = self.choose_option(
            [
                each
                for each in self.list_relations(middle, False)
                if each != domain and each % 2 == 0 and each not in own_relations
            ]
        )
        actions: list[Action] = [*name.actions, Relation(domain ^ 1), Relation(last)]
        gap = self.choose_option(self.wordings[domain].predicates)
        is_count = self.has_several_objects(domain ^ 1) and self.draw_boolean(0.35)
        noun = self.require_noun(last, is_count or self.draw_boolean(0.5))
        opening = f"how many {noun}" if is_count else self.choose_text(f"(which|what) {noun}")
        text = f"{self.choose_text('(in||)')} {opening} {self.invert_clause(gap, name)}"
        return text, actions + [Keyword.COUNT] * is_count

    def ask_by_attribute(self) -> Sample:
        """ "Who lives in Y", where Y is an attribute of the hop's object and not that object."""
        entity, domain = self.choose_entity()
        self.choose_option(self.wordings[domain].predicates + self.wordings[domain ^ 1].predicates)
        middle = self.choose_object(entity, domain)
        attribute = self.choose_option(
            [
                each
                for each in self.list_relations(middle, False)
                if each != domain ^ 1 and each % 2 == 0
            ]
        )
        if self.schema.classes[attribute ^ 1] == self.schema.classes[domain ^ 1]:
            raise NoSampleError
        name = self.name_entity(self.choose_object(middle, attribute), attribute ^ 1)
        actions: list[Action] = [*name.actions, Relation(attribute ^ 1), Relation(domain ^ 1)]
        if self.draw_boolean(0.4):
            kind = self.choose_kind(attribute, self.draw_boolean(0.5))
            name.text = self.choose_text(f"(a {name.text} {kind}|{kind} (in|from|of) {name.text})")
        return self._ask_about(Description(entity, domain, actions, name))

    def ask_through_path(self) -> Sample:
        """ "Which guests booked X": only the type at the end of an implicit path is named."""
        first_type = 2 * self.schema.relation_count
        target = self.choose_option(list(range(first_type, len(self.wordings), 2)))
        entity, domain = self.choose_entity()
        actions: list[Action] = []
        if self.schema.get_fit(domain, target) == Fit.NONE:  # A literal needs its first hop named.
            actions, domain = [Relation(domain)], domain ^ 1
        if not (path := self.schema.find_implicit_path(domain, target)):
            raise NoSampleError
        name = self.name_entity(entity, domain ^ bool(actions))
        verbs = [each for hop in path for each in self.wordings[hop].predicates]
        verbs += [
            self.choose_predicate(self.rng.randrange(first_type)),
            Predicate(self.choose_text("(in|from|with)")),
        ]
        kinds = inflect_noun(self.rng.choice(self.wordings[target].kinds), True)
        actions = [*name.actions, *actions, Relation(target)]
        verb_phrase = f"{self.rng.choice(verbs).conjugate_verb(True, self.is_past)} {name.text}"
        if self.draw_boolean(0.3):
            return f"how many {kinds} {verb_phrase}", [*actions, Keyword.COUNT]
        return f"{self.choose_text('(which|what)')} {kinds} {verb_phrase}", actions

    def ask_about_event(self) -> Sample:
        """ "Who won the X race in 1990": conditions pick a node, and a hop leaves it."""
        entity, domain = self.choose_entity()
        description = self.describe_set(entity, domain, 0, 0)
        category = self.choose_option(
            [each for each in self.list_relations(entity, False) if self.is_category(each)]
        )
        description.prefix = self.names[self.choose_object(entity, category)]
        description.actions = [Value(description.prefix), Relation(category ^ 1)]
        times = [each for each in self.list_relations(entity, True) if self.is_time[each ^ 1]]
        if times and self.draw_boolean(0.65):
            description.conditions.append(self.sample_comparison(entity, self.rng.choice(times)))
            description.actions += description.conditions[0].actions
        phrase = (
            self.name_extreme(description)
            if self.draw_boolean(0.15)
            else self.name_set(description, False)
        )
        last = self.choose_option(
            [each for each in self.list_relations(entity, False) if each != category]
        )
        member = self.choose_object(entity, last)
        return self._ask_about(
            Description(member, last ^ 1, [*phrase.actions, Relation(last)], phrase)
        )

    def ask_whether_any(self) -> Sample:
        """ "Has X ever recorded a jazz album": whether a narrowed hop reaches anything."""
        entity, domain = self.choose_entity()
        description = self.describe_set(entity, domain, 1, 1)
        gap, kind = (
            self.choose_option(self.wordings[domain].predicates),
            self.name_kind(description, self.draw_boolean(0.4)),
        )
        assert description.source
        subject = Phrase(description.source.text + " ever" * self.draw_boolean(0.3), [])
        noun = self.choose_text(
            f"(a|any) {kind}" if description.prefix or self.draw_boolean(0.7) else "anything"
        )
        clauses = " ".join(
            self.attach_predicate(each, False, False) for each in description.conditions
        )
        return f"{self.invert_clause(gap, subject)} {noun} {clauses}", [
            *description.actions,
            Keyword.EXISTS,
        ]

    def ask_which_of(self) -> Sample:
        """ "Which of X's albums are jazz", or "apart from jazz, what has X recorded"."""
        entity, domain = self.choose_entity()
        if not self.has_several_objects(domain ^ 1):
            raise NoSampleError
        description = self.describe_set(entity, domain, 1, 0)
        condition = self.sample_condition(entity, domain)
        actions = description.actions + condition.actions
        members = self.name_set(description, True).text
        if self.draw_boolean(0.1):
            name = self.name_entity(entity, domain)
            exception = self.choose_text("(apart from|except|other than|besides) ") + name.text
            actions = description.actions + wrap_scope(Keyword.LACKS, *name.actions, Keyword.EQUAL)
            return f"{self.word_request(Phrase(members, [], True))} {exception}", actions
        if condition.is_negated and condition.prefix and self.draw_boolean(0.5):
            exception = (
                self.choose_text("(apart from|except|other than|excluding|besides) ")
                + condition.complement
            )
            request = self.word_request(Phrase(members, [], True))
            return self.rng.choice([f"{exception}, {request}", f"{request} {exception}"]), actions
        if self.draw_boolean(0.4):
            text = f"how many {self.choose_text('(of|)')} {members} "
            text += self.conjugate_predicate(condition, True)
            return text.replace("many  the ", "many "), [*actions, Keyword.COUNT]
        return f"which of {members} {self.conjugate_predicate(condition, True)}", actions

    def ask_by_number(self) -> Sample:
        """ "Who made booking 1042": a row is named by its kind and its key."""
        key = self.choose_option(
            [each for each, wording in enumerate(self.wordings) if wording.is_key]
        )
        entity = self.choose_subject(key)
        number = self.names[self.choose_object(entity, key)]
        kinds = [each for each in self.list_items(entity) if each >= 2 * self.schema.relation_count]
        actions = [
            Relation(kinds[0] if kinds else key),
            *wrap_scope(Keyword.HAS, Relation(key), Value(number), Keyword.EQUAL),
        ]
        phrase = Phrase(
            self.choose_text(f"{self.choose_kind(key, False)} (|||number|#|id) {number}"),
            actions,
        )
        last = self.choose_option(
            [each for each in self.list_relations(entity, self.draw_boolean(0.3)) if each != key]
        )
        member = self.choose_object(entity, last)
        return self._ask_about(Description(member, last ^ 1, [*actions, Relation(last)], phrase))

    def ask_direction(self) -> Sample:
        """One hop of a relation that joins things of one kind, where only words give direction."""
        classes = self.schema.classes
        domain = self.choose_option(
            [
                each
                for each in range(2 * self.schema.relation_count)
                if classes[each] == classes[each ^ 1] > 0 and self.has_wording(each)
            ]
        )
        description = self.describe_set(self.choose_subject(domain), domain, 1, 0)
        assert description.source
        name = description.source.text
        if (noun := self.choose_noun(domain)) and self.draw_boolean(0.3):
            forms = [
                f"whose {noun} is {name}",
                f"{self.choose_text('(who|what) is')} {name} "
                f"{self.choose_text('(the|a)')} {noun} of",
                f"{name} is the {noun} of {self.choose_text('(whom|who|what|which one)')}",
                f"who has {name} as {self.choose_text('(their|a|its)')} {noun}",
            ]
            return self.rng.choice(forms), [*description.source.actions, Relation(domain ^ 1)]
        if (noun := self.choose_noun(domain ^ 1, self.draw_boolean(0.4))) and self.draw_boolean(
            0.1
        ):
            return f"{name} {noun}", [*description.source.actions, Relation(domain ^ 1)]
        return self._ask_about(description)

    def _ask_about(self, description: Description) -> Sample:
        wording, is_plural = self.wordings[description.domain], self.draw_boolean(0.5)
        if self.draw_boolean(0.3) or not (
            wording.predicates or self.wordings[description.domain ^ 1].predicates
        ):
            return self.word_request(
                self.name_set(description, is_plural), wording.has_people
            ), description.actions
        if self.draw_boolean(0.15):
            opening = f"how many {self.name_kind(description, True)}"
            return self.ask_with(opening, description, True), [*description.actions, Keyword.COUNT]
        if not description.kind and self.draw_boolean(0.65 if wording.has_people else 0.3):
            return self.ask_with(
                "who" if wording.has_people else "what", description, False
            ), description.actions
        opening = f"{self.choose_text('(which|what)')} {self.name_kind(description, is_plural)}"
        return self.ask_with(opening, description, is_plural), description.actions
