"""A small English grammar for the parts of sampled training questions."""

import dataclasses
import random
import re

from tfkg.qa.program.actions import Action, Keyword
from tfkg.qa.supervision.sampling.wordings import Predicate, Wording, grade_adjective, inflect_noun

_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()
NUMBER_COMPARISONS = {
    Keyword.GREATER: "(more than|over|above|greater than|higher than|larger than|exceeding|>)",
    Keyword.LESS: "(less than|under|below|lower than|smaller than|fewer than|<)",
    Keyword.AT_LEAST: "(at least|no less than|not below|a minimum of)",
    Keyword.AT_MOST: "(at most|no more than|up to|not above|not more than)",
    Keyword.EQUAL: "(|exactly|equal to|of)",
}
TIME_COMPARISONS = {
    Keyword.GREATER: "(after|after|later than)",
    Keyword.LESS: "(before|before|earlier than|prior to)",
    Keyword.AT_LEAST: "(since|in or after|no earlier than|not before)",
    Keyword.AT_MOST: "(until|in or before|no later than|up to)",
    Keyword.EQUAL: "(in|in|in|during|in the year)",
}


@dataclasses.dataclass
class Phrase:
    text: str
    actions: list[Action]
    is_plural: bool = False


@dataclasses.dataclass
class Condition:
    """A test of the members of a set."""

    predicate: Predicate
    complement: str
    actions: list[Action]
    is_negated: bool = False
    modifier: str = ""
    """A form that follows a noun directly, where the predicate's participle would not do."""
    prefix: str = ""
    """A form that precedes the noun, as in "jazz albums"."""


