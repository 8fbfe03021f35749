"""Samples from the LSTM: until a poem holds its keywords, or for REINFORCE's reward."""

import numpy as np
import tensorflow as tf

from tfkg.ops.control_flow import run_while_loop
from tfkg.ops.indexing import gather_rows
from tfkg.ops.statuses import OK, apply_first_error
from tfkg.poem.decoding import sampling
from tfkg.poem.decoding.requests import Requests
from tfkg.poem.decoding.tables import Tables, get_rule_index
from tfkg.poem.network.lstm import KeywordLSTM, extract_keyword
from tfkg.poem.prosody.forms import EITHER
from tfkg.poem.prosody.layout import REGULATED, Layout
from tfkg.poem.prosody.spans import contains_keywords
from tfkg.poem.prosody.templates import Template
from tfkg.training.task import Tensors


def sample_ids(
    model: KeywordLSTM,
    keyword: tf.Tensor,
    layout: Tensors,
    noise: tf.Tensor,
    temperature: tf.Tensor,
    mask: tf.Tensor | float,
) -> tf.Tensor:
    """Ids `[row, position]`. `noise` is `[row, position, ...]`, and `mask` is added to logits."""
    cues, bias, length = model.embed_layout(layout), model.bias + mask, tf.shape(noise)[1]
    table = model.gather_output_embeddings(tf.range(model.bias.shape[0]))

    def sample_next(position: tf.Tensor, ids: tf.Tensor, last: tf.Tensor, state: list) -> tuple:
        output, state = model.decoder.cell(last + cues[:, position], state)
        logits = tf.matmul(output, table, transpose_b=True) + bias
        drawn = sampling.draw_choices(logits, noise[:, position], temperature)
        ids = tf.where(tf.range(length) == position, drawn[:, None], ids)
        return position + 1, ids, model.embed_characters(drawn), list(state)

    state = model.encode_keyword(keyword)
    start = (0, tf.zeros_like(noise[..., 0], tf.int32), 0 * state[0], state)
    return run_while_loop(lambda position, *_: position < length, sample_next, *start)[1]


def compute_policy_loss(model: KeywordLSTM, batch: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
    """The policy-gradient loss of two samples for each row's keyword, and their mean reward.

    The reward is 1 if a sample holds the keyword. Each sample is the other's baseline.
    `batch["noise"]` is Gumbel noise, `[row, 2, position, sampling.get_noise_size]`.
    """
    keyword = tf.repeat(extract_keyword(batch), 2, 0)
    layout = {name: tf.repeat(batch[name], 2, 0) for name in Layout._fields}
    noise_size = sampling.get_noise_size(model.bias.shape[0])
    noise = tf.reshape(batch["noise"], [tf.shape(keyword)[0], -1, noise_size])
    samples = sample_ids(model, keyword, layout, noise, tf.ones_like(noise[:, 0, 0]), 0.0)
    is_found = contains_keywords(samples + 1, keyword, layout["width"] - layout["column"])
    rewards = tf.reshape(tf.cast(is_found, tf.float32), [-1, 2])
    losses = tf.reduce_sum(model(batch | layout | {"characters": samples}, keyword=keyword), 1)
    advantages = rewards - rewards[:, ::-1]
    return tf.reduce_mean(advantages * tf.reshape(losses, [-1, 2]), 1), tf.reduce_mean(rewards, 1)


def write_by_rejection(
    model: KeywordLSTM, max_samples: int, tables: Tables, requests: Requests, templates: Template
) -> tuple[tf.Tensor, tf.Tensor]:
    """Samples poems of one form until each holds its keywords. The encoder reads the longest."""
    layout = Layout(*(field[0] for field in templates.layout))
    length, noise_size = tf.size(layout.line), sampling.get_noise_size(model.bias.shape[0])
    expected = tf.where(requests.keywords > 0, tables.prosody.find_ids(requests.keywords) + 1, 0)
    mask = tf.gather(tables.masks()[get_rule_index(EITHER, 0)], tables.choices())

    def sample_pending(count: tf.Tensor, pending: tf.Tensor, poems: tf.Tensor) -> tuple:
        rows, keywords = gather_rows((requests, expected), pending)
        noise = sampling.draw_gumbel_noise(rows.seed - count * [0, 1], length * noise_size)
        noise = tf.reshape(noise, [-1, length, noise_size])
        cues = {name: field[None] for name, field in layout._asdict().items()}
        ids = sample_ids(model, keywords[:, 0], cues, noise, rows.temperature, mask)
        room = layout.width - layout.column
        is_found = tf.reduce_all(contains_keywords(ids[:, None] + 1, keywords, room), 1)
        # A keyword's characters are spelt as typed wherever they fall.
        matches = ids[..., None, None] + 1 == keywords[:, None]
        typed = tf.reduce_max(tf.where(matches, rows.keywords[:, None], 0), [2, 3])
        written = tf.where(
            is_found, tables.render_poems(ids, typed, layout, rows.is_traditional), ""
        )
        poems = tf.tensor_scatter_nd_update(poems, pending[:, None], written)
        return count + 1, tf.boolean_mask(pending, ~is_found), poems

    status = apply_first_error(
        OK,
        (requests.acrostic[:, 0] > 0, "acrostic_unsupported"),
        ((requests.opening[:, 0] > 0) | (layout.genre[0] != REGULATED), "unsupported"),
        (tf.reduce_any(expected == 1, [1, 2]), "keyword_missed"),  # No sample has the placeholder.
    )
    _, _, poems = run_while_loop(
        lambda count, pending, _: (count < max_samples) & (tf.size(pending) > 0),
        sample_pending,
        np.int64(0),
        tf.where(status == OK)[:, 0],
        tf.fill(tf.shape(status), ""),
    )
    return poems, apply_first_error(status, (poems == "", "keyword_missed"))
