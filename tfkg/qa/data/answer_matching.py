"""Compares predicted answers with the expected ones."""

import re
from collections.abc import Sequence

from tfkg.ops.folding import make_name_key
from tfkg.text.graphs import Graph

_NUMBER = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,14}|0)(?:\.\d+)?(?:e[-+]?\d\d?)?")
_TRUTH_VALUES = {"true": "yes", "false": "no"}


class AnswerMatcher:
    """An expected answer that is an entity's name matches only that name. Any other also matches
    in another case or spacing, or as an alias. Numbers match if equal or, where they are not
    integers, to four significant digits."""

    def __init__(self, graph: Graph) -> None:
        self.entities = set(graph.entities)
        self._aliases = {make_name_key(alias): graph.entities[i] for i, alias in graph.aliases}

    def match_answers(self, expected: Sequence[str], predicted: Sequence[str]) -> list[bool]:
        """Whether each of `predicted` is among `expected`."""
        names, keys = set(expected), set()
        for answer in expected:
            if answer not in self.entities or _NUMBER.fullmatch(answer):
                keys.add(key := _make_key(answer))
                names.add(self._aliases.get(key, answer))
        return [each in names or (bool(keys) and _make_key(each) in keys) for each in predicted]

    def compute_f1(self, expected: Sequence[str], predicted: Sequence[str], count: int) -> float:
        """`predicted` may be only the first part of a set of `count` answers."""
        if not predicted:
            return 0.0
        expected_count = len(set(expected))
        hit_count = sum(self.match_answers(expected, predicted)) * count / len(predicted)
        return 2 * min(hit_count, expected_count) / (expected_count + count)


def _make_key(answer: str) -> str:
    if _NUMBER.fullmatch(answer):
        number = float(answer.replace(",", ""))
        rounded = number if number.is_integer() else float(f"{number:.4g}")
        return f"#{rounded:.15g}"
    key = make_name_key(answer) or answer
    return _TRUTH_VALUES.get(key, key)