class Phrasing:
    """Makes random choices for one question at a time."""

    def __init__(self, wordings: list[Wording], rng: random.Random) -> None:
        self.wordings, self.rng = wordings, rng
        self.is_past = False

    def choose_text(self, pattern: str) -> str:
        """`pattern`, with each `(a|b)` replaced by one of its alternatives."""
        count = 1
        while count:
            pattern, count = re.subn(
                r"\(([^()]*\|[^()]*)\)", lambda match: self.rng.choice(match[1].split("|")), pattern
            )
        return pattern

    def draw_boolean(self, probability: float) -> bool:
        return self.rng.random() < probability

    def spell_count(self, count: int) -> str:
        return (
            _NUMBER_WORDS[count]
            if count < len(_NUMBER_WORDS) and self.draw_boolean(0.5)
            else str(count)
        )

    def choose_noun(self, relation: int, is_plural: bool = False) -> str | None:
        nouns = self.wordings[relation].nouns
        return inflect_noun(self.rng.choice(nouns), is_plural) if nouns else None

    def choose_kind(self, domain: int, is_plural: bool) -> str:
        """A noun for the subjects of the directed relation `domain`."""
        wording = self.wordings[domain]
        kinds = wording.kinds + self.wordings[domain ^ 1].nouns
        fallback = ["person,people"] if wording.has_people else ["one", "thing", "item", "entity"]
        return inflect_noun(self.rng.choice(kinds or fallback), is_plural)

    def choose_predicate(self, relation: int) -> Predicate:
        """What is true of the result of `relation`, with the source as its complement."""
        own, inverse = self.wordings[relation], self.wordings[relation ^ 1]
        options = own.predicates * 5
        for noun in (inflect_noun(each, False) for each in own.nouns[:2]):
            options.append(Predicate(self.choose_text(f"(the|a|the) {noun} (of|of|for)")))
        for noun in (inflect_noun(each, False) for each in inverse.nouns[:2]):
            options.append(
                Predicate.parse_verb(self.choose_text(f"have,had,had (the|a|as|) {noun}"))
            )
        options = options or [each.make_passive() for each in inverse.predicates if each.forms]
        return self.rng.choice(options or [Predicate(self.choose_text("(linked|related) to"))])

    def describe_extreme(self, relation: int, is_high: bool, is_time: bool) -> str | None:
        """A superlative that precedes the noun, such as "longest" or "first"."""
        adjectives = self.wordings[relation].adjectives
        if adjectives and self.draw_boolean(0.8):
            return grade_adjective(self.rng.choice(adjectives)[not is_high], True)
        if is_time:
            return self.choose_text(
                "(last|latest|most recent|newest|final)"
                if is_high
                else "(first|first|earliest|oldest)"
            )
        return None

    def conjugate_predicate(self, condition: Condition, is_plural: bool) -> str:
        predicate, complement = condition.predicate, condition.complement
        if not condition.is_negated:
            return f"{predicate.conjugate_verb(is_plural, self.is_past)} {complement}"
        if self.draw_boolean(0.15) and predicate.forms:
            return f"never {predicate.conjugate_verb(is_plural, self.is_past)} {complement}"
        auxiliary = predicate.get_auxiliary(is_plural, self.is_past)
        return (
            self.choose_text(f"{auxiliary}( not| not|n't) ")
            + f"{predicate.get_stem()} {complement}"
        )

    def attach_predicate(self, condition: Condition, is_plural: bool, has_people: bool) -> str:
        """`condition` as a clause that follows a noun."""
        if condition.modifier and self.draw_boolean(0.75):
            return condition.modifier
        if self.draw_boolean(0.45):
            negation = "not " * condition.is_negated
            return f"{negation}{condition.predicate.make_participle()} {condition.complement}"
        pronoun = self.choose_text("(who|who|that)" if has_people else "(that|that|which)")
        return f"{pronoun} {self.conjugate_predicate(condition, is_plural)}"

    def invert_clause(self, predicate: Predicate, subject: Phrase) -> str:
        """The word order of a question: "did X write", "was X born in"."""
        auxiliary = predicate.get_auxiliary(subject.is_plural, self.is_past)
        if predicate.forms and self.draw_boolean(0.15):
            auxiliary = "have" if subject.is_plural else "has"
            return f"{auxiliary} {subject.text} {predicate.forms[2]} {predicate.rest}"
        return f"{auxiliary} {subject.text} {predicate.get_stem()}"

    def word_request(self, phrase: Phrase, has_people: bool = False) -> str:
        """A question or command that asks for a noun phrase."""
        verb = Predicate("").get_auxiliary(phrase.is_plural, self.is_past)
        pronoun = "who" if has_people else self.choose_text("(what|what|what|which)")
        if self.draw_boolean(0.55):
            return (
                f"{pronoun}'s {phrase.text}"
                if verb == "is" and pronoun != "which" and self.draw_boolean(0.15)
                else f"{pronoun} {verb} {phrase.text}"
            )
        if self.draw_boolean(0.25):
            return phrase.text.removeprefix("the ")
        if self.draw_boolean(0.06):
            return f"{phrase.text} {verb} {pronoun}"
        opening = "(list|name|show|show me|give me|find|tell me|get|return|"
        opening += "I need|I want to know|do you know)"
        return f"{self.choose_text(opening + ' (all|||)' * phrase.is_plural)} {phrase.text}"

    def decorate_question(self, question: str) -> str:
        """Adds the politeness, case and punctuation in which questions vary."""
        if self.draw_boolean(0.07):
            opening = "(please|can you tell me|could you tell me|hey,|"
            opening += "quick question:|so|ok|I wonder|do you know|tell me,)"
            question = f"{self.choose_text(opening)} {question}"
        elif self.draw_boolean(0.03):
            question += self.choose_text(
                " (please|again|exactly|, thanks|in the data|overall|altogether)"
            )
        question = " ".join(question.split())
        if self.draw_boolean(0.25):
            return question if "[" in question else question.lower()
        ending = self.choose_text("(?|?|?| ?|.|)")
        return (
            question[0].upper() + question[1:] if self.draw_boolean(0.75) else question
        ) + ending
