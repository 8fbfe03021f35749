"""Beam search over tokens, in which each hypothesis sums over its segmentations.

A hypothesis holds the distribution of the current segment's state and length, which is the
forward recursion one token at a time. Coverage, templates and sampling are masks on its scores.
"""

from typing import NamedTuple

import tensorflow as tf

from tfkg.hsmm.data.arrays import gather_columns
from tfkg.hsmm.data.facts import EncodedRecords
from tfkg.hsmm.data.lexicon import END, NAME, OBJECT, ROLE_COUNT, SUBJECT, UNKNOWN, Mode
from tfkg.hsmm.decoding.templates import Constraints
from tfkg.hsmm.network import progress as tracking
from tfkg.hsmm.network.model import StateMemory, StateScores, TemplateModel, index_own_slots
from tfkg.ops.beam_search import run_beam_search
from tfkg.ops.constants import MASKED_LOGIT
from tfkg.ops.indexing import gather_rows
from tfkg.ops.strings import hash_strings

ADVANCE = UNKNOWN
"""The action that writes the template's next token. Any other action is a token id."""
ADVANCE_BONUS = 3.0
"""Every complete hypothesis earns the same total. It keeps those that are ahead in the beam."""
MIN_FIXED_LOG_PROB = -10.0
MAX_IDLE_TOKENS = 24
"""After this many tokens without progress, only progress is allowed, so that the search ends."""
MIN_SAMPLED_RATIO = 0.05
"""A token that is less likely than this, relative to the likeliest, is not sampled."""
SCORE_MARGIN = 8.0
MIN_PROBABILITY = 1e-25


class _State(NamedTuple):
    hidden: tf.Tensor  # [hypothesis, width]: the GRU's state before `token`.
    token: tf.Tensor  # [hypothesis]: the last token.
    slot: tf.Tensor  # [hypothesis]: the slot that it filled.
    forward: tf.Tensor  # [hypothesis, fact, length]: its segment's distribution.
    progress: tf.Tensor  # [hypothesis, 1, fact, event]
    position: tf.Tensor  # [hypothesis, 1]
    item: tf.Tensor  # [hypothesis]: the flat index of the template's next token.
    idle_count: tf.Tensor  # [hypothesis]


