"""Seeded random graphs, and random well-typed layouts over them. Imports nothing from tfkg."""

import collections
import random
from typing import NamedTuple

from tests.qa.execution.oracle import OPERATORS, SET_OPERATIONS, TEXT_MATCHES

RELATIONS = {
    "knows": ("Person", "Person", 0, 3),
    "member_of": ("Person", "Team", 0, 2),
    "lives_in": ("Person", "City", 1, 1),
    "age": ("Person", "age", 0, 1),
    "score": ("Person", "score", 0, 3),
    "born": ("Person", "date", 1, 1),
    "nickname": ("Person", "text", 0, 1),
    "based_in": ("Team", "City", 0, 1),
    "founded": ("Team", "year", 1, 1),
    "population": ("City", "population", 1, 1),
}
"""The subjects' domain, the objects' domain, and the range of the object count per subject."""
TYPES = ("Person", "Team", "City")
NUMERIC_DOMAINS = ("age", "score", "year", "population")
ORDERED_DOMAINS = (*NUMERIC_DOMAINS, "date")
MAX_DEPTH = 3


def sample_facts(seed):
    """Few distinct values, so that ties are common. Some scores are a text, not a number."""
    generator = random.Random(seed)
    first_names, last_names = "Ada Émile bo Chen Dara Zoë".split(), "Ames Lund O'Neil Adams".split()
    days = [f"{y}-{m}-{d}" for y in (1989, 1990, 1991) for m in ("01", "12") for d in ("01", "31")]
    names = {
        "Person": [f"{first} {last}" for first in first_names for last in last_names],
        "Team": ["Red", "Blue", "Green", "Amber", "Black", "C++"],
        "City": ["Oslo", "Lima", "Århus", "St. Ives", "Stxives"],
        "age": ["0", "7", "20", "21", "35", "100"],
        "score": ["-3", "-0.5", "0", "0.25", "2", "7", "12.5", "unknown"],
        "date": [*days, "1990-01-01 08:30:00", "1990-12-31 23:59:59"],
        "text": ['The "Ace"', "back\\slash", "a|b", "two\nlines", "50% off.*", "李"],
        "year": ["1950", "1989", "1990", "2004"],
        "population": ["900", "15000", "2500000", "2500001"],
    }
    facts = [(name, "type", type_name) for type_name in TYPES for name in names[type_name]]
    for relation, (domain, object_domain, min_count, max_count) in RELATIONS.items():
        for subject in names[domain]:
            count = max(generator.randint(min_count, max_count), generator.random() < 0.5)
            facts += [(subject, relation, x) for x in generator.sample(names[object_domain], count)]
    return facts


class _Chain(NamedTuple):
    """A layout so far."""

    text: str
    domain: str
    member_domain: str = ""
    """The domain of the groups' members, if the set holds groups."""

    def append_text(self, text, **changes):
        return self._replace(text=f"{self.text} {text}".strip(), **changes)


