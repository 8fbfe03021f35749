"""The neural hidden semi-Markov model whose states are a record's facts.

One GRU reads the prefix for all states. From its output and a fact's encoding come that state's
distribution over the next token, its weight as the next segment, and the probability that its
segment ends here (Wiseman et al. 2018, arXiv:1808.10122; Shen et al. 2020, arXiv:2005.01096).
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from tfkg.hsmm.data.facts import FEATURE_GROUPS, Facts
from tfkg.hsmm.data.lexicon import END, NAME, OBJECT, ROLE_COUNT, SUBJECT, Lexicon
from tfkg.hsmm.network import progress as tracking
from tfkg.hsmm.network.progress import Structure
from tfkg.hsmm.semi_markov import get_shape
from tfkg.ops.constants import MASKED_LOGIT

KEY_DIM = 16


class ReaderMemory(NamedTuple):
    """What the GRU needs of a record."""

    slot_inputs: tf.Tensor  # [batch, slot, width]
    pending_inputs: tf.Tensor  # [batch, fact, width]
    context: tf.Tensor  # [batch, width]


class StateMemory(NamedTuple):
    """What the output layers need of a record."""

    gains: tf.Tensor  # [batch, fact, width]
    shifts: tf.Tensor  # [batch, fact, width]
    rare_weights: tf.Tensor  # [batch, fact, rare word]
    slot_keys: tf.Tensor  # [batch, slot, key]
    slot_masks: tf.Tensor  # [batch, slot]: 0 or `MASKED_LOGIT`.
    state_masks: tf.Tensor  # [batch, fact]: 0 or `MASKED_LOGIT`.
    transitions: tf.Tensor  # [batch, fact, next fact]: probabilities before the prefix is seen.
    duration_logits: tf.Tensor  # [batch, fact, length]


class StateScores(NamedTuple):
    """The outputs after each prefix.

    A rare word's probability is `exp(logits[..., 0]) * rare_weights * memory.rare_weights /
    rare_totals`, so no tensor has both a fact and a rare-word axis at each time.
    """

    logits: tf.Tensor
    """Log-probabilities `[batch, time, fact, 1 + common word + slot]`; 0 is any rare word."""
    rare_weights: tf.Tensor  # [batch, time, rare word]
    rare_totals: tf.Tensor  # [batch, time, fact]
    entry_logits: tf.Tensor  # [batch, time, fact]
    entry_totals: tf.Tensor
    """The normaliser of the next state's distribution after each state, `[batch, time, fact]`."""
    stop_logits: tf.Tensor  # [batch, time, fact]


class TemplateModel(keras.Model):
    def __init__(self, lexicon: Lexicon, width: int, max_length: int) -> None:
        super().__init__(name="template_model")
        word_count, feature_count = len(lexicon.words), len(lexicon.features)
        self.word_count, self.max_length, self.width = word_count, max_length, width
        self.common_count = lexicon.common_count
        self.hidden_width = width * 3 // 2
        rare_count = word_count - self.common_count

        def build_dense(name: str, input_width: int, output_width: int) -> keras.Layer:
            layer = keras.layers.Dense(output_width, name=name)
            layer.build((None, input_width))
            return layer

        def build_table(name: str, count: int) -> keras.Variable:
            initializer = keras.initializers.RandomNormal(stddev=0.15)
            return self.add_weight(shape=(count, width), initializer=initializer, name=name)

        self.word_embeddings = build_table("word_embeddings", word_count)
        self.feature_embeddings = build_table("feature_embeddings", feature_count + 1)
        self.flag_embeddings = build_table("flag_embeddings", 2)
        self.fact_layer = build_dense("fact", 3 * width, width)
        self.subject_layer = build_dense("subject", width, width)
        self._fact_sizes = [width] * 5 + [KEY_DIM] * 5 + [max_length]
        self.fact_outputs = build_dense("fact_outputs", width, sum(self._fact_sizes))
        self.context_layer = build_dense("context", 3 * width, width)
        self.recurrent = keras.layers.GRU(self.hidden_width, return_sequences=True, name="gru")
        self.recurrent.build((None, None, width))
        self.prefix_layer = build_dense("prefix", self.hidden_width, width)
        self.progress_layer = build_dense("progress", tracking.FEATURE_COUNT, width)
        self.common_words = build_dense("common_words", width, self.common_count - END - 1)
        self._state_sizes = [1 + END + 1, KEY_DIM, ROLE_COUNT, 1, 1]
        self.state_outputs = build_dense("state_outputs", width, sum(self._state_sizes))
        self.rare_by_prefix = build_table("rare_by_prefix", rare_count)
        self.rare_by_fact = build_table("rare_by_fact", rare_count)
        self.built = True

    def encode_facts(
        self, facts: Facts, structure: Structure, is_clean: tf.Tensor
    ) -> tuple[ReaderMemory, StateMemory]:
        """Encodes records. `is_clean` `[batch]` is `Corpus.is_clean`, and true for generation."""
        batch, fact_count = get_shape(facts.modes)
        indices, is_present = tf.range(fact_count), facts.modes > 0
        embedded = tf.gather(self.feature_embeddings, facts.features)
        embedded *= tf.cast(facts.features > 0, tf.float32)[..., None]
        sizes = [columns.stop - columns.start for columns in FEATURE_GROUPS.values()]
        groups = [tf.reduce_sum(group, 2) for group in tf.split(embedded, sizes, 2)]
        required = structure.is_required[..., None]
        encodings = groups[0] + tf.tanh(self.fact_layer(tf.concat(groups, 2)))
        encodings += required * self.flag_embeddings[0]
        outputs = tf.split(self.fact_outputs(encodings), self._fact_sizes, 2)
        gains, shifts, pending_inputs, object_inputs, name_inputs, *keys, durations = outputs

        optional = tf.cast(is_present & (indices > 0), tf.float32)[..., None] - required
        pooled = [
            _pool_values(tf.linalg.matrix_transpose(w), encodings)[:, 0]
            for w in (required, optional)
        ]
        context = self.context_layer(tf.concat([encodings[:, 0], *pooled], 1)) / 2
        context += tf.cast(is_clean, tf.float32)[:, None] * self.flag_embeddings[1]
        # A subject's input depends on all its facts, so that their order does not matter.
        has_subject = (facts.subject_ids[:, None] == indices[:, None]) & is_present[:, None]
        subjects = groups[2] + _pool_values(tf.cast(has_subject, tf.float32), encodings) / 2
        subjects = self.subject_layer(subjects)

        def interleave_roles(
            objects: tf.Tensor, subjects: tf.Tensor, names: tf.Tensor
        ) -> tf.Tensor:
            by_role = {OBJECT: objects, SUBJECT: subjects, NAME: names}
            stacked = tf.stack([by_role[role] for role in range(ROLE_COUNT)], 2)
            return tf.reshape(stacked, [batch, fact_count * ROLE_COUNT, *objects.shape[2:]])

        has_slot = interleave_roles(is_present, facts.subject_ids == indices, facts.is_unseen > 0)
        has_slot &= tf.range(fact_count * ROLE_COUNT) >= ROLE_COUNT
        slot_inputs = interleave_roles(object_inputs, subjects, name_inputs)
        state_masks = tf.where(is_present, 0.0, MASKED_LOGIT)
        transitions = 3 * tf.tanh(tf.matmul(keys[3], keys[4], transpose_b=True) / KEY_DIM)
        return ReaderMemory(
            slot_inputs * tf.cast(has_slot, tf.float32)[..., None], pending_inputs, context
        ), StateMemory(
            1 + gains,
            shifts,
            _weigh_words(encodings / 2, self.rare_by_fact),
            interleave_roles(keys[0], subjects[..., :KEY_DIM], keys[2]) / 4,
            tf.where(has_slot, 0.0, MASKED_LOGIT),
            state_masks,
            tf.nn.softmax(transitions + state_masks[:, None]),
            durations,
        )

    def embed_inputs(
        self, memory: ReaderMemory, tokens: tf.Tensor, slots: tf.Tensor, pending: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The two terms of the GRU's input `[batch, time, width]`: the token's and the record's."""
        is_word = tf.cast(tokens < self.word_count, tf.float32)[..., None]
        words = tf.gather(self.word_embeddings, tf.minimum(tokens, self.word_count - 1))
        mentions = tf.one_hot(slots, get_shape(memory.slot_inputs)[1]) @ memory.slot_inputs
        record = _pool_values(pending, memory.pending_inputs) / 2 + memory.context[:, None]
        return 4 * words * is_word + mentions, record

    def score_states(
        self,
        memory: StateMemory,
        hidden: tf.Tensor,
        own_slots: tf.Tensor,
        features: tf.Tensor,
        pending: tf.Tensor,
    ) -> StateScores:
        """Scores every state after each prefix.

        Args:
            hidden: The GRU's outputs `[batch, time, width]`.
            own_slots: From `index_own_slots`.
            features: From `progress.compute_features`.
            pending: From `progress.find_pending`.
        """
        batch, time, fact_count = get_shape(pending)
        prefix = self.prefix_layer(hidden)
        states = prefix[:, :, None] * memory.gains[:, None] + memory.shifts[:, None]
        states = tf.tanh(states + self.progress_layer(features))
        outputs = tf.split(2 * self.state_outputs(states), self._state_sizes, 3)
        special_words, queries, roles, entries, stops = outputs

        queries = tf.reshape(queries, [batch, time * fact_count, KEY_DIM])
        slots = tf.matmul(queries, memory.slot_keys, transpose_b=True) + memory.slot_masks[:, None]
        slots = tf.reshape(slots, [batch, time, fact_count, fact_count, ROLE_COUNT])
        slots += roles[:, :, :, None] * own_slots[:, None]
        slots = tf.reshape(slots, [batch, time, fact_count, fact_count * ROLE_COUNT])
        # Only the null state ends the text, and only when no fact is pending.
        is_blocked = (tf.reduce_max(pending, 2, keepdims=True) > 0) | (tf.range(fact_count) > 0)
        end_mask = MASKED_LOGIT * tf.one_hot(1 + END, 1 + END + 1)
        special_words += tf.cast(is_blocked, tf.float32)[..., None] * end_mask

        rare_weights = _weigh_words(tf.tanh(prefix), self.rare_by_prefix)
        is_stated = features[..., tracking.STATED]
        entries = 12 * tf.tanh(tf.squeeze(entries, 3) / 12) + MASKED_LOGIT * is_stated
        entries += memory.state_masks[:, None]
        return StateScores(
            tf.nn.log_softmax(tf.concat([special_words, self.common_words(states), slots], 3)),
            rare_weights,
            tf.matmul(rare_weights, memory.rare_weights, transpose_b=True),
            entries,
            tf.matmul(tf.exp(entries), memory.transitions, transpose_b=True),
            tf.squeeze(stops, 3) - 1,
        )


def index_own_slots(facts: Facts) -> tf.Tensor:
    """1 where a slot belongs to a fact, `[batch, fact, slot's fact, slot's role]`."""
    indices = tf.range(get_shape(facts.modes)[1]) + 0 * facts.modes
    owners = tf.stack([facts.subject_ids if role == SUBJECT else indices for role in range(3)], 2)
    return tf.one_hot(owners, get_shape(facts.modes)[1], axis=2)


def _pool_values(weights: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """The weighted sum of `values`, divided by the total weight or by 3, whichever is more."""
    return weights / tf.maximum(tf.reduce_sum(weights, 2, keepdims=True), 3) @ values


def _weigh_words(inputs: tf.Tensor, embeddings: keras.Variable) -> tf.Tensor:
    """Unnormalised probabilities, bounded so that a product of two stays within float32."""
    *leading, width = get_shape(inputs)
    logits = tf.matmul(tf.reshape(inputs, [-1, width]), embeddings, transpose_b=True)
    return tf.reshape(tf.exp(tf.minimum(logits, 30)) + 1e-12, [*leading, embeddings.shape[0]])
