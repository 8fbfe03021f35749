"""The embedded sample: made-up venues as fields, and the embedded graph's countries as facts.

The texts are put together from the phrases in `assets/sample.json`, the same on every run.
"""

import json
import random
import re
from collections import defaultdict
from pathlib import Path

from tfkg.hsmm.data.pairs import Pair
from tfkg.text.countries import load_country_facts

FILE = Path(__file__).parent.parent / "assets" / "sample.json"
VENUE_COUNT, COUNTRY_COUNT = 600, 1000

ObjectTable = dict[str, dict[str, list[str]]]
"""Objects, by subject and then by relation."""


def make_pairs() -> list[Pair]:
    source = json.loads(FILE.read_text("utf-8"))
    rng = random.Random(0)
    graph: ObjectTable = defaultdict(lambda: defaultdict(list))
    for subject, relation, object_ in load_country_facts():
        graph[subject][relation].append(object_)
    venues = [_make_venue_pair(source["venues"], rng) for _ in range(VENUE_COUNT)]
    return venues + [_CountryWriter(source, graph, rng).make_pair() for _ in range(COUNTRY_COUNT)]


def _make_venue_pair(source: dict, rng: random.Random) -> Pair:
    (head, names), *others = source["values"].items()
    name = rng.choice(names)
    record = {field: rng.choice(values) for field, values in rng.sample(others, rng.randint(1, 7))}
    fields = [field for field in source["phrases"] if field in record]
    if len(fields) > 2 and rng.random() < 0.5:
        fields.append(fields.pop(rng.randrange(1, len(fields))))

    predicates: list[str] = []
    free_modifier_count = 0
    for field in fields:
        phrases, value = source["phrases"][field], record[field]
        words = rng.choice(source["wordings"].get(value, [value]))
        if "number" in phrases and re.search(r"\d", value):
            phrases = {"verb": phrases["number"]}
        if free_modifier_count and "after" in phrases and rng.random() < 0.8:
            predicates[-1] += " " + rng.choice(phrases["after"]).format(words)
            free_modifier_count -= 1
        else:
            predicates.append(rng.choice(phrases.get("noun") or phrases["verb"]).format(words))
            free_modifier_count = 2 * ("noun" in phrases)
    sentences: list[str] = []
    while predicates:
        count = 1 if len(predicates[0]) > 35 else rng.choice((1, 2, 2, 2))
        sentences.append(f"{'It' if sentences else name} {' and '.join(predicates[:count])}.")
        del predicates[:count]
    text = re.sub(r"\ba (?=[aeiouEI])", "an ", " ".join(sentences))
    return Pair(", ".join(f"{k}[{v}]" for k, v in {head: name, **record}.items()), text)


class _CountryWriter:
    """Some facts of one country, perhaps leading on to a neighbour's, and a text for them."""

    def __init__(self, source: dict, graph: ObjectTable, rng: random.Random) -> None:
        self.phrases, self.articled = source["countries"], source["articled"]
        self.graph, self.rng = graph, rng
        self.lines: list[str] = []
        self.named: set[str] = set()

    def make_pair(self) -> Pair:
        rng = self.rng
        subject = rng.choice(sorted(self.graph))
        self.named.add(subject)
        known = list(self.graph[subject])
        relations = rng.sample(known, min(len(known), rng.choice((1, 1, 1, 2, 2, 3, 4, 6, 8, 10))))
        if "borders" in known and rng.random() < 0.2:
            return self._make_chain_pair(subject)
        clauses: list[tuple[bool, str]] = []
        for relation in (relation for relation in self.phrases if relation in relations):
            if objects := self._add_facts(subject, relation, rng.choice((1, 1, 2, 3, 9))):
                clauses.append(
                    self._make_clause(subject, relation, objects, not clauses, len(relations) == 1)
                )
        sentences: list[str] = []
        joinable = None
        for is_verb, words in clauses:
            if is_verb == joinable and " and " not in words and rng.random() < 0.85:
                sentences[-1] += f" and {words}"
                joinable = None
            else:
                opening = ("it " if sentences else f"{self._format_name(subject)} ") * is_verb
                sentences.append(opening + words)
                joinable = None if " and " in words else is_verb
        return self._join_sentences(sentences) if sentences else self.make_pair()

    def _make_chain_pair(self, subject: str) -> Pair:
        """`France borders Spain, whose capital is Madrid`, as the evidence of an answer reads."""
        sentence = self._format_name(subject)
        last = self.rng.choice(list(self.phrases))
        for relation in ["borders"] * self.rng.choice((1, 1, 2)) + [last]:
            if not (objects := self._add_facts(subject, relation, 1)):
                break
            form = "borders {}" if len(self.lines) == 1 else self.phrases[relation]["which"][0]
            sentence += (
                ("," if len(self.lines) > 1 else "")
                + " "
                + form.format(self._format_name(objects[0]))
            )
            subject = objects[0]
        return self._join_sentences([sentence]) if self.lines else self.make_pair()

    def _add_facts(self, subject: str, relation: str, max_count: int) -> list[str]:
        unused = [x for x in self.graph.get(subject, {}).get(relation, []) if x not in self.named]
        objects = sorted(self.rng.sample(unused, min(max_count, len(unused))))
        self.named.update(objects)
        self.lines += [f"{subject}|{relation}|{object_}" for object_ in objects]
        return objects

    def _make_clause(
        self, subject: str, relation: str, objects: list[str], is_first: bool, is_only: bool
    ) -> tuple[bool, str]:
        """Whether the words start with a verb, and the words."""
        phrases, name = self.phrases[relation], self._format_name(subject)
        *others, last = map(self._format_name, objects)
        listed = f"{', '.join(others)} and {last}" if others else last
        if "verb" in phrases:
            return True, self.rng.choice(phrases["verb"]).format(listed)
        noun, verb = (phrases["plural"], "are") if others else (phrases["noun"], "is")
        if not is_first:
            return False, f"its {noun} {verb} {listed}"
        if is_only and "alone" in phrases and not others and self.rng.random() < 0.3:
            return False, self.rng.choice(phrases["alone"]).format(listed, subject=name)
        return False, f"the {noun} of {name} {verb} {listed}"

    def _format_name(self, name: str) -> str:
        is_money = any(line.endswith(f"|currency|{name}") for line in self.lines)
        has_article = is_money or re.search(self.articled, name)
        return f"the {name}" if has_article and not name.startswith("The ") else name

    def _join_sentences(self, sentences: list[str]) -> Pair:
        return Pair("\n".join(self.lines), " ".join(f"{s[0].upper()}{s[1:]}." for s in sentences))
