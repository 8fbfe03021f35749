"""Learns whether texts copy each value of a field, word it, or leave it implicit."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from tfkg.hsmm.data.examples import Example
from tfkg.hsmm.data.lexicon import OBJECT, Mode

MIN_COPY_RATE = 0.35
MIN_FLAG_COPY_RATE = 0.9
MIN_CUE_RECALL = 0.3
MIN_VALUE_COUNT, MIN_FIELD_COUNT = 5, 10
"""A rarer value or field has no reliable wording."""
FLAG_VALUES = ("yes", "no", "")


@dataclasses.dataclass
class CopyRates:
    """How often texts copy each field and each field's value, by symbol."""

    totals: Counter[str] = dataclasses.field(default_factory=Counter)
    copies: Counter[str] = dataclasses.field(default_factory=Counter)
    values: dict[str, dict[str, str]] = dataclasses.field(default_factory=lambda: defaultdict(dict))
    """For each field, the value of each of its value symbols."""

    @classmethod
    def from_examples(cls, examples: Iterable[Example]) -> CopyRates:
        rates = cls()
        for example in examples:
            copied = {index for index, role in example.mentions.values() if role == OBJECT}
            for index, fact in enumerate(example.facts):
                if fact.is_field:
                    rates.values[fact.relation][fact.value_symbol] = fact.value
                    rates.totals[fact.relation] += 1
                    rates.totals[fact.value_symbol] += 1
                    rates.copies[fact.value_symbol] += index in copied
                    rates.copies[fact.relation] += index in copied and fact.value not in FLAG_VALUES
        return rates

    def get_field_rate(self, field: str) -> float:
        return self.copies[field] / self.totals[field]

    def list_worded_values(self) -> set[str]:
        """The symbols of the values that texts usually do not copy."""
        return {
            symbol
            for field, values in self.values.items()
            for symbol, value in values.items()
            if not self._is_copied(field, symbol, value)
        }

    def _is_copied(self, field: str, symbol: str, value: str) -> bool:
        if value in FLAG_VALUES:
            return self.copies[symbol] >= MIN_FLAG_COPY_RATE * self.totals[symbol]
        field_rate = self.get_field_rate(field)
        if self.totals[symbol] < MIN_VALUE_COUNT and field_rate >= MIN_COPY_RATE / 2:
            return True
        return (self.copies[symbol] + 2 * field_rate) / (self.totals[symbol] + 2) >= MIN_COPY_RATE


def list_symbols(example: Example) -> set[str]:
    fields = {fact.value_symbol for fact in example.facts if fact.is_field}
    return fields | {fact.relation for fact in example.facts}


def choose_modes(
    rates: CopyRates,
    examples: Sequence[Example],
    word_sets: Sequence[set[str]],
    cue_symbols: dict[str, str],
    repeated_fields: Sequence[str],
) -> dict[str, Mode]:
    """The mode of each field and of each field's value."""
    worded = rates.list_worded_values()
    value_hits, field_hits = Counter[str](), Counter[str]()
    for example, words in zip(examples, word_sets, strict=True):
        cued = {cue_symbols.get(word) for word in words}
        for fact in example.facts:
            if (symbol := fact.value_symbol) in worded:
                value_hits[symbol] += symbol in cued
                # The items of a list cannot share their field's cue.
                has_field_cue = fact.relation in cued and fact.relation[:-1] not in repeated_fields
                field_hits[symbol] += symbol in cued or has_field_cue

    def choose_value_mode(field: str, symbol: str, value: str) -> Mode:
        if symbol not in worded:
            return Mode.COPIED
        min_hits = MIN_CUE_RECALL * rates.totals[symbol]
        if value_hits[symbol] >= max(min_hits, 0.7 * field_hits[symbol]):
            return Mode.VALUE_CUED
        if field_hits[symbol] >= min_hits:
            return Mode.FIELD_CUED
        if value not in FLAG_VALUES and rates.get_field_rate(field) >= MIN_COPY_RATE:
            return Mode.COPIED
        return Mode.NAMED if value and rates.totals[field] < MIN_FIELD_COUNT else Mode.LATENT

    modes: dict[str, Mode] = {}
    for field, values in rates.values.items():
        own = {symbol: choose_value_mode(field, symbol, value) for symbol, value in values.items()}
        modes |= own | {field: Mode.REFUSED}
        if rates.get_field_rate(field) >= MIN_COPY_RATE / 2:
            modes[field] = Mode.COPIED
        elif {*own.values()} in ({Mode.LATENT}, {Mode.NAMED}) and len(own) > 2:
            modes[field] = next(iter(own.values()))
    return modes


def list_exclusive_values(rates: CopyRates, modes: dict[str, Mode], text_count: int) -> list[str]:
    """The common copied values. A text that has one that its record lacks invents a fact."""
    return [
        value
        for values in rates.values.values()
        for symbol, value in values.items()
        if len(values) > 1
        and modes[symbol] == Mode.COPIED
        and rates.totals[symbol] >= max(MIN_VALUE_COUNT, text_count / 100)
    ]
