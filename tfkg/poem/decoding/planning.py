"""Chooses a poem's template, its rhymes and each keyword's position, before any is written.

All of a form's templates are tried at once. Keywords are placed in turn, where their tones fit and
where the corpus tends to put their characters.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfkg.ops.constants import MASKED_LOGIT
from tfkg.ops.control_flow import run_while_loop
from tfkg.poem.decoding.placement import PlacementScorer
from tfkg.poem.decoding.requests import Requests
from tfkg.poem.decoding.tables import Tables
from tfkg.poem.prosody import forms
from tfkg.poem.prosody.layout import REGULATED
from tfkg.poem.prosody.tables import find_opposed_tones
from tfkg.poem.prosody.templates import MAX_RHYME_SETS, TEMPLATES_PER_FORM, Template

_NOISE_SHAPES = (
    (forms.MAX_KEYWORDS, 1, forms.MAX_POSITIONS),
    (TEMPLATES_PER_FORM,),
    (MAX_RHYME_SETS, forms.NUM_GROUPS),
)
_NOISE_SIZES = [int(np.prod(shape)) for shape in _NOISE_SHAPES]
NOISE_SIZE = sum(_NOISE_SIZES)


class Plan(NamedTuple):
    """Tensors `[row, position]`."""

    typed: tf.Tensor
    """The code points that are fixed, and 0 elsewhere."""
    planned: tf.Tensor
    """Whether the network sees the character ahead. An opening is only read as it comes."""
    kinds: tf.Tensor
    tones: tf.Tensor
    """The required set of tones."""
    groups: tf.Tensor
    """The required rhyme group, or 0."""
    next_groups: tf.Tensor
    """The rhyme group of the next full stop, or 0."""


def make_plan(
    tables: Tables, requests: Requests, templates: Template, noise: tf.Tensor
) -> tuple[Plan, tf.Tensor]:
    """Plans poems of one form, and returns whether all their typed characters found room.

    Args:
        templates: The form's templates, `[template, ...]`.
        noise: Gumbel noise, `[row, NOISE_SIZE]`.
    """
    position_noise, template_noise, group_noise = (
        tf.reshape(part, [-1, *shape])
        for part, shape in zip(tf.split(noise, _NOISE_SIZES, 1), _NOISE_SHAPES, strict=True)
    )
    scorer = PlacementScorer(tables, templates)
    layout, length = scorer.layout, tf.size(scorer.layout.line)
    opening = requests.opening[:, :length]
    heads = tf.gather(requests.acrostic, layout.line, axis=1) * tf.cast(
        layout.column == 0, tf.int32
    )
    has_room = tf.reduce_all((opening == heads) | (opening == 0) | (heads == 0), 1)
    typed = tf.where(opening > 0, opening, heads)
    tones = scorer.resolve_tones(typed, layout.column + 1 == layout.width)
    typed, tones = (tf.repeat(x[:, None], TEMPLATES_PER_FORM, 1) for x in (typed, tones))

    def place_next(index: tf.Tensor, *state: tf.Tensor) -> tuple:
        keyword, keyword_noise = requests.keywords[:, index], position_noise[:, index, :, :length]
        return index + 1, *scorer.place_keyword(keyword, keyword_noise, *state)

    keyword_numbers = tf.sign(requests.keywords[..., 0]) * tf.range(1, forms.MAX_KEYWORDS + 1)
    keyword_count, zeros = tf.reduce_max(keyword_numbers), tf.zeros_like(typed, tf.float32)
    _, typed, tones, _, totals = run_while_loop(
        lambda index, *_: index < keyword_count, place_next, 0, typed, tones, zeros, zeros[..., 0]
    )
    line_scores, group_scores = scorer.score_lines(tones), scorer.score_groups(typed, tones)
    first_columns = tf.cast(layout.column == 0, tf.float32)
    totals += tf.reduce_sum(tf.reduce_max(line_scores, 2) * first_columns, -1)
    totals += tf.reduce_sum(tf.reduce_max(group_scores + scorer.foreign_scores, -1), -1)
    best = tf.argmax(totals + templates.log_odds + template_noise, -1, tf.int32)

    typed, tones, line_scores, group_scores = (
        tf.gather(x, best, batch_dims=1) for x in (typed, tones, line_scores, group_scores)
    )
    template = tf.nest.map_structure(lambda x: tf.gather(x, best), templates)
    required = tf.gather(
        tf.transpose(template.tones, [0, 2, 1]), tf.argmax(line_scores, 1, tf.int32), batch_dims=2
    )
    set_groups = tf.argmax(group_scores + template.group_odds + group_noise, -1, tf.int32)
    groups, next_groups = (
        tf.gather(tf.pad(set_groups, [[0, 0], [1, 0]]), sets, batch_dims=1)
        for sets in (template.rhyme_sets, template.next_sets)
    )
    is_oblique_rhyme = (layout.genre == REGULATED) & (groups >= forms.CILIN_GROUPS.start)
    opposed = find_opposed_tones(tones, template.layout)
    required = tf.where(opposed > 0, opposed, tf.where(is_oblique_rhyme, forms.OBLIQUE, required))
    plan = Plan(typed, (typed > 0) & (opening == 0), template.kinds, required, groups, next_groups)
    return plan, has_room & (tf.reduce_max(totals, -1) > MASKED_LOGIT / 2)
