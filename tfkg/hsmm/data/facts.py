"""Encodes records for the network and the mention finder, inside the graph."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfkg.hsmm.data.arrays import find_first
from tfkg.hsmm.data.lexicon import Lexicon, Mode
from tfkg.hsmm.data.records import Records, Status, parse_records, split_name_words
from tfkg.hsmm.data.spelling import ValueSpeller
from tfkg.hsmm.data.tokens import match_pattern, replace_patterns
from tfkg.ops.indexing import count_true
from tfkg.ops.statuses import OK
from tfkg.ops.stored_array import StoredArray
from tfkg.ops.strings import fold_strings, make_name_keys
from tfkg.text.vocabulary import Vocabulary

FEATURE_GROUPS = {"relation": slice(0, 8), "object": slice(8, 14), "subject": slice(14, 18)}
"""The columns of `list_features`. Each group's first column identifies what it describes."""
FEATURE_COUNT = 18
MIN_NEAR_MISS_LENGTH, MAX_NEAR_MISS_LENGTH = 4, 40


class Facts(NamedTuple):
    """The network's view of records: int32, `[batch, fact]`. Fact 0 is the null state."""

    features: tf.Tensor
    """`[batch, fact, feature]`; 0 is no feature."""
    modes: tf.Tensor
    subject_ids: tf.Tensor
    """Equal for equal entities, among subjects and objects alike; 0 for none."""
    object_ids: tf.Tensor
    sibling_ids: tf.Tensor
    """The first fact with the same subject and relation."""
    is_unseen: tf.Tensor
    """1 where the text must copy the relation's name, as training did not see it."""


class EncodedRecords(NamedTuple):
    records: Records
    facts: Facts
    relations: tf.Tensor
    """The symbol of each fact's relation, field or act, `[batch, fact]`."""
    values: tf.Tensor
    """The folded value, `[batch, fact]`."""
    feature_names: tf.Tensor
    """The strings behind `facts.features`."""
    spellings: tf.Tensor
    """What each slot prints, `[batch, fact, role]`."""
    word_owners: tf.Tensor
    """The fact of which each word is a cue, or 0, `[batch, word]`."""
    is_word_allowed: tf.Tensor
    """`[batch, word]`."""
    is_rival_word: tf.Tensor
    """Whether each word indicates another value of one of the record's fields, `[batch, word]`."""
    status: Status


