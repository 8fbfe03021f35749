"""The export's signatures. Validation, `test` and `predict` all run these functions."""

import itertools
from collections.abc import Callable, Sequence

import tensorflow as tf

from tfkg.hsmm import semi_markov
from tfkg.hsmm.config import HsmmConfig
from tfkg.hsmm.data.arrays import count_preceding, gather_columns
from tfkg.hsmm.data.facts import EncodedRecords, RecordEncoder
from tfkg.hsmm.data.lexicon import Lexicon
from tfkg.hsmm.data.mentions import MentionFinder, Text, find_token_slots
from tfkg.hsmm.data.records import MAX_BYTES, Status
from tfkg.hsmm.data.tokens import join_tokens, split_tokens
from tfkg.hsmm.decoding.rendering import Renderer, format_segments, merge_periods
from tfkg.hsmm.decoding.search import ADVANCE, Search
from tfkg.hsmm.decoding.templates import Constraints, compile_templates, make_free_constraints
from tfkg.hsmm.network.lattice import Lattice, build_lattice
from tfkg.hsmm.network.model import TemplateModel
from tfkg.hsmm.signatures import Outputs, make_signature
from tfkg.ops.control_flow import trace_once
from tfkg.ops.indexing import count_true
from tfkg.ops.statuses import OK, apply_first_error, validate_strings

MAX_TOKENS = 2000

_GENERATED = dict.fromkeys(("text", "template", "segments", "unseen_relations"), tf.string)
_SEGMENTED = {"segments": tf.string, "template": tf.string, "log_prob": tf.float32}


