"""Recovers the training pairs of a format-1 run, whose network cannot be converted."""

import contextlib
import logging
import random
import re
import string
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfkg.errors import UserError
from tfkg.hsmm.data import sample
from tfkg.hsmm.data.pairs import Pair, add_dev_split, format_fields, read_splits
from tfkg.ops.folding import make_name_key
from tfkg.text.fact_lines import format_fact

log = logging.getLogger(__name__)


def recover_splits(data_directory: str, prepared: dict[str, Any]) -> dict[str, list[Pair]]:
    """The run's data: its files if they still hold as many pairs, or else what it stored."""
    if not data_directory:
        return add_dev_split({"train": sample.make_pairs()})
    held_out = {k: [Pair(*pair) for pair in pairs] for k, pairs in prepared["held_out"].items()}
    training_count = len(prepared["text_lengths"])
    with contextlib.suppress(UserError):
        splits = read_splits(Path(data_directory))
        # Format 1 used the training pairs as dev if its hash held none out.
        counts = {training_count + sum(map(len, held_out.values())), training_count}
        if sum(map(len, splits.values())) in counts:
            return splits
    log.warning(
        "%s is gone or changed, so the run retrains from its stored texts, which lack rare words "
        "and letter case. A new run on the original files will be better",
        data_directory,
    )
    pairs = list(_decode_pairs(prepared))
    return {"train": pairs} | held_out if pairs else add_dev_split({"train": held_out["dev"]})


def _decode_pairs(prepared: dict[str, Any]) -> Iterator[Pair]:
    """Format 1 stored each text as ids: 0 for a rare word, words, the subject, then objects."""
    lexicon, rng = prepared["lexicon"], random.Random(0)
    keys = {label: key.rstrip("#") for key, label in lexicon["labels"].items()}
    records = [record for pairs in prepared["held_out"].values() for record, _ in pairs]
    graph_records = [record for record in records if not record.rstrip().endswith("]")]
    relations = {make_name_key(x) for r in graph_records for x in re.findall(r"\|(.*?)\|", r)}
    fields = {make_name_key(x) for r in records for x in re.findall(r"([^,\[\]]+)\[", r)}

    def make_name() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=8)).title()

    columns = (
        prepared[f"text_{name}"].tolist() for name in ("tokens", "lengths", "labels", "values")
    )
    for tokens, length, labels, value_ids in zip(*columns, strict=True):
        facts, spellings, subject = [], [], make_name()
        for label, value_id in zip(labels, value_ids, strict=True):
            if label in keys:
                key = prepared["values"][value_id - 1] if value_id else keys[label]
                name, _, value = key.partition("=")
                facts.append((name, value or make_name()))
                spellings.append(lexicon["wordings"].get(key, [facts[-1][1]])[0])
        if len(facts) != sum(label >= 0 for label in labels) or not facts:
            continue
        first = facts[0][0]
        if first in fields or first not in relations and 2 * len(graph_records) < len(records):
            has_subject = len(prepared["words"]) + 1 in tokens[:length]
            record = format_fields(
                [(name, subject) for name in lexicon["heads"][:has_subject]] + facts
            )
        elif len(facts) == 1:  # The subjects of several graph facts were not told apart.
            record = format_fact(subject, *facts[0])
        else:
            continue
        words = [make_name().lower(), *prepared["words"], subject, *spellings]
        text = re.sub(r" (?=[.,;:!?)]|'s\b)", "", " ".join(words[i] for i in tokens[:length]))
        yield Pair(record, re.sub(r"(?:^|(?<=[.!?] ))\w", lambda match: match[0].upper(), text))
