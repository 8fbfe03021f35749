"""Writes a planned poem line by line, with the rules of verse as masks.

A mask can force a poor character, and sampling sometimes draws one. So each line has several
drafts, and the poem continues from the draft whose characters their context explains best.
"""

import tensorflow as tf

from tfkg.ops.constants import MASKED_LOGIT
from tfkg.ops.control_flow import run_while_loop
from tfkg.ops.indexing import gather_rows
from tfkg.ops.statuses import OK
from tfkg.poem.decoding import planning, sampling
from tfkg.poem.decoding.decoder import Cache, Decoder
from tfkg.poem.decoding.requests import Requests
from tfkg.poem.decoding.tables import Tables, get_rule_index
from tfkg.poem.network.transformer import PlanningTransformer
from tfkg.poem.prosody.forms import EITHER
from tfkg.poem.prosody.layout import Layout
from tfkg.poem.prosody.templates import Template

NUM_DRAFTS = 2
FREQUENCY_DISCOUNT = 0.7
"""A draft scores log P(character | context) - this * log P(character). At 0, bland lines win."""
RARITY_BONUS = 0.15
"""This times log P(character) is subtracted from the logits, as low temperatures favour clichés."""
PROBABILITY_FLOOR = 0.003
"""No character is drawn whose probability is below this share of the likeliest one's."""
THEME_STRENGTH, KEYWORD_STRENGTH = 0.9, 0.6
"""Guidance scales the effect of a theme, or of keywords alone, to this deviation of the logits."""
MAX_GUIDANCE = 6.0


def write_planned(
    model: PlanningTransformer, tables: Tables, requests: Requests, templates: Template
) -> tuple[tf.Tensor, tf.Tensor]:
    """Poems of the form that has `templates`, and their statuses."""
    layout, echoes = Layout(*(field[0] for field in templates.layout)), templates.echoes[0]
    length, step_size = tf.size(echoes), sampling.get_noise_size(tables.choice_count)
    noise = sampling.draw_gumbel_noise(
        requests.seed, planning.NOISE_SIZE + NUM_DRAFTS * length * step_size
    )
    plan_noise, noise = tf.split(noise, [planning.NOISE_SIZE, -1], 1)
    plan, has_room = planning.make_plan(tables, requests, templates, plan_noise)
    inputs = {k: tf.broadcast_to(x, tf.shape(plan.typed)) for k, x in layout._asdict().items()}
    inputs |= {
        "characters": tables.prosody.find_ids(plan.typed),
        "planned": plan.planned,
        "kinds": plan.kinds,
        "tones": plan.tones % EITHER,
        "rhymes": plan.next_groups,
    }
    themes, guidance = encode_themes(model, tables, requests)
    decoder = Decoder(model, inputs, themes, tables.choice_ids(), NUM_DRAFTS, guidance)
    noise = tf.reshape(noise, [-1, length, step_size])
    sampler = LineSampler(decoder, tables, plan, layout, echoes, noise, requests.temperature)
    ids = sampler.sample_poems()
    typed = tf.where(plan.typed > 0, plan.typed, tf.gather(plan.typed, sampler.sources, axis=1))
    poems = tables.render_poems(ids, typed, layout, requests.is_traditional)
    return poems, tf.where(has_room, OK, "no_room")


