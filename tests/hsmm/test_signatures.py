import tensorflow as tf

from tfkg.hsmm.data.records import Status
from tfkg.hsmm.signatures import MAX_CHUNK_COST, MAX_CHUNK_ROWS, make_signature
from tfkg.ops.statuses import OK


def describe_chunk(texts):
    shape, sizes = tf.shape(texts), tf.strings.length(texts)
    outputs = {
        "size": sizes,
        "max_size": tf.fill(shape, tf.reduce_max(sizes)),
        "row_count": tf.fill(shape, tf.size(texts)),
    }
    return outputs, Status(tf.fill(shape, OK), tf.fill(shape, ""))


def test_long_rows_run_in_small_chunks_and_keep_their_order():
    dtypes = dict.fromkeys(("size", "max_size", "row_count"), tf.int32)
    signature = make_signature(describe_chunk, dtypes, text=tf.string)
    sizes = [5, 16_000, 1500, 200] * 70
    outputs = {k: v.numpy() for k, v in signature(["x" * size for size in sizes]).items()}
    assert outputs["size"].tolist() == sizes
    assert outputs["row_count"].max() == MAX_CHUNK_ROWS
    costs = outputs["row_count"] * outputs["max_size"] ** 2
    assert ((costs <= MAX_CHUNK_COST) | (outputs["row_count"] == 1)).all()
