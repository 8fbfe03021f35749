"""Reads a batch of requests inside the graph, and gives each its status."""

from typing import NamedTuple

import tensorflow as tf

from tfkg.ops.indexing import count_true
from tfkg.ops.statuses import OK, apply_first_error
from tfkg.ops.strings import hash_strings
from tfkg.poem.data.theme_tokenizer import tokenize_themes
from tfkg.poem.decoding.tables import Tables
from tfkg.poem.prosody import forms
from tfkg.poem.prosody.layout import CI
from tfkg.poem.prosody.scripts import HAN, NUM_CODE_POINTS
from tfkg.poem.prosody.spans import contains_keywords
from tfkg.poem.prosody.templates import TEMPLATES_PER_FORM
from tfkg.poem.prosody.text import (
    MAX_TEXT_BYTES,
    Text,
    clean_form_names,
    clean_strings,
    decode_padded,
    encode_punctuated,
    parse_text,
)
from tfkg.training.task import Tensors

MAX_KEYWORD_BYTES, MAX_TEMPERATURE = 256, 10.0
_SEPARATORS = r"[\s\pZ,，、;；]+"


class Requests(NamedTuple):
    """Characters are code points as typed, padded with 0."""

    keywords: tf.Tensor
    """`[row, keyword, character]`, longest first."""
    acrostic: tf.Tensor
    """`[row, line]`."""
    opening: tf.Tensor
    """`[row, position]`."""
    theme_words: tf.Tensor
    """`[row, position]`: the words of the theme and the keywords, as indices into `ThemeWords`."""
    has_theme: tf.Tensor
    is_traditional: tf.Tensor
    form: tf.Tensor
    """Indices into `ProsodyTables.form_names`."""
    seed: tf.Tensor
    """`[row, 2]`: the given seed and a hash of the text, so requests do not share their noise."""
    temperature: tf.Tensor


def read_requests(tables: Tables, inputs: Tensors, needs_words: tf.Tensor) -> tuple:
    """The `Requests` in `compose`'s `inputs`, and their statuses. Only `ok` rows are usable.

    Args:
        needs_words: A scalar: whether a row without keywords or an acrostic is `empty`.
    """
    texts, statuses = clean_strings(
        tf.stack([inputs["keywords"], inputs["acrostic"]]), MAX_KEYWORD_BYTES
    )
    keywords, acrostic = tf.unstack(
        tf.strings.strip(tf.strings.regex_replace(texts, _SEPARATORS, " "))
    )
    acrostic = tf.strings.regex_replace(acrostic, " ", "")
    theme, theme_status = clean_strings(inputs["theme"], MAX_TEXT_BYTES)
    opening, opening_status = parse_text(inputs["opening"])
    form_names, status = clean_form_names(inputs["form"])
    for other in (*tf.unstack(statuses), theme_status, opening_status):
        status = tf.where(status == OK, other, status)

    # One more than fits is kept of everything, to show what is too many or too long.
    words = tf.strings.split(keywords).to_tensor("", shape=[None, forms.MAX_KEYWORDS + 1])
    characters = decode_padded(tf.reshape(words, [-1]), forms.MAX_KEYWORD_LENGTH + 1)
    characters = tf.reshape(characters, [-1, forms.MAX_KEYWORDS + 1, forms.MAX_KEYWORD_LENGTH + 1])
    heads = decode_padded(acrostic, forms.MAX_LINES + 1)
    form = tf.where(
        form_names == forms.AUTO_FORM,
        _select_form(opening, count_true(heads > 0)),
        tables.prosody.find_forms(form_names),
    )
    template_indices = TEMPLATES_PER_FORM * tf.maximum(form, 0)
    layout = tables.prosody.gather_templates(template_indices, forms.MAX_POSITIONS).layout
    max_length = tf.minimum(tf.reduce_max(layout.width, 1), forms.MAX_KEYWORD_LENGTH)
    # An opening may omit line breaks, and a ci's may add pauses, but it must end with a line.
    length, is_line_end = count_true(opening.code_points > 0), layout.column + 1 == layout.width
    is_binding = (layout.genre != CI) | (layout.offset + 1 == length[:, None])
    is_misplaced = opening.is_line_end & is_binding & ~is_line_end

    subject = decode_padded(theme + " " + keywords, None)
    subject = tf.where(subject < NUM_CODE_POINTS, subject, 0)
    theme_words = tokenize_themes(tables.simplified.gather(subject), tables.theme_keys())
    temperature, has_theme = inputs["temperature"], theme != ""
    status = apply_first_error(
        status,
        (needs_words & (keywords + acrostic == ""), "empty"),
        (~tf.strings.regex_full_match(keywords + acrostic, f"[ {HAN}]*"), "not_chinese"),
        (has_theme & ~tf.strings.regex_full_match(theme, f"(?s).*[{HAN}].*"), "not_chinese"),
        (form < 0, "unknown_form"),
        (words[:, -1] != "", "too_many_keywords"),
        (tf.reduce_max(count_true(characters > 0), 1) > max_length, "keyword_too_long"),
        (count_true(heads > 0) > layout.line_count[:, 0], "acrostic_too_long"),
        (tf.reduce_any(is_misplaced, 1), "opening_mismatch"),
        (length >= count_true(layout.width > 0), "opening_too_long"),
        (~((temperature >= 0) & (temperature <= MAX_TEMPERATURE)), "bad_temperature"),
        (has_theme & (not tables.has_themes), "unsupported"),
        (has_theme & (tf.reduce_max(theme_words, 1) == 0), "unknown_theme"),
    )
    typed = tf.concat([subject, tf.minimum(heads, NUM_CODE_POINTS - 1), opening.code_points], 1)
    key = tf.strings.join(
        [keywords, acrostic, theme, encode_punctuated(opening.code_points, 0)], "/"
    )
    return Requests(
        _drop_redundant(characters[:, :-1, :-1], opening, layout.width - layout.column),
        heads[:, :-1],
        opening.code_points,
        theme_words,
        has_theme,
        tf.reduce_any(tables.is_traditional.gather(typed), 1),
        form,
        tf.stack([inputs["seed"], hash_strings(key)], 1),
        temperature,
    ), status


def _select_form(opening: Text, acrostic_length: tf.Tensor) -> tf.Tensor:
    """The index of the shortest regulated form that has room, with the opening's line width."""
    first_width = opening.widths[:, 0]
    width = tf.where((first_width % 5 == 0) & (first_width % 7 != 0), 5, 7)
    is_long = (acrostic_length > 4) | (tf.reduce_sum(opening.widths, 1) >= 4 * width)
    shape = tf.stack([width, tf.where(is_long, 8, 4)], 1)
    return tf.argmax(tf.reduce_all(shape[:, None] == forms.REGULATED_FORMS, 2), 1, tf.int32)


def _drop_redundant(keywords: tf.Tensor, opening: Text, room: tf.Tensor) -> tf.Tensor:
    """Longest first, without those that an earlier keyword or the opening already contains."""
    order = tf.math.top_k(count_true(keywords > 0), forms.MAX_KEYWORDS).indices
    keywords = tf.gather(keywords, order, batch_dims=1)
    is_earlier = tf.range(forms.MAX_KEYWORDS)[:, None] > tf.range(forms.MAX_KEYWORDS)
    in_keyword = contains_keywords(
        keywords[:, None], keywords[:, :, None], forms.MAX_KEYWORD_LENGTH
    )
    in_opening = contains_keywords(opening.code_points[:, None], keywords, room[:, None])
    return tf.where(
        (tf.reduce_any(in_keyword & is_earlier, -1) | in_opening)[..., None], 0, keywords
    )
