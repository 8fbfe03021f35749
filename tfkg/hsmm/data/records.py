"""Parses records inside the graph: `field[value], ...`, `act(field[value], ...)` or facts."""

from typing import NamedTuple

import tensorflow as tf

from tfkg.hsmm.data.arrays import index_padded_rows
from tfkg.hsmm.data.tokens import (
    SEPARATOR,
    collapse_whitespace,
    match_pattern,
    replace_patterns,
    split_cells,
)
from tfkg.ops.indexing import count_true, gather_rows
from tfkg.ops.statuses import OK, validate_strings
from tfkg.ops.strings import make_name_keys
from tfkg.text.fact_lines import parse_facts
from tfkg.text.vocabulary import Vocabulary

MAX_BYTES = 16_384
MAX_FACTS = 64
MAX_NAME_BYTES = 200

_FIELD = r"([^\[\]|,;\n]+)\[((?:[^\[\]]|\[[^\[\]]*\])*)\][\s,;]*"
_ACT = rf"^\s*(\??[\pL\pN_-]+)\(\s*((?:{_FIELD})*)\)\s*$"
_ROW = "\x1e"
_CELL = r"(?:[^\\|\n]|\\.)*"
_SEVERAL_FACTS = rf"(?:{_CELL}\|){{4,}}{_CELL}"
_FACT_SEPARATOR = rf"(\|{_CELL}\|{_CELL}?)(?:\\n| ; )"


class Status(NamedTuple):
    """Each row's status `[batch]`, and the part of its input that caused an error."""

    name: tf.Tensor
    detail: tf.Tensor

    def add_error(self, name: str, is_faulty: tf.Tensor, parts: tf.Tensor) -> Status:
        """Gives `name` to each `ok` row with a true `is_faulty` `[batch, part]`."""
        is_faulty &= (self.name == OK)[:, None]
        is_first = is_faulty & (tf.cumsum(tf.cast(is_faulty, tf.int32), 1) == 1)
        detail = self.detail + tf.strings.reduce_join(tf.where(is_first, parts, ""), 1)
        return Status(tf.where(tf.reduce_any(is_faulty, 1), name, self.name), detail)


class Records(NamedTuple):
    """Strings `[batch, fact]`, padded with "". Fact 0 stands for the record as a whole."""

    subjects: tf.Tensor
    """Empty for a field."""
    names: tf.Tensor
    """The relation or field as written. Fact 0 has the dialogue act, or ""."""
    objects: tf.Tensor


def parse_records(records: tf.Tensor, list_fields: Vocabulary) -> tuple[Records, Status]:
    """Parses `records` `[batch]`. A row with an error has no facts.

    Args:
        list_fields: The keys of the fields whose comma-separated items are one fact each.
    """
    records, status_names = validate_strings(records, MAX_BYTES)
    records = replace_patterns(records, (r"[\x1e\x1f\x{FEFF}]", " "), (r"\r\n?", "\n"))
    has_act = match_pattern(records, _ACT)
    acts = tf.where(has_act, replace_patterns(records, (_ACT, r"\1")), "")
    records = replace_patterns(records, (_ACT, r"\2"))
    has_fields = match_pattern(records, rf"\s*(?:{_FIELD})+")
    # Where a line break is hard to type, as in a shell, `\n` or ` ; ` separates facts.
    is_one_line = match_pattern(records, _SEVERAL_FACTS)
    facts = tf.where(is_one_line, replace_patterns(records, (_FACT_SEPARATOR, "\\1\n")), records)
    fields = replace_patterns(records, (_FIELD, rf"\1{SEPARATOR}\2{_ROW}"))
    lines, rows = split_cells(
        tf.where(has_fields, fields, replace_patterns(facts, ("\n", _ROW))), _ROW
    )
    is_field = tf.gather(has_fields, rows)
    names, values = (
        replace_patterns(lines, (f"(?s){side}", ""))
        for side in (f"{SEPARATOR}.*", f".*{SEPARATOR}")
    )
    field_cells = tf.stack([tf.zeros_like(lines), names, values], 1)
    cells = collapse_whitespace(tf.where(is_field[:, None], field_cells, parse_facts(lines)[0]))
    subjects, names, objects = tf.unstack(cells, axis=1)
    lines = collapse_whitespace(
        tf.where(is_field & (lines != ""), names + "[" + values + "]", lines)
    )
    subjects = _clean_entities(subjects)
    objects = tf.where(is_field, objects, _clean_entities(objects))
    keys = make_name_keys(names)
    is_malformed = (keys == "") | (~is_field & ((subjects == "") | (objects == "")))

    is_list = is_field & (list_fields.lookup_ids(keys) >= 0)
    items = tf.where(is_list, replace_patterns(objects, (", ", SEPARATOR)), objects)
    objects, sources = split_cells(items, SEPARATOR)
    columns = gather_rows((rows, subjects, names, lines, is_malformed), sources)
    rows, subjects, names, lines, is_malformed = columns
    is_present = lines != ""
    # A row keeps one fact more than the limit, which is enough to refuse it.
    indices = index_padded_rows(rows, is_present, tf.size(records))[:, : MAX_FACTS + 2]
    subjects, names, objects, lines, is_malformed = (
        tf.gather(tf.concat([[padding], column], 0), indices)
        for column, padding in [
            (subjects, ""),
            (names, ""),
            (objects, ""),
            (lines, ""),
            (is_malformed, False),
        ]
    )
    fact_counts = count_true(indices > 0)[:, None]
    status = (
        Status(status_names, tf.zeros_like(records))
        .add_error("malformed", is_malformed, lines)
        .add_error("malformed", (fact_counts == 0) & ~has_act[:, None], records[:, None])
        .add_error("too_many_facts", fact_counts > MAX_FACTS, tf.constant(""))
        .add_error("too_long", tf.strings.length(names) > MAX_NAME_BYTES, tf.constant(""))
    )
    parsed = Records(subjects, tf.concat([acts[:, None], names[:, 1:]], 1), objects)
    is_valid = (status.name == OK)[:, None]
    return Records._make(tf.where(is_valid, column, "") for column in parsed), status


def split_name_words(names: tf.Tensor) -> tf.Tensor:
    """`birthPlace` and `birth_place` as `birth place`. An acronym keeps its case."""
    spaced = replace_patterns(
        names,
        (r"(\p{Ll})(\p{Lu})", r"\1 \2"),
        (r"(\p{Lu})(\p{Lu}\p{Ll})", r"\1 \2"),
        (r"[_{}]|\.\.+|…", " "),
    )
    spaced = collapse_whitespace(spaced)
    has_acronym = match_pattern(spaced, r".*\p{Lu}{2}.*") & ~match_pattern(spaced, r"\P{Ll}{5,}")
    return tf.where(has_acronym, spaced, tf.strings.lower(spaced, "utf-8"))


def _clean_entities(entities: tf.Tensor) -> tf.Tensor:
    """Removes a graph name's quotes, datatype, language tag and underscores."""
    bare = replace_patterns(
        entities, (r'^"(.*)"(?:@[\w-]+|\^\^\S+)?( ?\(.*\))?$', r"\1\2"), (r"^<(\S*)>$", r"\1")
    )
    is_address = match_pattern(bare, r"\S*(?:://|@)\S*")
    return collapse_whitespace(tf.where(is_address, bare, replace_patterns(bare, ("_", " "))))
