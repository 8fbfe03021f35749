import pytest
import tensorflow as tf

from tfkg.ops.chunks import MAX_SERIAL_ROWS, map_chunks


def square_rows(values):
    def run_chunk(pending):
        return {"rows": pending[:3], "squares": tf.gather(values, pending[:3]) ** 2}, pending[3:]

    return map_chunks(run_chunk, tf.range(tf.size(values)), {"rows": tf.int32, "squares": tf.int32})


@pytest.mark.parametrize("is_traced", [False, True])
def test_each_row_runs_once(is_traced):
    run = tf.function(square_rows, [tf.TensorSpec([None], tf.int32)]) if is_traced else square_rows
    for row_count in (0, 1, MAX_SERIAL_ROWS, MAX_SERIAL_ROWS + 1, 50):
        outputs = run(tf.range(row_count) + 5)
        pairs = zip(outputs["rows"].numpy(), outputs["squares"].numpy(), strict=True)
        assert sorted(pairs) == [(row, (row + 5) ** 2) for row in range(row_count)]
