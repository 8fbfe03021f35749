import functools
import json
import os
import subprocess
import sys

import pytest
import tensorflow as tf
import tensorflow_text as tf_text

from tests.serving import conformance
from tfkg.ops.chunks import MAX_SERIAL_ROWS
from tfkg.training import served
from tfkg.training.export import write_export
from tfkg.training.task import Serving


@functools.cache
def run_conformance_checks(export_dir):
    """The errors by check. `TFKG_SERVING_PYTHON` may name the server's TensorFlow environment."""
    python = os.environ.get("TFKG_SERVING_PYTHON", sys.executable)
    process = subprocess.run([python, "-I", conformance.__file__, export_dir], capture_output=True)
    assert process.stdout, process.stderr.decode()
    return json.loads(process.stdout)[str(export_dir)]


@pytest.mark.parametrize("check", [check.__name__ for check in conformance.CHECKS])
def test_export_conforms(each_run, check):
    assert run_conformance_checks(each_run.export_dir)[check] == []


def test_rewritten_graph_answers_as_the_export_does_on_one_thread_or_two(each_run, monkeypatch):
    key = {"qa": "question", "hsmm": "record", "poem": "keywords"}[each_run.name]
    rows = each_run.examples
    repeats = MAX_SERIAL_ROWS // len(rows) + 1
    outputs = served.Served(each_run.export_dir)("serving_default", **{key: rows * repeats})
    monkeypatch.setattr(served, "simplify_signatures", lambda _: None)
    expected = served.Served(each_run.export_dir)("serving_default", **{key: rows})
    assert "ok" in expected["status"]
    expected, outputs = map(conformance.split_into_rows, (expected, outputs))
    assert all(map(conformance.are_replies_equal, expected * repeats, outputs, strict=True))


def test_every_check_fails_on_a_nonconforming_export(tmp_path):
    call_count = tf.Variable(0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "text")])
    def serve_texts(text):
        folded = tf_text.normalize_utf8(tf_text.case_fold_utf8(text), "NFKC")
        sizes = tf.function(tf.square, jit_compile=True)(tf.strings.length(folded))
        return {"status": tf.fill(tf.shape(text), "ok"), "size": sizes + call_count.assign_add(1)}

    names = ("first", "second")
    serving = Serving(dict.fromkeys(names, serve_texts), dict.fromkeys(names, {"text": "ab"}))
    write_export(serving, tmp_path, "nonconforming")
    export = conformance.Export(tmp_path)
    del export.replies["second"], export.warmup["second"]
    assert conformance.find_errors(export, conformance.check_ops) == [
        "the server cannot run the op CaseFoldUTF8",
        "the server has no ICU data for NFKC or NFKD",
        "needs XLA",
    ]
    assert all(conformance.find_errors(export, check) for check in conformance.CHECKS)