class RecordEncoder:
    def __init__(self, lexicon: Lexicon) -> None:
        symbol_ids = {symbol: index for index, symbol in enumerate(lexicon.symbol_modes)}
        self.speller = ValueSpeller(lexicon)
        self.symbols = Vocabulary(list(symbol_ids))
        self._default_act = lexicon.default_act
        self._modes = StoredArray(np.array([Mode.COPIED, *lexicon.symbol_modes.values()], np.int32))
        self._list_fields = Vocabulary(lexicon.list_fields)
        self._repeated_fields = Vocabulary(lexicon.repeated_fields)
        self._features = Vocabulary(lexicon.features)

        def index_symbols(symbols: dict[str, str]) -> StoredArray:
            """By word: a symbol's id, -2 for no symbol, or -3 for one that no record has."""
            ids = [symbol_ids.get(symbols[w], -3) if w in symbols else -2 for w in lexicon.words]
            return StoredArray(np.array(ids, np.int32))

        self.indicated_symbols = index_symbols(lexicon.indicated_symbols)
        self._cue_symbols = index_symbols(lexicon.cue_symbols)
        fields_of_values = {
            word: symbol[: symbol.index("[") + 1]
            for word, symbol in lexicon.indicated_symbols.items()
            if symbol.endswith("]")
        }
        self._indicated_fields = index_symbols(fields_of_values)
        self._required_symbols = index_symbols(lexicon.required_symbols)
        fields = [symbol[:-1] for symbol in symbol_ids if symbol.endswith("[")]
        near_misses = {
            field[:index] + field[index + 1 :]: field
            for field in fields
            if len(field) >= MIN_NEAR_MISS_LENGTH
            for index in range(len(field) + 1)
        }
        self._near_misses = Vocabulary(list(near_misses))
        self._near_fields = StoredArray(tf.constant(["", *near_misses.values()]))

    def encode_records(
        self, strings: tf.Tensor, is_hidden: tf.Tensor | None = None
    ) -> EncodedRecords:
        """Encodes `strings` `[batch]`.

        Args:
            is_hidden: The facts `[batch, fact]` whose relation is treated as unseen.
        """
        records, status = parse_records(strings, self._list_fields)
        is_null = tf.range(tf.shape(records.names)[1]) == 0
        is_field = (records.subjects == "") & (records.names != "") & ~is_null
        keys, relations, values = make_symbols(records)
        relations = tf.where(relations == "(", self._default_act, relations)
        relation_ids = self.symbols.lookup_ids(relations)
        value_ids = tf.where(is_field, self.symbols.lookup_ids(relations + values + "]"), -1)
        modes = self._modes.gather(tf.where(value_ids < 0, relation_ids, value_ids) + 1)

        # An empty field that training never saw empty is omitted, unless an act asks about it.
        is_blank = is_field & (values == "") & (value_ids < 0)
        has_act = records.names[:, :1] != ""
        is_fact = (records.names != "") & ~is_null & ~(is_blank & ~has_act)
        is_unseen = is_fact & (relation_ids < 0)
        is_sibling = _compare_pairs(relations + records.subjects) & is_fact[:, None]
        near_fields = self._find_near_fields(tf.where(is_unseen & is_field, keys, ""))
        is_repeated = is_field & is_fact & ~is_unseen & (count_true(is_sibling) > 1)
        is_repeated &= self._repeated_fields.lookup_ids(keys) < 0
        fields = records.names + "[" + records.objects + "]"
        status = (
            status.add_error("unknown_act", has_act & is_null & (relation_ids < 0), records.names)
            .add_error("unknown_field", near_fields != "", records.names + " ~ " + near_fields)
            .add_error("unknown_value", is_fact & (is_blank | (modes == Mode.REFUSED)), fields)
            .add_error("repeated_field", is_repeated, records.names)
            .add_error("malformed", ~has_act & ~tf.reduce_any(is_fact, 1, True), fields)
        )
        is_fact &= (status.name == OK)[:, None]
        is_unseen |= modes == Mode.NAMED
        is_unseen = is_fact & (is_unseen if is_hidden is None else is_unseen | is_hidden)
        modes = tf.where(is_unseen, int(Mode.COPIED), modes)
        modes = tf.where(is_fact, modes, tf.where(is_null, int(Mode.LATENT), int(Mode.ABSENT)))

        name_words = split_name_words(records.names)
        features = list_features(records, tf.where(is_unseen, "?", relations), values, name_words)
        entities = tf.concat([records.subjects, tf.where(is_fact, records.objects, "")], 1)
        subject_ids, object_ids = tf.split(find_first(_compare_pairs(entities)), 2, axis=1)
        facts = Facts(
            tf.where((modes != 0)[..., None], self._features.lookup_ids(features) + 1, 0),
            modes,
            tf.where(is_fact, subject_ids, 0),
            object_ids,
            find_first(is_sibling),
            tf.cast(is_unseen, tf.int32),
        )
        objects, subjects = tf.unstack(
            self.speller.spell_values(tf.stack([records.objects, records.subjects]), is_field)
        )
        spellings = tf.stack([objects, subjects, name_words], 2)
        symbol_ids = tf.where(modes != 0, tf.stack([value_ids, relation_ids]), -1)
        word_masks = self._mask_words(symbol_ids, modes)
        return EncodedRecords(
            records, facts, relations, values, features, spellings, *word_masks, status
        )

    def _mask_words(
        self, symbol_ids: tf.Tensor, modes: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The word masks of `EncodedRecords`, from value and relation ids `[2, batch, fact]`."""
        is_field_cued = modes == Mode.FIELD_CUED
        uses_symbol = tf.stack([is_field_cued | (modes == Mode.VALUE_CUED), is_field_cued])
        is_cue = tf.where(uses_symbol, symbol_ids, -1)[..., None] == self._cue_symbols()
        required = self._required_symbols()
        has_required, has_value, has_field = (
            tf.reduce_any(symbol_ids[..., None] == symbols, [0, 2])
            for symbols in (required, self.indicated_symbols(), self._indicated_fields())
        )
        owners, is_rival = find_first(tf.reduce_any(is_cue, 0), axis=1), has_field & ~has_value
        return owners, (has_required | (required == -2) | (owners > 0)) & ~is_rival, is_rival

    def _find_near_fields(self, keys: tf.Tensor) -> tf.Tensor:
        """A known field that equals each key once at most one byte is deleted from each, or ""."""
        indices = tf.range(MAX_NEAR_MISS_LENGTH)
        keys = tf.broadcast_to(keys[..., None], tf.concat([tf.shape(keys), tf.shape(indices)], 0))
        lengths = tf.strings.length(keys)
        ends, starts = tf.minimum(indices, lengths), tf.minimum(indices + 1, lengths)
        variants = tf.strings.substr(keys, 0 * ends, ends) + tf.strings.substr(
            keys, starts, lengths
        )
        matches = tf.reduce_max(self._near_misses.lookup_ids(variants), -1)
        return self._near_fields.gather(matches + 1)


def make_symbols(records: Records) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Each fact's name key, its relation's symbol and its folded value, `[batch, fact]`."""
    keys = make_name_keys(records.names)
    is_null = tf.range(tf.shape(keys)[1]) == 0
    relations = keys + tf.where(is_null, "(", tf.where(records.subjects == "", "[", "|"))
    values = replace_patterns(fold_strings(records.objects), ("^true$", "yes"), ("^false$", "no"))
    return keys, relations, values


def list_features(
    records: Records, relations: tf.Tensor, values: tf.Tensor, name_words: tf.Tensor
) -> tf.Tensor:
    """The strings that describe each fact, `[batch, fact, feature]`, as in `FEATURE_GROUPS`."""
    is_field = records.subjects == ""
    phrases = tf.stack([name_words, values, fold_strings(records.subjects)])
    first = tf.unstack(replace_patterns(phrases, (" .*", "")))
    last = tf.unstack(replace_patterns(phrases, (".* ", "")))
    shapes = replace_patterns(
        tf.stack([records.objects, records.subjects]),
        (r"\p{Lu}[\pL ]*", "A"),
        (r"\p{Ll}[\pL ]*", "a"),
        (r"\b\d{4}\b", "Y"),
        (r"\d+", "0"),
        (r"^(.{0,4}).*", r"\1"),
    )
    columns = {
        "relation": relations,
        "kind": tf.where(is_field, "field", "fact") + tf.where(relations == "?", "?", ""),
        "first name word": first[0],
        "last name word": last[0],
        "first name suffix": replace_patterns(first[0], (".*(..)$", r"\1")),
        "last name suffix": replace_patterns(last[0], (".*(...)$", r"\1")),
        "name ending": replace_patterns(last[0], (".*(.)$", r"\1")),
        "name length": replace_patterns(name_words, (r"\S+", "w")),
        "object": tf.where(is_field, relations, "") + values,
        "object shape": shapes[0],
        "first object word": first[1],
        "last object word": last[1],
        "flag": tf.where(match_pattern(values, "yes|no|"), values, "-"),
        "typed relation": relations + shapes[0],
        "subject": phrases[2],
        "subject shape": shapes[1],
        "first subject word": first[2],
        "last subject word": last[2],
    }
    return [f"{name}:" for name in columns] + tf.stack(list(columns.values()), 2)


def _compare_pairs(values: tf.Tensor) -> tf.Tensor:
    return values[:, :, None] == values[:, None]
