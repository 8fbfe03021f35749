"""Checks exports against the serving contract, in graph mode and without importing tfkg.

    python tests/serving/conformance.py saved_models/qa saved_models/poem

Prints each export's errors by check, as JSON, and exits 1 if there are any. The export's warm-up
requests supply the valid rows. It runs under any TensorFlow that a model server might have.
"""

# The server's TensorFlow release needs Python 3.13, whose `map` has no `strict`.
# ruff: noqa: B912

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  The server has these ops built in.
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

UNREADABLE = {"invalid UTF-8": b"caf\xe9 \xff", "1 MB": b"a[b], " * 175_000}
BLANK = {"empty": b"", "blank": " \t\u3000\r\n".encode()}
OPTIONAL_INPUTS = {
    "controlled": {"acrostic"},
    "compose": {"theme", "keywords", "acrostic", "opening"},
    "check": {"form"},
}
"""The inputs that may be blank, by signature."""
EDGE_CASES = {
    "O": [
        *(text * count for text in (b"[", b"]", b"{", b"|", b",", b"a ") for count in (1, 200)),
        b"name[",
        b"a[b]\x00c|d|e\n{f} ... \\1 (",
        "\U0001f600 e\u0301 \u202e \ufeff".encode(),
    ],
    "i": [-1, -(2**63), 2**63 - 1],
    "f": [0, -1, 1e-38, 1e38, np.inf, np.nan],
}
"""Values by NumPy kind that may get any status, but must not affect other rows."""


class Export:
    """Requests and replies are lists of rows, and a row is a dict."""

    def __init__(self, export_dir):
        self.path = max(Path(export_dir).glob("[0-9]*"), key=lambda path: int(path.name))
        self.session = tf.compat.v1.Session(graph=tf.Graph())
        with self.session.graph.as_default():
            meta = tf.compat.v1.saved_model.load(self.session, ["serve"], str(self.path))
        self.signatures = {k: v for k, v in meta.signature_def.items() if not k.startswith("__")}
        self.warmup = {}
        records = tf.data.TFRecordDataset(
            str(self.path / "assets.extra/tf_serving_warmup_requests")
        )
        for record in records.as_numpy_iterator():
            request = PredictionLog.FromString(record).predict_log.request
            columns = {name: tf.make_ndarray(proto) for name, proto in request.inputs.items()}
            self.warmup[request.model_spec.signature_name] = split_into_rows(columns)
        self.replies = {name: self.call_signature(name, rows) for name, rows in self.warmup.items()}

    def call_signature(self, signature, rows):
        spec = self.signatures[signature]
        feeds = {info.name: [row[key] for row in rows] for key, info in spec.inputs.items()}
        columns = self.session.run({key: info.name for key, info in spec.outputs.items()}, feeds)
        if {len(column) for column in columns.values()} != {len(rows)}:
            raise ValueError(f"{signature} does not return one row for each row")
        return split_into_rows(columns)


