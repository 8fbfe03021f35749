"""Finds the template that a poem follows best, and lists where the poem departs from it."""

import numpy as np
import tensorflow as tf

from tfkg.ops.constants import MASKED_LOGIT
from tfkg.ops.indexing import count_true
from tfkg.ops.statuses import OK, apply_first_error
from tfkg.poem.prosody import dictionary, forms
from tfkg.poem.prosody.layout import CI, COUPLET, REGULATED
from tfkg.poem.prosody.scripts import to_code_points
from tfkg.poem.prosody.tables import ACCEPTED, ProsodyTables, find_clashes, find_opposed_tones
from tfkg.poem.prosody.templates import (
    FOREIGN_GROUP,
    MAX_RHYME_SETS,
    TEMPLATES_PER_FORM,
    UNUSED_TEMPLATE,
    Template,
)
from tfkg.poem.prosody.text import Text, clean_form_names, encode_punctuated, parse_text

RULES = (
    "tone",
    "opposed_tone",
    "rhyme",
    "first_line_rhyme",
    "repeated_rhyme",
    "line_length",
    "line_count",
)
RULE_COSTS = (1.0, 1.0, 1.0, 0.9, 1.0)
"""For the first five rules. A first line that ends level is read as a rhyme, not a wrong tone."""
NUM_CANDIDATES = 7
"""How many templates, of those whose lines fit best, are compared by tone and rhyme."""
WRONG_LINE_COST, TUNE_COST, TUNE_VIOLATION_COST = 100.0, 5.0, 3.0
"""A violation of a regulated form costs 1, so a tune with the same lines must fit far better."""