class Search:
    """The search for one batch. `seeds` and `temperatures` are `[batch]`; 0 does not sample."""

    def __init__(
        self,
        model: TemplateModel,
        encoded: EncodedRecords,
        constraints: Constraints,
        seeds: tf.Tensor,
        temperatures: tf.Tensor,
        length_bonus: float,
    ) -> None:
        facts = encoded.facts
        self._model, self._length_bonus = model, length_bonus
        self._seeds, self._temperatures = seeds, temperatures
        self._row_count, self._fact_count = tf.unstack(tf.shape(facts.modes))
        is_required = (facts.modes != Mode.ABSENT) & (facts.modes != Mode.LATENT)
        self._structure = tracking.build_structure(facts, is_required)
        self._memories = model.encode_facts(
            facts, self._structure, tf.ones([self._row_count], tf.bool)
        )
        self._rare_weights = tf.linalg.matrix_transpose(self._memories[1].rare_weights)
        self._own_slots = index_own_slots(facts)
        self._item_count = tf.shape(constraints.tokens)[1]
        self._items = tf.nest.map_structure(
            lambda x: tf.reshape(x, tf.concat([[-1], tf.shape(x)[2:]], 0)),
            constraints._replace(parts=()),
        )
        slots = tf.range(ROLE_COUNT * self._fact_count) + 0 * facts.modes[:, :1]
        self._token_slots = tf.concat([ROLE_COUNT * encoded.word_owners, slots], 1)
        is_copied = facts.modes == Mode.COPIED
        has_slot = self._memories[1].slot_masks == 0
        has_slot &= tf.repeat(is_copied, ROLE_COUNT, 1) | (slots % ROLE_COUNT == SUBJECT)
        # Only a common word or a slot can be an anchor. These are the columns of `scores.logits`.
        sizes = [model.common_count, -1]
        is_common_allowed, is_rare_allowed = tf.split(encoded.is_word_allowed, sizes, 1)
        self._is_allowed = tf.concat([is_common_allowed, has_slot], 1)
        self._rare_masks = tf.cast(is_rare_allowed, tf.float32)
        anchored_facts = tf.where(slots % ROLE_COUNT == OBJECT, slots // ROLE_COUNT, 0)
        anchored_facts = tf.concat([encoded.word_owners[:, : sizes[0]], anchored_facts], 1)
        self._anchors = tf.one_hot(anchored_facts, self._fact_count, axis=1)
        # A field's value may be repeated, as a name often is. A fact's object may not.
        self._fact_flags = facts.subject_ids == 0, facts.is_unseen > 0
        self._is_sampling = tf.reduce_any(temperatures > 0)

    def run_search(self, beam_size: int) -> tuple[tf.Tensor, tf.Tensor]:
        """Each row's actions `[batch, step]`, padded with `END`, and whether it has any."""
        rows, model = tf.range(self._row_count), self._model
        zeros = tf.zeros_like(rows)
        shape = [self._row_count, self._fact_count, model.max_length]
        # The text starts as if a segment of the null state had reached its maximum length.
        forward = tf.one_hot(zeros, self._fact_count)[..., None] * tf.one_hot(
            shape[2] - 1, shape[2]
        )
        initial_state = _State(
            tf.zeros([self._row_count, model.hidden_width]),
            zeros + END,
            zeros,
            forward,
            tf.zeros([self._row_count, 1, self._fact_count, tracking.EVENT_COUNT]),
            tf.zeros([self._row_count, 1]),
            rows * self._item_count,
            zeros,
        )
        beams = run_beam_search(
            self._score_actions,
            self._advance_state,
            initial_state,
            beam_size=beam_size,
            max_steps=2 * self._item_count + (MAX_IDLE_TOKENS + 8) * (self._fact_count + 1),
            end_token=END,
            score_margin=SCORE_MARGIN,
        )
        count = tf.size(beams.rows)
        best = tf.minimum(
            tf.math.unsorted_segment_min(tf.range(count), beams.rows, self._row_count), count
        )
        actions = tf.pad(beams.tokens, [[0, 1], [0, 1]], constant_values=END)
        return tf.gather(actions, best), best < count

    def _score_actions(self, state: _State, rows: tf.Tensor) -> tuple[tf.Tensor, tuple]:
        model = self._model
        reader_memory, memory = gather_rows(self._memories, rows)
        structure = self._structure._replace(events=())
        structure = gather_rows(structure, rows)
        pending = tracking.find_pending(structure, state.progress)
        inputs = model.embed_inputs(
            reader_memory, state.token[:, None], state.slot[:, None], pending
        )
        hidden, _ = model.recurrent.cell(tf.squeeze(inputs[0] + inputs[1], 1), [state.hidden])
        features = tracking.compute_features(structure, state.progress, pending, state.position)
        own_slots = tf.gather(self._own_slots, rows)
        scores = model.score_states(memory, hidden[:, None], own_slots, features, pending)
        scores, pending = tf.nest.map_structure(lambda x: tf.squeeze(x, 1), (scores, pending))

        prior = self._predict_segments(state.forward, memory, scores, pending)
        weights = tf.reduce_sum(prior, 2)[:, None]
        gates, emissions = tf.split(tf.exp(scores.logits), [1, -1], 2)
        rare_scales = tf.squeeze(gates, 2) / scores.rare_totals
        rare = tf.squeeze(weights * rare_scales[:, None] @ memory.rare_weights, 1)
        rare *= scores.rare_weights
        # A pending fact's anchor can come only from that fact's own state.
        anchors = tf.gather(self._anchors, rows) * pending[..., None]
        is_anchor = tf.reduce_max(anchors, 1, keepdims=True)
        emissions *= anchors + (1 - is_anchor)
        probabilities = tf.squeeze(weights @ emissions, 1)

        items = gather_rows(self._items, state.item)
        has_happened = tf.squeeze(state.progress, 1) > 0
        can_advance = tf.reduce_all(has_happened | ~items.is_due, [1, 2])
        is_allowed, can_write = self._mask_tokens(state, rows, has_happened, items, anchors)
        all_probabilities = self._insert_rare_words(probabilities, rare)
        masks = self._insert_rare_words(
            tf.cast(is_allowed, tf.float32),
            tf.gather(self._rare_masks, rows) * tf.cast(can_write, tf.float32),
        )
        log_probs = tf.math.log(all_probabilities + MIN_PROBABILITY)
        free_scores = log_probs + ((1 - masks) * MASKED_LOGIT + self._length_bonus)
        fixed_scores = tf.maximum(gather_columns(log_probs, items.tokens), MIN_FIXED_LOG_PROB)
        # The template's last token is `END`, which is always written by its own action.
        is_last = items.tokens == END
        fixed_scores += tf.where(is_last, self._length_bonus, ADVANCE_BONUS)
        is_fixed_action = tf.stack([can_advance & ~is_last, can_advance & is_last], 1)
        fixed_scores = tf.where(is_fixed_action, fixed_scores[:, None], MASKED_LOGIT)
        action_scores = tf.concat([fixed_scores, free_scores[:, END + 1 :]], 1)
        action_scores = tf.cond(
            self._is_sampling,
            lambda: self._keep_sampled_action(action_scores, rows, state.position),
            lambda: action_scores,
        )
        state = state._replace(hidden=hidden, forward=prior)
        return action_scores, (state, emissions, rare_scales, items.tokens)

    def _insert_rare_words(self, others: tf.Tensor, rare: tf.Tensor) -> tf.Tensor:
        """Values by token id, from those of the common words and slots and of the rare words."""
        common, slots = tf.split(others, [self._model.common_count, -1], 1)
        return tf.concat([common, rare, slots], 1)

    def _predict_segments(
        self, forward: tf.Tensor, memory: StateMemory, scores: StateScores, pending: tf.Tensor
    ) -> tf.Tensor:
        """The distribution of the next token's state and offset, `[hypothesis, fact, length]`."""
        length = self._model.max_length
        stops = tf.sigmoid(scores.stop_logits[..., None] + memory.duration_logits)
        stops = tf.maximum(stops, tf.one_hot(length - 1, length)) * (1 - pending[..., None])
        stopped = forward * stops
        endings = (tf.reduce_sum(stopped, 2) / scores.entry_totals)[:, None]
        entries = tf.squeeze(endings @ memory.transitions, 1) * tf.exp(scores.entry_logits)
        return tf.concat([entries[..., None], (forward - stopped)[..., :-1]], 2)

    def _mask_tokens(
        self,
        state: _State,
        rows: tf.Tensor,
        has_happened: tf.Tensor,
        items: Constraints,
        anchors: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The common words and slots that the model may choose, and whether it may write a word."""
        is_field, is_unseen = gather_rows(self._fact_flags, rows)
        is_stated, _, has_subject, has_name = tf.unstack(has_happened, axis=2)
        # An unseen relation's name comes before the next fact, and only once.
        lacks_name = is_unseen & ~has_name
        can_state = items.is_open & ~tf.reduce_any(lacks_name & is_stated, 1, keepdims=True)
        is_active = (state.idle_count < MAX_IDLE_TOKENS)[:, None]
        by_role = {
            OBJECT: ~is_stated | is_field & is_active,
            SUBJECT: ~has_subject | is_active,
            NAME: lacks_name & (items.is_open | is_stated),
        }
        slots = tf.stack([by_role[role] for role in range(ROLE_COUNT)], 2)
        slots = tf.reshape(slots, [tf.size(rows), ROLE_COUNT * self._fact_count])
        is_timely = tf.concat([tf.tile(is_active, [1, self._model.common_count]), slots], 1)
        votes = tf.squeeze(tf.where(can_state, 1.0, -1.0)[:, None] @ anchors, 1)
        is_timely = (votes > 0) | is_timely & (votes == 0)
        has_gap = items.has_gap[:, None]
        return is_timely & tf.gather(self._is_allowed, rows) & has_gap, is_active & has_gap

    def _keep_sampled_action(
        self, scores: tf.Tensor, rows: tf.Tensor, positions: tf.Tensor
    ) -> tf.Tensor:
        """Masks all but one action of each sampling row, which makes its beam one hypothesis."""
        seeds, temperatures = gather_rows((self._seeds, self._temperatures[:, None]), rows)
        key = tf.strings.as_string(seeds) + " " + tf.strings.as_string(positions[:, 0])
        uniform = (tf.cast(hash_strings(key) % 2**20, tf.float32)[:, None] + 0.5) / 2**20
        relative = scores - tf.reduce_max(scores, 1, keepdims=True)
        weights = tf.exp(relative / tf.maximum(temperatures, 1e-3))
        totals = tf.cumsum(tf.where(tf.exp(relative) < MIN_SAMPLED_RATIO, 0.0, weights), 1)
        choices = tf.reduce_sum(tf.cast(totals < uniform * totals[:, -1:], tf.int32), 1, True)
        is_kept = (tf.range(tf.shape(scores)[1]) == choices) | (temperatures == 0)
        return tf.where(is_kept, scores, MASKED_LOGIT)

    def _advance_state(self, selected: tuple, actions: tf.Tensor, rows: tf.Tensor) -> _State:
        state, emissions, rare_scales, fixed_tokens = selected
        is_fixed = actions == ADVANCE
        tokens = tf.where(is_fixed, fixed_tokens, actions)
        slots = tf.gather_nd(self._token_slots, tf.stack([rows, tokens], 1))
        # A rare word's factor for the prefix is the same in every state, and cancels out.
        model = self._model
        rare_count = model.word_count - model.common_count
        rare_ids = tf.clip_by_value(tokens - model.common_count, 0, rare_count - 1)
        rare = rare_scales * tf.gather_nd(self._rare_weights, tf.stack([rows, rare_ids], 1))
        columns = tf.where(tokens < model.common_count, tokens, tf.maximum(tokens - rare_count, 0))
        is_rare = (tokens >= model.common_count) & (tokens < model.word_count)
        others = tf.gather(emissions, columns, axis=2, batch_dims=1)
        likelihoods = tf.where(is_rare[:, None], rare, others)[..., None]
        # The floor lets the recursion continue after a template's token that no state can emit.
        forward = state.forward * likelihoods + MIN_PROBABILITY * state.forward
        forward = tf.math.divide_no_nan(forward, tf.reduce_sum(forward, [1, 2], keepdims=True))
        position = state.position + 1
        events = tf.gather_nd(self._structure.events, tf.stack([rows, slots], 1))[:, None]
        is_progress = tf.reduce_any(events > state.progress, [1, 2, 3]) | is_fixed
        return _State(
            state.hidden,
            tokens,
            slots,
            forward,
            tf.maximum(state.progress, events * position[..., None, None]),
            position,
            state.item + tf.cast(is_fixed, tf.int32),
            tf.where(is_progress, 0, state.idle_count + 1),
        )
