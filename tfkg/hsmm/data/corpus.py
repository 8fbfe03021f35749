"""Turns the training pairs into all that a run keeps, and draws batches from it."""

import dataclasses
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from tfkg.hsmm.data.examples import Example, encode_examples
from tfkg.hsmm.data.facts import FEATURE_GROUPS, Facts
from tfkg.hsmm.data.learning import learn_lexicon
from tfkg.hsmm.data.lexicon import END, ROLE_COUNT, UNKNOWN, Lexicon
from tfkg.hsmm.data.pairs import Pair
from tfkg.ops.folding import fold_text

MAX_FEATURES = 8000


@dataclasses.dataclass(frozen=True)
class Corpus:
    """The encoded examples, concatenated."""

    features: np.ndarray
    """`Facts.features`, `[fact, feature]`."""
    fact_columns: np.ndarray
    """The other fields of `Facts`, `[fact, field]`."""
    fact_splits: np.ndarray
    token_columns: np.ndarray
    """The fields of `Text`, `[token, field]`."""
    token_splits: np.ndarray
    is_clean: np.ndarray
    """Whether generation could produce the text: it has no unknown word and no invented value,
    and names every subject."""
    is_synthetic: np.ndarray

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """Each example's fact count and token count, `[example, 2]`."""
        return np.stack([np.diff(self.fact_splits), np.diff(self.token_splits)], 1)

    def gather_batch(self, rows: np.ndarray, shape: Sequence[int]) -> dict[str, np.ndarray]:
        """The fields of `Facts` and `Text`, padded to the fact and token counts in `shape`."""
        features = _pad_rows(self.features, self.fact_splits, rows, shape[0], 0)
        facts = _pad_rows(self.fact_columns, self.fact_splits, rows, shape[0], 0)
        text = _pad_rows(self.token_columns, self.token_splits, rows, shape[1], [END, 0])
        columns = features, *np.moveaxis(facts, 2, 0), *np.moveaxis(text, 2, 0)
        names = *Facts._fields, "tokens", "slots"
        return dict(zip(names, columns, strict=True)) | {"is_clean": self.is_clean[rows]}


def build_corpus(pairs: Sequence[Pair], vocabulary_size: int) -> tuple[Lexicon, Corpus]:
    lexicon, examples, name_fields, exclusive_values = learn_lexicon(pairs, vocabulary_size)
    phrases = "|".join(re.escape(value) for value in exclusive_values if " " in value)
    invented = re.compile(rf"\b(?:{phrases or '(?!)'})\b")
    chunks: dict[str, list[np.ndarray]] = defaultdict(list)
    for chunk, encoded, text, _ in encode_examples(examples, lexicon):
        facts = Facts(*(column.numpy() for column in encoded.facts))
        tokens, slots = text.tokens.numpy(), text.slots.numpy()
        # A synthetic field may be refused as a near miss of a real one.
        is_valid = encoded.status.name.numpy() == b"ok"
        fact_counts = np.array([len(example.facts) for example in chunk]) * is_valid
        token_counts = ((tokens != END).sum(1) + 1) * is_valid
        has_fact = np.arange(facts.modes.shape[1]) < fact_counts[:, None]
        has_token = np.arange(tokens.shape[1]) < token_counts[:, None]
        is_allowed = np.pad(encoded.is_word_allowed, [(0, 0), (0, 1)], constant_values=True)
        is_allowed[:, UNKNOWN] = False
        is_clean = np.take_along_axis(is_allowed, np.minimum(tokens, len(lexicon.words)), 1).all(1)
        is_clean &= _has_every_subject(facts, slots)
        is_clean &= [not _has_invented_value(example, invented) for example in chunk]
        for name, values in {
            "features": encoded.feature_names.numpy()[has_fact],
            "fact_columns": np.stack(facts[1:], 2)[has_fact],
            "fact_splits": fact_counts[is_valid],
            "token_columns": np.stack([tokens, slots], 2)[has_token],
            "token_splits": token_counts[is_valid],
            "is_clean": is_clean[is_valid],
            "is_synthetic": np.array([example.is_synthetic for example in chunk])[is_valid],
        }.items():
            chunks[name].append(values)
    arrays = {name: np.concatenate(values) for name, values in chunks.items()}
    for name in ("fact_splits", "token_splits"):
        arrays[name] = np.cumulative_sum(arrays[name], include_initial=True)
    features = _select_features(arrays["features"], name_fields)
    ids = {feature: index for index, feature in enumerate(features, 1)}
    feature_ids = np.frompyfunc(lambda name: ids.get(name, 0), 1, 1)(arrays["features"])
    arrays["features"] = feature_ids.astype(np.int32) * (arrays["fact_columns"][:, :1] != 0)
    return dataclasses.replace(lexicon, features=[f.decode() for f in features]), Corpus(**arrays)


def _select_features(names: np.ndarray, name_fields: set[str]) -> list[bytes]:
    """The features among `names` `[fact, feature]` that can generalise.

    These are the relations, the entities that recur, and the properties that several relations
    or entities share. The values of `name_fields` are left out, as the network would memorise
    the other facts of each.
    """
    prefixes = tuple(f"object:{field}".encode() for field in name_fields)
    relations, counts = Counter(names[:, 0]), Counter[bytes]()
    for group, columns in FEATURE_GROUPS.items():
        rows = Counter(map(tuple, names[:, columns].tolist()))
        shared = Counter(feature for row in rows for feature in row[1:])
        for row, count in rows.items():
            counts.update(
                {name: count for name in row[1:] if shared[name] >= 2 + (group != "relation")}
            )
            counts[row[0]] += 0 if row[0].startswith(prefixes) else count
    common = [name for name, count in counts.most_common(MAX_FEATURES) if count >= 3]
    return list(dict.fromkeys([*relations, *common]))


def _has_every_subject(facts: Facts, slots: np.ndarray) -> np.ndarray:
    entities = np.stack([facts.object_ids, facts.subject_ids, 0 * facts.modes], 2)
    mentioned = np.take_along_axis(entities.reshape(len(slots), -1), slots, 1)
    assert entities.shape[2] == ROLE_COUNT
    return (facts.subject_ids[..., None] == mentioned[:, None]).any(2).all(1)


def _has_invented_value(example: Example, pattern: re.Pattern) -> bool:
    found = pattern.findall(fold_text(example.pair.text))
    return any(all(value not in fact.value for fact in example.facts) for value in found)


def _pad_rows(
    values: np.ndarray, splits: np.ndarray, rows: np.ndarray, width: int, padding: int | list[int]
) -> np.ndarray:
    indices = splits[rows, None] + np.arange(width)
    is_inside = indices < splits[rows + 1, None]
    return np.where(is_inside[..., None], values[indices * is_inside], padding).astype(np.int32)