def check_poems(tables: ProsodyTables, poems: tf.Tensor, form_names: tf.Tensor) -> dict:
    """The outputs of the `check` signature. An empty form name selects among all forms."""
    text, status = parse_text(poems)
    form_names, form_status = clean_form_names(form_names)
    named, is_detected = tables.find_forms(form_names), (form_names == "") | (form_names == "auto")
    indices, is_aligned, layout_costs = _select_candidates(tables, text, named)
    template = tables.gather_templates(indices, forms.MAX_POSITIONS)  # [row, candidate, ...]
    layout = template.layout

    # Each template position reads one typed character, unless its line has the wrong length.
    starts = tf.gather(tf.cumsum(text.widths, 1, True), layout.line, batch_dims=1)
    has_width = tf.gather(text.widths, layout.line, batch_dims=1) == layout.width
    is_read = (layout.width > 0) & (is_aligned[..., None] | has_width)
    sources = tf.where(is_aligned[..., None], layout.offset, starts + layout.column)
    sources = tf.where(is_read, sources, 0)
    typed_entries = tables.entries.gather(text.code_points)
    typed_tones = tables.resolve_tones(typed_entries, text.is_line_end, ACCEPTED)
    entries, tones = (
        tf.where(is_read, tf.gather(x, sources, batch_dims=1), 0)
        for x in (typed_entries, typed_tones)
    )
    required, is_opposed = _select_tones(template, tones)
    clashes = find_clashes(tones, required)
    rhyme_flags, groups = _check_rhymes(tables, template, entries, tones, is_read)
    flags = tf.cast(tf.stack([clashes & ~is_opposed, clashes & is_opposed], -1), tf.float32)
    flags = tf.concat([flags, rhyme_flags], -1)
    costs = tf.reduce_sum(flags * RULE_COSTS, [2, 3])
    costs = tf.where(layout.genre[..., 0] == CI, TUNE_VIOLATION_COST * costs, costs)
    best = tf.argmin(layout_costs + costs, 1, tf.int32)

    def select_best(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, best, batch_dims=1)

    # Back from the best template's positions to the typed characters.
    stops = tf.where(layout.column + 1 == layout.width, layout.stop + 1, 0)
    values = tf.concat([flags, tf.cast(tf.stack([required, stops], -1), tf.float32)], -1)
    targets = tf.one_hot(select_best(tf.where(is_read, sources, -1)), forms.MAX_POSITIONS)
    values = tf.cast(tf.matmul(targets, select_best(values), transpose_a=True), tf.int32)
    index, is_aligned = select_best(indices), select_best(is_aligned)
    line_flags, is_unlike = _check_lines(text, tf.gather(_list_widths(tables), index))
    flags = tf.concat([values[..., :-2] > 0, line_flags & ~is_aligned[:, None, None]], -1)
    status = apply_first_error(
        tf.where(status == OK, form_status, status),
        (text.widths[:, 0] == 0, "empty"),
        (tf.where(is_detected, is_unlike & ~is_aligned, named < 0), "unknown_form"),
    )
    names = tf.gather(dictionary.GROUP_NAMES, select_best(groups))
    outputs = {
        "form": tf.gather([x[0] for x in tables.form_names], index // TEMPLATES_PER_FORM),
        "rhyme_group": tf.strings.strip(tf.strings.reduce_join(names, 1, separator=" ")),
        "tones": _format_tones(text, typed_tones, values[..., -2], values[..., -1]),
        "violations": _format_violations(text, flags),
    }
    return {k: tf.where(status == OK, x, "") for k, x in outputs.items()} | {"status": status}


def _list_widths(tables: ProsodyTables) -> np.ndarray:
    """`[template, line]`, padded with 0."""
    layouts = (template.layout for template in tables.templates)
    widths = [np.bincount(x.line[x.width > 0], minlength=forms.MAX_LINES) for x in layouts]
    return np.array(widths, np.int32)


def _select_candidates(tables: ProsodyTables, text: Text, named: tf.Tensor) -> tuple:
    """The templates whose lines fit best, whether aligned, and their costs, `[row, candidate]`.

    An aligned template has the text's length and is compared with it character by character. The
    text may omit its line breaks, and a ci may break elsewhere if it breaks at every rhyme.
    """
    templates, widths = tables.templates, _list_widths(tables)
    ends = np.array([t.layout.column + 1 == t.layout.width for t in templates], np.float32).T
    rhymes = np.array([t.rhyme_sets > 0 for t in templates], np.float32).T
    is_ci = np.array([t.layout.genre[0] == CI for t in templates])
    typed_ends = tf.cast(text.is_line_end, tf.float32)
    extra_count, omitted_count = typed_ends @ (1 - ends), (1 - typed_ends) @ ends
    is_aligned = (tf.reduce_sum(text.widths, 1, True) == widths.sum(1)) & (
        (extra_count == 0) | ((1 - typed_ends) @ rhymes == 0) & is_ci
    )
    wrong_count = tf.cast(count_true(text.widths[:, None] != widths), tf.float32)
    costs = tf.where(
        is_aligned, 2 * extra_count + 0.1 * omitted_count, WRONG_LINE_COST * wrong_count
    )
    is_other_form = (
        named[:, None] != np.arange(len(templates), dtype=np.int32) // TEMPLATES_PER_FORM
    )
    is_unused = np.array([t.log_odds == UNUSED_TEMPLATE for t in templates])
    is_excluded = is_other_form & (named[:, None] >= 0) | is_unused
    scores = tf.where(is_excluded, MASKED_LOGIT, -costs - np.float32(TUNE_COST * is_ci))
    scores, indices = tf.math.top_k(scores, NUM_CANDIDATES)
    return indices, tf.gather(is_aligned, indices, batch_dims=1), -scores


def _select_tones(template: Template, tones: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The tones of each line's best variation, and whether a couplet's first line sets each."""
    layout = template.layout
    clashes = tf.cast(find_clashes(tones[:, :, None], template.tones), tf.float32)
    by_line = clashes @ tf.one_hot(layout.line, forms.MAX_LINES)  # [..., variation, line]
    variations = tf.gather(tf.argmin(by_line, 2, tf.int32), layout.line, batch_dims=2)
    is_chosen = variations[:, :, None] == tf.range(forms.NUM_VARIATIONS)[:, None]
    required = tf.reduce_max(tf.where(is_chosen, template.tones, 0), 2)
    # A couplet need not follow a line pattern. Only its endings and its opposition are fixed.
    is_free = (layout.genre == COUPLET) & (layout.column + 1 < layout.width)
    opposed = find_opposed_tones(tones, layout)
    return tf.where(opposed > 0, opposed, tf.where(is_free, forms.EITHER, required)), opposed > 0


def _check_rhymes(
    tables: ProsodyTables,
    template: Template,
    entries: tf.Tensor,
    tones: tf.Tensor,
    is_read: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Flags `[row, candidate, position, rule]` of the rhyme rules, and each rhyme set's group."""
    count = max(np.count_nonzero(t.rhyme_sets) for t in tables.templates)
    all_sets = tf.where(is_read, template.rhyme_sets, 0)
    positions = tf.math.top_k(tf.sign(all_sets), count).indices
    is_first_line = (template.layout.genre == REGULATED) & (template.layout.line == 0)
    sets, entries, tones, is_first_line, echoes = (
        tf.gather(x, positions, batch_dims=2)
        for x in (
            all_sets,
            entries,
            tf.bitwise.bitwise_and(tones, template.tones[:, :, 0]),
            is_first_line,
            template.echoes,
        )
    )
    members = tf.cast(tf.reduce_any(tables.find_groups(entries, tones, ACCEPTED), -2), tf.float32)
    # Each ending votes for its groups. Earlier endings win ties, but a first line counts least.
    weights = tf.where(is_first_line, 0.1, 1 - 0.002 * np.arange(count, dtype=np.float32))
    in_set = tf.one_hot(sets - 1, MAX_RHYME_SETS)  # [..., ending, set]
    votes = tf.matmul(in_set * weights[..., None], members, transpose_a=True)
    votes = tf.where(template.group_odds > FOREIGN_GROUP, votes, 0.0)
    groups = tf.argmax(votes * (1 + 1e-5 * template.group_odds), -1, tf.int32)
    own_groups = tf.gather(groups, tf.maximum(sets - 1, 0), batch_dims=2)
    neighbours = tf.gather(np.float32(dictionary.list_neighbouring_groups()), own_groups)
    accepted = tf.where(
        is_first_line[..., None], neighbours, tf.one_hot(own_groups, forms.NUM_GROUPS)
    )
    is_miss = tf.reduce_sum((accepted * members)[..., 1:], -1) == 0
    is_repeat = (entries[..., None] == entries[:, :, None]) & np.tri(count, k=-1, dtype=bool)
    is_repeat = tf.reduce_any(is_repeat, -1) & (echoes < 0) & (entries > 0)
    flags = tf.stack([is_miss & ~is_first_line, is_miss & is_first_line, is_repeat], -1)
    targets = tf.one_hot(tf.where(sets > 0, positions, -1), forms.MAX_POSITIONS)
    return tf.matmul(targets, tf.cast(flags, tf.float32), transpose_a=True), groups


def _check_lines(text: Text, widths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Flags `[row, position, rule]` of the line rules, and whether over half the lines differ."""
    is_wrong = (text.widths != widths) & (widths > 0)
    line_count, expected_count = count_true(text.widths > 0), count_true(widths > 0)
    is_last = (text.line + 1 == line_count[:, None]) & (line_count != expected_count)[:, None]
    flags = tf.stack([tf.gather(is_wrong, text.line, batch_dims=1), is_last], -1)
    return flags & text.is_line_end[..., None], 2 * count_true(is_wrong) > expected_count


def _format_tones(text: Text, tones: tf.Tensor, required: tf.Tensor, stops: tf.Tensor) -> tf.Tensor:
    """A character with both tones shows the one that its position requires."""
    fitted = tf.bitwise.bitwise_and(tones, required)
    names = tf.gather(to_code_points(forms.TONE_NAMES), tf.where(fitted > 0, fitted, tones))
    stops = tf.maximum(stops, tf.cast(text.is_line_end, tf.int32))
    return encode_punctuated(
        names * tf.sign(text.code_points), tf.gather(to_code_points("\0" + forms.STOPS), stops)
    )


def _format_violations(text: Text, flags: tf.Tensor) -> tf.Tensor:
    """A JSON list for each row, from `flags` `[row, position, rule]`. Numbers start at 1."""
    indices = tf.where(flags)
    line, column, character = (
        tf.gather_nd(x, indices[:, :2]) for x in (text.line + 1, text.column + 1, text.code_points)
    )
    parts = [
        *('{"line": ', tf.as_string(line), ', "position": ', tf.as_string(column)),
        *(', "character": "', encode_punctuated(character[:, None], 0)),
        *('", "rule": "', tf.gather(RULES, indices[:, 2]), '"}'),
    ]
    row_count = tf.shape(flags)[0]
    items = tf.strings.unsorted_segment_join(tf.strings.join(parts), indices[:, 0], row_count, ", ")
    return tf.strings.join(["[", items, "]"])
