"""The English wordings of relations, from which training questions are sampled.

Only the generation of training data uses this module. Its inflection is approximate, and the
resulting noise is harmless.
"""

import dataclasses
import re

_PREPOSITION = r"(?:by|in|of|to|at|on|for|from|with|as|after|into|through|under|about)"


@dataclasses.dataclass(frozen=True)
class Predicate:
    """A verb phrase that lacks its complement, such as "reports to" or "is born in"."""

    rest: str
    forms: tuple[str, str, str] | None = None
    """The verb's base, past and participle, or None for "be"."""

    @classmethod
    def parse_verb(cls, text: str) -> Predicate:
        """Reads "work on" or "write,wrote,written"."""
        verb, _, rest = text.partition(" ")
        base, *irregular = verb.split(",")
        past = re.sub(r"(?<=[^aeiou])y$", "i", base).removesuffix("e") + "ed"
        past = re.sub(r"^([^aeiou]+[aeiou]([bgmnprt]))ed$", r"\1\2ed", past)
        return cls(rest, (base, irregular[0], irregular[1]) if irregular else (base, past, past))

    def make_passive(self) -> Predicate:
        assert self.forms
        return Predicate(f"{self.forms[2]} {self.rest} by")

    def get_auxiliary(self, is_plural: bool, is_past: bool) -> str:
        auxiliaries = ("does do did did" if self.forms else "is are was were").split()
        return auxiliaries[2 * is_past + is_plural]

    def get_stem(self) -> str:
        """What follows the auxiliary."""
        return f"{self.forms[0]} {self.rest}" if self.forms else self.rest

    def conjugate_verb(self, is_plural: bool, is_past: bool) -> str:
        if not self.forms:
            return f"{self.get_auxiliary(is_plural, is_past)} {self.rest}"
        present = (
            self.forms[0] if is_plural else pluralize_noun(self.forms[0]).replace("haves", "has")
        )
        return f"{self.forms[1] if is_past else present} {self.rest}"

    def make_participle(self) -> str:
        """The form that follows a noun: "born in", "reporting to"."""
        return (
            f"{re.sub('ie$', 'y', self.forms[0]).removesuffix('e')}ing {self.rest}"
            if self.forms
            else self.rest
        )


@dataclasses.dataclass
class Wording:
    """The ways to speak of what one directed relation leads to from an entity X."""

    nouns: list[str] = dataclasses.field(default_factory=list)
    """The result is "the <noun> of X"."""
    predicates: list[Predicate] = dataclasses.field(default_factory=list)
    """The result "<predicate> X"."""
    questions: list[str] = dataclasses.field(default_factory=list)
    """Whole questions, with `{}` for X."""
    adjectives: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    """What X is if the result is high, and if it is low."""
    units: list[str] = dataclasses.field(default_factory=list)
    kinds: list[str] = dataclasses.field(default_factory=list)
    """Nouns for the entities that have this relation, if any are known."""
    has_people: bool = False
    """Whether those entities are people."""
    is_key: bool = False
    """Whether the relation gives each of them an identifying number."""


def pluralize_noun(noun: str) -> str:
    """The plural of "child,children", or of a regular noun."""
    singular, _, plural = noun.partition(",")
    head, preposition, rest = singular.partition(" of ")
    if plural or re.search(r"[^su]s$", head):
        return plural or singular
    head = re.sub(r"(?<=[^aeiou])y$", "ie", head)
    return head + ("es" if re.search(r"(s|x|sh|ch|go|do)$", head) else "s") + preposition + rest


def inflect_noun(noun: str, is_plural: bool) -> str:
    return pluralize_noun(noun) if is_plural else noun.partition(",")[0]


def grade_adjective(adjective: str, is_superlative: bool) -> str:
    if adjective in ("good", "bad"):
        return {"good": ("better", "best"), "bad": ("worse", "worst")}[adjective][is_superlative]
    if adjective.startswith(("highly ", "poorly ")):
        degree = "high" if adjective.startswith("highly") else "low"
        return f"{grade_adjective(degree, is_superlative)} {adjective.split()[1]}"
    if adjective.startswith("un"):
        return f"{'least' if is_superlative else 'less'} {adjective[2:]}"
    if len(adjective) > 5 or adjective.endswith("ed"):
        return f"{'most' if is_superlative else 'more'} {adjective}"
    stem = re.sub(r"^([^aeiou][aeiou]([gt]))$", r"\1\2", re.sub("y$", "i", adjective))
    return stem.removesuffix("e") + ("est" if is_superlative else "er")


def split_identifier(name: str) -> str:
    """The words of the last component of a name such as `film.releaseDate`, in lower case."""
    last_component = re.split(r"\.|/|__", name.strip("_./"))[-1]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", last_component).replace("_", " ")
    return " ".join(words.lower().split())


def add_name_wordings(name: str, forward: Wording, backward: Wording) -> None:
    """Adds what a relation's name or alias says by its grammatical shape."""
    phrase = re.sub(r"^(is|was|are) ", "", split_identifier(name))
    verb, _, rest = phrase.partition(" ")
    if match := re.fullmatch(r"(\w+(?:ed|en)) by", phrase):
        base = re.sub(r"(.)\1$", r"\1", match[1][:-2]) if match[1].endswith("en") else match[1][:-2]
        forward.predicates.append(Predicate("", (base, match[1], match[1])))
        backward.predicates.append(Predicate(phrase))
    elif re.fullmatch(r"\w+[^sui]s", verb) and re.fullmatch(_PREPOSITION, rest) and verb != "has":
        backward.predicates.append(Predicate.parse_verb(f"{verb[:-1]} {rest}"))
    elif match := re.fullmatch(r"(.+) of", phrase):
        backward.nouns.append(match[1])
    elif re.fullmatch(rf"(.+ )?{_PREPOSITION}", phrase):
        backward.predicates.append(Predicate(phrase))
    else:
        noun = re.sub(rf"^(has|have|{_PREPOSITION}) ", "", phrase)
        forward.nouns.append(noun)
        if re.fullmatch(r"\w+ed \w+", noun):
            forward.nouns.append(noun.split()[1])
        if re.fullmatch(r"\w+[^sui]s", phrase):  # A plural noun and a verb look alike.
            backward.predicates.append(Predicate.parse_verb(phrase[:-1]))