class Generator:
    """Holds the `signatures` of a model that was trained on records."""

    def __init__(self, model: TemplateModel, lexicon: Lexicon, config: HsmmConfig) -> None:
        self._model, self._config = model, config
        self._encoder = RecordEncoder(lexicon)
        self._finder = MentionFinder(lexicon, self._encoder)
        self._renderer = Renderer(lexicon)
        # The signatures share one copy of each of these functions.
        self._encode = trace_once(self._encoder.encode_records)
        self._score_text = trace_once(self._score_text)  # type: ignore[method-assign]
        self._decode_texts = trace_once(self._decode_texts)  # type: ignore[method-assign]

        def define_signature(function: Callable, outputs: dict, **inputs: tf.DType) -> Callable:
            return make_signature(function, outputs, record=tf.string, **inputs)

        self.signatures = {
            "serving_default": define_signature(self._generate_texts, _GENERATED),
            "with_template": define_signature(self._fill_templates, _GENERATED, template=tf.string),
            "sample": define_signature(
                self._sample_texts, _GENERATED, seed=tf.int64, temperature=tf.float32
            ),
            "segment": define_signature(self._segment_texts, _SEGMENTED, text=tf.string),
        }

    def check_coverage(self, records: Sequence[str], texts: Sequence[str]) -> list[bool]:
        """Whether the mention finder, reading each text anew, finds every fact and subject."""
        results = []
        for chunk in itertools.batched(zip(records, texts, strict=True), 512, strict=False):
            chunk_records, chunk_texts = tf.unstack(tf.constant(chunk), axis=1)
            encoded = self._encoder.encode_records(chunk_records)
            _, status = compile_templates(chunk_texts, encoded, self._finder, encoded.status)
            results += ((status.name == OK) & (chunk_texts != "")).numpy().tolist()
        return results

    def _generate_texts(self, records: tf.Tensor) -> tuple[Outputs, Status]:
        return self._sample_texts(records, *_disable_sampling(records))

    def _sample_texts(
        self, records: tf.Tensor, seeds: tf.Tensor, temperatures: tf.Tensor
    ) -> tuple[Outputs, Status]:
        encoded = self._encode(records)
        is_invalid = ~((temperatures >= 0) & tf.math.is_finite(temperatures))
        status = encoded.status.add_error(
            "invalid_temperature", is_invalid[:, None], tf.constant("")
        )
        constraints = make_free_constraints(encoded, status)
        return self._decode_texts(
            encoded,
            _relax_shapes(constraints),
            status,
            seeds,
            tf.where(is_invalid, 0.0, temperatures),
        )

    def _fill_templates(self, records: tf.Tensor, templates: tf.Tensor) -> tuple[Outputs, Status]:
        encoded = self._encode(records)
        templates, status = _validate_texts(templates, encoded.status)
        constraints, status = compile_templates(templates, encoded, self._finder, status)
        return self._decode_texts(
            encoded, _relax_shapes(constraints), status, *_disable_sampling(records)
        )

    def _decode_texts(
        self,
        encoded: EncodedRecords,
        constraints: Constraints,
        status: Status,
        seeds: tf.Tensor,
        temperatures: tf.Tensor,
    ) -> tuple[Outputs, Status]:
        search = Search(
            self._model, encoded, constraints, seeds, temperatures, self._config.length_bonus
        )
        actions, has_text = search.run_search(self._config.beam_size)
        status = status.add_error("cannot_fill", ~has_text[:, None], tf.constant(""))

        is_fixed = actions == ADVANCE
        items = count_preceding(is_fixed)
        tokens = tf.where(is_fixed, gather_columns(constraints.tokens, items), actions)
        fixed_parts = tf.where(is_fixed, gather_columns(constraints.parts, items), "")
        text = Text(tokens, find_token_slots(tokens, encoded))
        parts = self._renderer.render_tokens(tokens, fixed_parts, encoded)
        segmentation = semi_markov.viterbi(*self._score_text(encoded, text))
        is_first = encoded.relations[:, :, None] == encoded.relations[:, None]
        is_first = count_true(tf.linalg.band_part(is_first, -1, 0)) == 1
        unseen = tf.where(
            is_first & (encoded.facts.is_unseen > 0), encoded.records.names + "\n", ""
        )
        return {
            "text": join_tokens(merge_periods(parts)),
            "template": self._renderer.format_template(text, parts, encoded),
            "segments": format_segments(merge_periods(parts), segmentation),
            "unseen_relations": join_tokens(unseen),
        }, status

    def _segment_texts(self, records: tf.Tensor, texts: tf.Tensor) -> tuple[Outputs, Status]:
        encoded = self._encode(records)
        texts, status = _validate_texts(texts, encoded.status)
        text, parts = self._finder.find_mentions(split_tokens(texts), encoded)
        lattice = self._score_text(encoded, text)
        return {
            "segments": format_segments(parts, semi_markov.viterbi(*lattice)),
            "template": self._renderer.format_template(text, parts, encoded),
            "log_prob": semi_markov.log_likelihood(*lattice),
        }, status

    def _score_text(self, encoded: EncodedRecords, text: Text) -> Lattice:
        return build_lattice(self._model, encoded.facts, text, text.tokens[:, 0] >= 0)


def _disable_sampling(records: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Seeds and temperatures that select the best text."""
    return tf.zeros_like(records, tf.int64), tf.zeros_like(records, tf.float32)


def _relax_shapes(constraints: Constraints) -> Constraints:
    """Forgets the static dimensions, so that every caller matches one trace."""
    return Constraints._make(
        tf.raw_ops.PlaceholderWithDefault(input=x, shape=[None] * x.shape.rank) for x in constraints
    )


def _validate_texts(texts: tf.Tensor, status: Status) -> tuple[tf.Tensor, Status]:
    """Adds the errors of `texts` to `status`, and blanks the text of each row with an error."""
    texts, names = validate_strings(texts, MAX_BYTES)
    names = apply_first_error(
        names, (count_true(split_tokens(texts) != "") > MAX_TOKENS, "too_long")
    )
    status = status._replace(name=tf.where(status.name == OK, names, status.name))
    return tf.where(status.name == OK, texts, ""), status
