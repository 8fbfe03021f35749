"""Extra training pairs that teach the model to word an unseen relation from its name."""

import dataclasses
import json
import random
import re
import string
from collections.abc import Sequence
from pathlib import Path

from tfkg.hsmm.data.examples import Example
from tfkg.hsmm.data.pairs import Pair, format_fields
from tfkg.ops.folding import make_name_key
from tfkg.text.fact_lines import format_fact

RELATIONS_FILE = Path(__file__).parent.parent / "assets" / "relation_names.json"
"""Relation names by grammatical type, with each type's sentence patterns."""
SYNTHETIC_SHARE = 0.05
MIN_SYNTHETIC_COUNT, MAX_SYNTHETIC_COUNT = 600, 1200
HIDDEN_SHARE = 0.35

type Triple = tuple[str, str, str]


def hide_named_relations(examples: Sequence[Example], rng: random.Random) -> list[Example]:
    """Copies of some `examples`, in which relations that the text names count as unseen."""
    copies = []
    for example in examples:
        literal = "".join(" |" if i in example.mentions else p for i, p in enumerate(example.parts))
        named = sorted(
            {
                fact.relation
                for fact in example.facts
                if fact.subject and f" {fact.name_words} ".lower() in f"{literal} ".lower()
            }
        )
        if named and rng.random() < HIDDEN_SHARE:
            hidden = frozenset(rng.sample(named, rng.randint(1, len(named))))
            copies.append(dataclasses.replace(example, hidden_relations=hidden))
    return copies


def list_pattern_words() -> set[str]:
    """The tokens that synthetic texts put around names and values."""
    types = json.loads(RELATIONS_FILE.read_text("utf-8"))
    patterns = " ".join(entry[kind] for entry in types for kind in ("fact", "field", "flag"))
    return {",", "and", *re.findall(r"\w+|\S", re.sub(r"\{\w+\}", "", patterns).lower())}


class PairSynthesizer:
    """Makes pairs with relations that `examples` lack: alone, or appended to one of them."""

    def __init__(self, examples: Sequence[Example], rng: random.Random) -> None:
        self._examples, self._rng = examples, rng
        known = {fact.relation[:-1] for example in examples for fact in example.facts}
        self._types = json.loads(RELATIONS_FILE.read_text("utf-8"))
        for entry in self._types:
            entry["names"] = [
                n for n in entry["names"].split(", ") if make_name_key(n) not in known
            ]

    def make_pairs(self) -> list[Pair]:
        count = int(SYNTHETIC_SHARE * len(self._examples))
        count = min(max(count, MIN_SYNTHETIC_COUNT), MAX_SYNTHETIC_COUNT)
        return [self._make_pair() for _ in range(count)]

    def _make_pair(self) -> Pair:
        rng = self._rng
        facts: list[Triple] = []
        act, sentences = "", []
        subject = self._make_entity() if rng.random() < 0.9 else ""
        fact_count = rng.choice((1, 1, 1, 2, 2, 3, 4))
        if rng.random() < 0.4:
            example = rng.choice(self._examples)
            if len(example.facts) < 12 and len(example.parts) < 60:
                act, facts = example.facts[0].name, [fact[:3] for fact in example.facts[1:]]
                subject, sentences = facts[0][0] if facts else "", [example.pair.text]
                fact_count = rng.choice((1, 1, 2))
        types = rng.choices(self._types, [len(e["names"]) for e in self._types], k=fact_count)
        for name, entry in {rng.choice(entry["names"]): entry for entry in types}.items():
            object_count = rng.choice((1, 1, 1, 1, 1, 2, 3, 5)) if subject else 1
            objects = [self._make_entity() for _ in range(object_count)]
            pattern = entry["fact" if subject else "field"]
            if not subject and rng.random() < 0.25:
                objects, pattern = [rng.choice(("yes", "no"))], entry["flag"]
            facts += [(subject, name.replace(" ", "_"), value) for value in objects]
            listed = " and ".join(filter(None, [", ".join(objects[:-1]), objects[-1]]))
            sentences.append(pattern.format(subject=subject, name=name, object=listed))
            if subject and rng.random() < 0.4:  # A chain, or two facts that share an object.
                subject = rng.choice((objects[0], objects[0], self._make_entity()))
        if facts[0][0]:
            record = "\n".join(format_fact(*fact) for fact in facts)
        else:
            record = format_fields([fact[1:] for fact in facts])
        return Pair(f"{act}({record})" if act else record, " ".join(sentences))

    def _make_entity(self) -> str:
        rng = self._rng
        words = [
            "".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(rng.randint(1, 3))
        ]
        name = " ".join(words)
        numbers = str(rng.randint(1000, 2030)), str(rng.randint(1, 999)), f"{rng.random():.2f}"
        return rng.choice([*[name.title()] * 6, f"The {name.title()}", name, name, *numbers])