class LayoutSampler:
    """Samples layouts that the grammar accepts, and whose relations fit their sets."""

    def __init__(self, facts, seed):
        self._random = random.Random(seed)
        self._names = collections.defaultdict(list)
        self._hops = collections.defaultdict(list)
        for subject, relation, object_ in facts:
            domain, name = (
                (object_, subject) if relation == "type" else (RELATIONS[relation][1], object_)
            )
            self._names[domain].append(name)
        for relation, (domain, object_domain, _, _) in RELATIONS.items():
            self._hops[domain].append((relation, object_domain))
            self._hops[object_domain].append((f"^{relation}", domain))

    def sample_layout(self):
        chain = self._sample_set(0)
        match self._random.choice(["set", "set", "set", "aggregate", "exists", "table", "totals"]):
            case "aggregate":
                chain = self._add_aggregate(chain)
            case "exists":
                chain = chain.append_text("_exists")
            case "table":
                for _ in range(self._random.randint(1, 3)):
                    column = f"{self._sample_measure(chain, 1).text} _column"
                    chain = chain.append_text(self._random.choice(["_key_column", column, column]))
            case "totals" if not chain.member_domain:
                chain = chain.append_text("_group_all", member_domain=chain.domain)
                for _ in range(2):
                    total = self._add_aggregate(self._add_hop(self._open_scope(chain)))
                    chain = chain.append_text(f"{total.text} _column")
        return chain.text

    def sample_monotone_layout(self):
        """A layout whose answers stay answers when facts are added. It has at most 8 hops."""
        while True:
            chain = self._sample_monotone_steps(self._sample_name(), 0, is_relative=False)
            if chain.text.count("_key_filter") <= 8:
                return chain.text

    def _sample_monotone_steps(self, chain, depth, is_relative):
        chain = self._add_hop(chain)
        for _ in range(self._random.randint(0, 2) if depth < 2 else 0):
            match self._random.choice(["hop", "has", "and", "or", "compare"]):
                case "hop":
                    chain = self._add_hop(chain)
                case "has":
                    opened = self._open_scope(chain)
                    scope = self._sample_monotone_steps(opened, depth + 1, is_relative=True)
                    chain = chain.append_text(f"{scope.text} _has")
                case "and" | "or" as module if not is_relative:
                    relation, domain = self._random.choice(self._hops[chain.domain])
                    source = self._sample_name(domain).text
                    chain = chain.append_text(
                        f"{source} _key_filter({_invert_relation(relation)}) _{module}"
                    )
                case "compare":
                    chain = self._add_comparison(chain, MAX_DEPTH)
        return chain

    def _sample_name(self, domain=None):
        domain = domain or self._random.choice(TYPES)
        return _Chain(f"_key_find({self._random.choice(self._names[domain])})", domain)

    def _sample_set(self, depth, domain=None):
        """With `domain`, the set is one hop or filter away from its source."""
        if domain:
            relation, source_domain = self._random.choice(self._hops[domain])
            chain = self._sample_name(source_domain)
            if source_domain in TYPES and self._random.random() < 0.4:
                chain = self._add_filter(_Chain(f"_key_all({source_domain})", source_domain), depth)
            return chain.append_text(f"_key_filter({_invert_relation(relation)})", domain=domain)
        domain = self._random.choice(["Person", *TYPES])
        relation, _ = self._random.choice(self._hops[domain])
        chain = _Chain(f"_key_all({self._random.choice([domain, domain, relation])})", domain)
        if self._random.random() < 0.3:
            chain = self._add_hop(self._sample_name())
        for _ in range(self._random.randint(1, 4)):
            chain = self._add_step(chain, depth)
        return chain

    def _add_step(self, chain, depth):
        match self._random.choice(["hop", "filter", "filter", "sort", "combine", "group"]):
            case "filter":
                return self._add_filter(chain, depth)
            case "sort":
                module = self._random.choice(["sort_ascending", "sort_descending"])
                limit = self._random.choice(["", f"_value({self._random.randint(0, 6)}) _limit"])
                return chain.append_text(
                    f"{self._sample_measure(chain, depth + 1).text} _{module} {limit}"
                )
            case "combine":
                other = self._sample_set(depth + 1, chain.domain)
                module = self._random.choice(SET_OPERATIONS)
                return chain.append_text(f"{other.text} _{module}", member_domain="")
            case "group" if not chain.member_domain:
                keys = self._add_hop(self._open_scope(chain))
                return chain.append_text(
                    f"{keys.text} _group", domain=keys.domain, member_domain=chain.domain
                )
        return self._add_hop(chain)

    def _add_hop(self, chain):
        relation, domain = self._random.choice(self._hops[chain.domain])
        text = f"_key_filter({relation})"
        if domain in TYPES:
            text += self._random.choice(["", "", "", " _drop_topic", f" _key_filter({domain})"])
        return chain.append_text(text, domain=domain, member_domain="")

    def _add_filter(self, chain, depth):
        choices = [] if chain.member_domain else ["compare", "match"]
        choices += ["has", "has", "lacks", "argmax", "argmin"] if depth < MAX_DEPTH else []
        if chain.domain in ORDERED_DOMAINS and not chain.member_domain:
            choices += ["compare"] * 6
        match self._random.choice(choices):
            case "compare":
                return self._add_comparison(chain, depth)
            case "match":
                name = self._random.choice(self._names[chain.domain]).upper()
                module, text = self._random.choice(
                    list(zip(TEXT_MATCHES, [name[1:4] or name, name[:3], name[-2:]], strict=True))
                )
                return chain.append_text(f"_value({text}) _{module}")
            case "has" | "lacks" as module:
                scope = self._sample_condition(self._open_scope(chain), depth + 1).text
                while self._random.random() < 0.3:
                    restarted = self._open_scope(chain)._replace(text="_otherwise")
                    scope += f" {self._sample_condition(restarted, depth + 1).text}"
                return chain.append_text(f"{scope} _{module}")
            case module:
                return chain.append_text(f"{self._sample_measure(chain, depth + 1).text} _{module}")

    def _add_comparison(self, chain, depth):
        operators = list(OPERATORS) if chain.domain in ORDERED_DOMAINS else ["equal"]
        names = [name for name in self._names[chain.domain] if name != "unknown"]
        text = self._random.choice(names)
        if chain.domain == "date":
            text = text[: self._random.choice([4, 7, 10, 19])]
        operand = _Chain(f"_value({text})", chain.domain)
        if depth < MAX_DEPTH and self._random.random() < 0.3:
            operand = self._sample_set(depth + 1, chain.domain)
            if chain.domain in NUMERIC_DOMAINS:
                operand = operand.append_text(self._random.choice(["", "_mean", "_min", "_max"]))
        return chain.append_text(f"{operand.text} _{self._random.choice(operators)}")

    def _add_aggregate(self, chain):
        modules = ["count", "count", "min", "max"]
        if chain.domain in NUMERIC_DOMAINS and "_group" not in chain.text.split():
            modules += ["sum", "sum", "mean", "mean"]  # A group's key has no defined fact count.
        module = self._random.choice(modules)
        return chain.append_text(
            f"_{module}", domain="count" if module == "count" else chain.domain
        )

    def _open_scope(self, chain):
        opener = "_each_group" if chain.member_domain else "_each"
        return _Chain(opener, chain.member_domain or chain.domain)

    def _sample_measure(self, chain, depth):
        scope = self._open_scope(chain)
        for _ in range(self._random.choice([0, 1, 1, 1, 2])):
            scope = self._add_hop(scope)
            if self._random.random() < 0.2:
                scope = self._add_filter(scope, depth)
        return self._add_aggregate(scope) if self._random.random() < 0.5 else scope

    def _sample_condition(self, scope, depth):
        scope = self._add_hop(scope)
        if self._random.random() < 0.7:
            scope = self._add_filter(scope, depth)
        if self._random.random() < 0.3:
            scope = self._add_aggregate(scope)
            if scope.domain == "count":
                operator = self._random.choice(list(OPERATORS))
                return scope.append_text(f"_value({self._random.randint(0, 3)}) _{operator}")
            return self._add_comparison(scope, MAX_DEPTH)
        return scope


def _invert_relation(relation):
    return relation.removeprefix("^") if relation.startswith("^") else f"^{relation}"
