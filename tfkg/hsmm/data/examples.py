"""Training pairs as Python objects, parsed by the same graph code that serves requests."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfkg.errors import UserError
from tfkg.hsmm.data.facts import EncodedRecords, RecordEncoder, make_symbols
from tfkg.hsmm.data.lexicon import ROLE_COUNT, Lexicon
from tfkg.hsmm.data.mentions import MentionFinder, Text
from tfkg.hsmm.data.pairs import Pair
from tfkg.hsmm.data.records import parse_records, split_name_words
from tfkg.hsmm.data.tokens import split_tokens
from tfkg.hsmm.explanations import explain_status
from tfkg.ops.indexing import gather_rows
from tfkg.text.vocabulary import Vocabulary

CHUNK_SIZE = 512
MAX_TRAINING_TOKENS = 512


class Fact(NamedTuple):
    subject: str
    name: str
    object: str
    relation: str
    """The symbol of the relation, field or act."""
    value: str
    name_words: str

    @property
    def is_field(self) -> bool:
        return self.relation.endswith("[")

    @property
    def value_symbol(self) -> str:
        return f"{self.relation}{self.value}]"


@dataclasses.dataclass
class Example:
    pair: Pair
    facts: list[Fact]
    """Fact 0 is the act."""
    is_synthetic: bool = False
    hidden_relations: frozenset[str] = frozenset()
    """The relations that this example presents as unseen."""
    parts: list[str] = dataclasses.field(default_factory=list)
    """The text's tokens, with each mention as one."""
    mentions: dict[int, tuple[int, int]] = dataclasses.field(default_factory=dict)
    """The fact and role of each part that is a mention, by its index."""


def parse_examples(pairs: Sequence[Pair], list_fields: Sequence[str] = ()) -> list[Example]:
    """Raises `UserError` with the location of the first invalid record."""
    locations = {pair.record: pair.location for pair in reversed(pairs)}
    vocabulary, facts = Vocabulary(list_fields), {}
    for strings in itertools.batched(reversed(locations), CHUNK_SIZE, strict=False):
        records, status = parse_records(tf.constant(strings), vocabulary)
        for string, name, detail in zip(strings, *map(decode_rows, status), strict=True):
            if name != "ok":
                raise UserError(f"{locations[string]}: {explain_status(name, detail)}")
        columns = *records, *make_symbols(records)[1:], split_name_words(records.names)
        for string, rows in zip(strings, decode_rows(tf.stack(columns, 2)), strict=True):
            facts[string] = [Fact(*row) for index, row in enumerate(rows) if row[1] or not index]
    return [Example(pair, facts[pair.record]) for pair in pairs]


def encode_examples(
    examples: Sequence[Example], lexicon: Lexicon
) -> Iterator[tuple[list[Example], EncodedRecords, Text, tf.Tensor]]:
    """Chunks of `examples`, with their encoded records, encoded texts and the texts' parts."""
    encoder = RecordEncoder(lexicon)
    finder = MentionFinder(lexicon, encoder)
    ordered = sorted(examples, key=lambda example: (len(example.facts), example.pair.record))
    for chunk in map(list, itertools.batched(ordered, CHUNK_SIZE, strict=False)):
        # A record with several texts is encoded once.
        distinct = {(example.pair.record, example.hidden_relations): example for example in chunk}
        is_hidden = np.zeros([len(distinct), len(chunk[-1].facts)], bool)
        for row, ((_, hidden), example) in enumerate(distinct.items()):
            is_hidden[row, : len(example.facts)] = [f.relation in hidden for f in example.facts]
        encoded = encoder.encode_records(
            tf.constant([r for r, _ in distinct]), tf.constant(is_hidden)
        )
        rows = {key: row for row, key in enumerate(distinct)}
        indices = tf.constant([rows[e.pair.record, e.hidden_relations] for e in chunk])
        encoded = gather_rows(encoded, indices)
        tokens = split_tokens(tf.constant([example.pair.text for example in chunk]))
        if tokens.shape[1] > MAX_TRAINING_TOKENS + 1:
            location = chunk[np.argmax(tokens[:, -2] != "")].pair.location
            raise UserError(f"{location}: the text has more than {MAX_TRAINING_TOKENS} tokens")
        yield chunk, encoded, *finder.find_mentions(tokens, encoded)


def find_mentions(examples: Sequence[Example], lexicon: Lexicon) -> None:
    """Sets the `parts` and `mentions` of each of `examples`."""
    for chunk, _, text, parts in encode_examples(examples, lexicon):
        rows = zip(chunk, text.slots.numpy().tolist(), decode_rows(parts), strict=True)
        for example, slots, row in rows:
            example.parts = row[: row.index("")]
            example.mentions = {i: divmod(slot, ROLE_COUNT) for i, slot in enumerate(slots) if slot}


def decode_rows(strings: tf.Tensor) -> list:
    """A string tensor as nested lists of `str`."""
    return np.frompyfunc(bytes.decode, 1, 1)(strings.numpy()).tolist()