def encode_themes(
    model: PlanningTransformer, tables: Tables, requests: Requests
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each request's words, encoded as a title, and its guidance.

    A long sentence moves the logits less than one apt word does, so it gets more guidance.
    """
    themes = model.head.encode_theme(
        tables.theme_vectors.gather(requests.theme_words),
        tables.prosody.find_ids(tables.theme_characters.gather(requests.theme_words)),
        tf.ones_like(requests.temperature),
        tf.convert_to_tensor(model.embeddings),
    )
    table = model.gather_output_embeddings(tables.choice_ids())
    shifts = tf.matmul(model.head.split_theme(themes).direction, table, transpose_b=True)
    _, variances = tf.nn.weighted_moments(shifts, [1], tf.exp(tables.log_frequencies())[None])
    strengths = tf.where(requests.has_theme, THEME_STRENGTH, KEYWORD_STRENGTH)
    return themes, tf.clip_by_value(strengths * tf.math.rsqrt(variances + 1e-6), 1.0, MAX_GUIDANCE)


class LineSampler:
    """Its rows are drafts, `NUM_DRAFTS` adjacent ones to a poem.

    Args:
        echoes: `Template.echoes`, `[position]`.
        noise: Gumbel noise, `[row, position, sampling.get_noise_size]`.
    """

    def __init__(
        self,
        decoder: Decoder,
        tables: Tables,
        plan: planning.Plan,
        layout: Layout,
        echoes: tf.Tensor,
        noise: tf.Tensor,
        temperature: tf.Tensor,
    ) -> None:
        self.decoder, self.tables, self.layout, self.noise = decoder, tables, layout, noise
        typed, tones, groups, self.temperature = (
            tf.repeat(x, NUM_DRAFTS, 0) for x in (plan.typed, plan.tones, plan.groups, temperature)
        )
        self.typed_ids = tables.prosody.find_ids(typed)
        self.sources = tf.where(echoes >= 0, echoes, layout.offset)
        self.is_typed, self.is_free = typed > 0, (typed == 0) & (echoes < 0)
        self.rules = get_rule_index(tones, groups)
        self.masks = tables.masks()
        self.rarities = -RARITY_BONUS * tables.log_frequencies()
        self.rows = tf.broadcast_to(tf.range(tf.shape(typed)[0])[:, None], tf.shape(typed))
        # The positions before and after each one, and the tones of the two words that they form.
        self.has_neighbours = tf.stack([layout.column > 0, layout.column + 1 < layout.width], 1)
        self.neighbours = tf.where(self.has_neighbours, layout.offset[:, None] + [-1, 1], 0)
        word_positions = tf.stack(
            [self.neighbours[:, 0], *[layout.offset] * 2, self.neighbours[:, 1]], 1
        )
        self.word_tones = tf.gather(tones, word_positions, axis=1)

    def sample_poems(self) -> tf.Tensor:
        """Ids `[poem, position]`."""
        length = tf.size(self.sources)
        state = (0, self.typed_ids, self.decoder.empty_caches)
        state = run_while_loop(lambda start, *_: start < length, self._sample_line, *state)
        return state[1][::NUM_DRAFTS]

    def _sample_line(self, start: tf.Tensor, ids: tf.Tensor, caches: list[Cache]) -> tuple:
        end = start + self.layout.width[start]
        state = (start, ids, caches, tf.zeros_like(self.temperature))
        _, ids, caches, scores = run_while_loop(
            lambda position, *_: position < end, self._sample_character, *state
        )
        best = tf.argmax(tf.reshape(scores, [-1, NUM_DRAFTS]), 1, tf.int32)
        rows = tf.repeat(best + NUM_DRAFTS * tf.range(tf.size(best)), NUM_DRAFTS)
        return end, *gather_rows((ids, caches), rows)

    def _sample_character(
        self, position: tf.Tensor, ids: tf.Tensor, caches: list[Cache], scores: tf.Tensor
    ) -> tuple:
        tables, offsets = self.tables, self.layout.offset
        logits, repeats, caches = self.decoder.run_step(position, ids, caches)
        held = tf.stack([self.rows, tables.choices.gather(ids)], -1)
        logits = tf.tensor_scatter_nd_add(logits, held, repeats)

        # No character comes twice, except doubled as one word (悠悠).
        is_used = self.is_typed | (offsets < position - tf.sign(self.layout.column[position]))
        allowed = logits + self.rarities + tf.gather(self.masks, self.rules[:, position])
        allowed = tf.tensor_scatter_nd_add(allowed, held, tf.where(is_used, 2 * MASKED_LOGIT, 0.0))
        neighbours = tf.gather(ids, self.neighbours[position], axis=1)
        neighbours = tf.where(self.has_neighbours[position], neighbours, 0)
        allowed = tables.mask_word_clashes(allowed, neighbours, self.word_tones[:, position])
        choices = sampling.draw_choices(
            allowed, self.noise[:, position], self.temperature, PROBABILITY_FLOOR
        )

        drawn, is_free = tables.choice_ids.gather(choices), self.is_free[:, position]
        score = -tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=choices)[0]
        discount = FREQUENCY_DISCOUNT * tables.log_frequencies.gather(choices)
        score -= tf.where(drawn == neighbours[:, 0], 1.0, discount)  # Doubling is always likely.
        drawn = tf.where(is_free, drawn, ids[:, self.sources[position]])
        ids = tf.where((offsets == position) & ~self.is_typed, drawn[:, None], ids)
        return position + 1, ids, caches, scores + tf.where(is_free, score, 0.0)
