"""The export's signatures."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfkg.ops.chunks import map_chunks
from tfkg.ops.control_flow import trace_once
from tfkg.ops.indexing import count_true, find_true_indices, gather_rows, sort_indices
from tfkg.ops.statuses import OK
from tfkg.poem.decoding.requests import Requests, read_requests
from tfkg.poem.decoding.tables import Tables
from tfkg.poem.prosody.checker import check_poems
from tfkg.poem.prosody.forms import DEFAULT_FORM, DEFAULT_TEMPERATURE, MAX_POSITIONS
from tfkg.poem.prosody.templates import TEMPLATES_PER_FORM, Template
from tfkg.training.task import Serving, Tensors

type Writer = Callable[[Requests, Template], tuple[tf.Tensor, tf.Tensor]]
"""From requests of one form and that form's templates, to poems and statuses."""

GROUP_SIZE = 64
"""Rows that are written together. It bounds the decoder's memory for a request of any size."""
FORMS_FILE = "forms.txt"
"""In `assets.extra`: each form's names, separated by spaces, one form to a line."""
DEFAULTS: dict[str, Any] = {
    "theme": "",
    "keywords": "",
    "form": DEFAULT_FORM,
    "acrostic": "",
    "opening": "",
    "seed": 0,
    "temperature": DEFAULT_TEMPERATURE,
}
_DTYPES = {"seed": tf.int64, "temperature": tf.float32}
_WRITING_WARMUP: dict[str, list] = {
    "theme": ["", "", "想念远方的朋友", "", ""],
    "keywords": ["明月", "春風 江南", "", "涞", "山"],
    "form": ["7x4", "5x8", "7x4", "5x4", "7x4"],
    "acrostic": ["", "", "", "山高水长", ""],
    "opening": ["", "", "清明时节雨纷纷", "", ""],
    "seed": [0, 1, 2, 3, 4],
    "temperature": [0.8, 0.8, 1.0, 0.5, 0.8],
}
_CHECK_WARMUP = {
    "poem": ["白日依山尽，黄河入海流。欲穷千里目，更上一层楼。", "海内存知己，天涯若比邻。"],
    "form": ["", "5x2"],
}
_INPUT_NAMES = {
    "serving_default": ["keywords"],
    "controlled": ["keywords", "form", "acrostic", "seed", "temperature"],
    "compose": list(DEFAULTS),
}


def make_serving(tables: Tables, write: Writer) -> Serving:
    def make_specs(names: list[str]) -> list[tf.TensorSpec]:
        return [tf.TensorSpec([None], _DTYPES.get(name, tf.string), name) for name in names]

    check_specs = make_specs(["poem", "form"])
    check = trace_once(functools.partial(check_poems, tables.prosody), *check_specs)

    @trace_once
    def compose_poems(inputs: Tensors, needs_words: tf.Tensor) -> Tensors:
        requests, status = read_requests(tables, inputs, needs_words)
        poems, status = _write_groups(tables, write, requests, status)
        names = tf.gather([x[0] for x in tables.prosody.form_names], tf.maximum(requests.form, 0))
        return check(poems, names) | {"poem": poems, "status": status}

    def make_signature(signature: str, names: list[str]) -> Any:
        def write_poems(*values: tf.Tensor) -> Tensors:
            shape = tf.shape(values[0])
            inputs = {
                name: tf.fill(shape, tf.constant(default, _DTYPES.get(name)))
                for name, default in DEFAULTS.items()
            }
            needs_words = tf.constant(signature != "compose")
            return compose_poems(inputs | dict(zip(names, values, strict=True)), needs_words)

        return tf.function(write_poems, make_specs(names), autograph=False)

    signatures = {key: make_signature(key, names) for key, names in _INPUT_NAMES.items()}
    return Serving(
        signatures | {"check": tf.function(check, check_specs, autograph=False)},
        dict.fromkeys(_INPUT_NAMES, _WRITING_WARMUP) | {"check": _CHECK_WARMUP},
        {FORMS_FILE: "".join(" ".join(names) + "\n" for names in tables.prosody.form_names)},
    )


def _write_groups(
    tables: Tables, write: Writer, requests: Requests, status: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Writes the `ok` rows in groups of one form, and returns the poems and the new statuses."""

    def write_group(pending: tf.Tensor) -> tuple[Tensors, tf.Tensor]:
        forms = tf.gather(requests.form, pending[:GROUP_SIZE])
        count = count_true(forms == forms[0])
        indices = TEMPLATES_PER_FORM * forms[0] + tf.range(TEMPLATES_PER_FORM)
        widths = tables.prosody.gather_templates(indices[0], MAX_POSITIONS).layout.width
        templates = tables.prosody.gather_templates(indices, tf.reduce_sum(tf.sign(widths)))
        poems, new_status = write(gather_rows(requests, pending[:count]), templates)
        poems = tf.where(new_status == OK, poems, "")
        return {"rows": pending[:count], "poem": poems, "status": new_status}, pending[count:]

    rows = find_true_indices(status == OK)
    rows = tf.gather(rows, sort_indices(tf.gather(requests.form, rows)))
    dtypes = {"rows": tf.int32, "poem": tf.string, "status": tf.string}
    written = map_chunks(write_group, rows, dtypes)
    cells = written["rows"][:, None]
    return (
        tf.tensor_scatter_nd_update(tf.zeros_like(status), cells, written["poem"]),
        tf.tensor_scatter_nd_update(status, cells, written["status"]),
    )