def split_into_rows(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def strip_padding(value):
    items = np.ravel(np.array(value, object)).tolist()
    while items and not items[-1]:
        items.pop()
    return items


def are_replies_equal(first, second):
    def is_close(a, b):
        return a == b or isinstance(a, float | np.floating) and abs(a - b) <= 1e-4 * max(1, abs(a))

    pairs = [(strip_padding(first[key]), strip_padding(second[key])) for key in first]
    return all(len(a) == len(b) and all(map(is_close, a, b)) for a, b in pairs)


def is_json_serializable(reply):
    def is_serializable(x):
        return x.decode(errors="ignore").encode() == x if isinstance(x, bytes) else np.isfinite(x)

    return all(is_serializable(item) for value in reply.values() for item in strip_padding(value))


def check_ops(export):
    lines = Path(__file__).with_name("server_ops.txt").read_text().splitlines()
    allowed_ops = {op for line in lines if not line.startswith("#") for op in line.split()}
    graph = SavedModel.FromString((export.path / "saved_model.pb").read_bytes()).meta_graphs[0]
    functions = graph.graph_def.library.function
    nodes = [*graph.graph_def.node, *(node for body in functions for node in body.node_def)]
    for op in sorted({node.op for node in nodes} - allowed_ops):
        yield f"the server cannot run the op {op}"
    if any(b"K" in node.attr["normalization_form"].s.upper() for node in nodes):
        yield "the server has no ICU data for NFKC or NFKD"
    if any(part.attr["_XlaMustCompile"].b for part in [*nodes, *functions]):
        yield "needs XLA"


def check_batch_axes(export):
    for name, spec in export.signatures.items():
        for key, info in [*spec.inputs.items(), *spec.outputs.items()]:
            if not info.name or [dim.size for dim in info.tensor_shape.dim][:1] != [-1]:
                yield f"{name}: {key} has no free batch axis"
        if sum(reply["status"] == b"ok" for reply in export.replies.get(name, [])) < 2:
            yield f"{name}: fewer than two warm-up rows are ok"
        export.call_signature(name, [])


def check_row_independence(export):
    for name, rows in export.warmup.items():
        expected = export.replies[name]
        if not all(
            map(
                are_replies_equal, expected, [export.call_signature(name, [row])[0] for row in rows]
            )
        ):
            yield f"{name}: a row differs when sent alone"
        if not all(
            map(are_replies_equal, expected[::-1] * 3, export.call_signature(name, rows[::-1] * 3))
        ):
            yield f"{name}: a row differs in a larger batch"


def check_invalid_row_statuses(export):
    for name, rows in export.warmup.items():
        for key in (key for key, value in rows[0].items() if isinstance(value, bytes)):
            cases = UNREADABLE if key in OPTIONAL_INPUTS.get(name, ()) else UNREADABLE | BLANK
            replies = export.call_signature(
                name, [rows[0] | {key: value} for value in cases.values()]
            )
            for case, reply in zip(cases, replies, strict=True):
                if reply.pop("status") == b"ok":
                    yield f"{name}: {case} {key} is ok"
                elif any(map(strip_padding, reply.values())):
                    yield f"{name}: {case} {key} has outputs"


def check_invalid_row_isolation(export):
    for name, rows in export.warmup.items():
        for key, valid_value in rows[0].items():
            kind = "O" if isinstance(valid_value, bytes) else valid_value.dtype.kind
            values = EDGE_CASES[kind] + [*(UNREADABLE | BLANK).values()] * (kind == "O")
            request = [row for value in values for row in (rows[0] | {key: value}, rows[1])]
            replies = export.call_signature(name, request)
            if not all(
                are_replies_equal(export.replies[name][1], reply) for reply in replies[1::2]
            ):
                yield f"{name}: an invalid {key} changes another row"
            for value, reply in zip(values, replies[::2], strict=True):
                if not (
                    re.fullmatch(rb"[a-z0-9_]+", reply["status"]) and is_json_serializable(reply)
                ):
                    yield f"{name}: {key} {value!r:.40} gives {reply!r:.200}"


def check_concurrent_calls(export):
    with ThreadPoolExecutor(8) as pool:
        for name, rows in export.warmup.items():
            indices = [index % len(rows) for index in range(16)]
            calls = [pool.submit(export.call_signature, name, [rows[index]]) for index in indices]
            expected = [export.replies[name][index] for index in indices]
            if not all(map(are_replies_equal, expected, [call.result()[0] for call in calls])):
                yield f"{name}: a row differs between threads"


CHECKS = [
    check_ops,
    check_batch_axes,
    check_row_independence,
    check_invalid_row_statuses,
    check_invalid_row_isolation,
    check_concurrent_calls,
]


def find_errors(export, check):
    try:
        return list(check(export))
    except (tf.errors.OpError, ValueError) as error:
        return [f"a request failed: {str(error)[-600:]}"]


if __name__ == "__main__":
    exports = {base: Export(base) for base in sys.argv[1:]}
    report = {base: {c.__name__: find_errors(e, c) for c in CHECKS} for base, e in exports.items()}
    assert "tfkg" not in sys.modules
    print(json.dumps(report, indent=2, ensure_ascii=False))
    sys.exit(any(errors for checks in report.values() for errors in checks.values()))
