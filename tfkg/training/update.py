"""One training step, which is the same on one device, on several, and on several workers."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfkg.errors import UserError
from tfkg.training import devices
from tfkg.training.task import Batch, Task, Tensors

type UpdateFunction = Callable[[Batch, bool], tuple[dict[str, float], bool]]
"""From a global batch and whether this worker requests a stop, to the batch's mean metrics and
whether any worker requests a stop."""


def make_update_function(task: Task[Any, Any], optimizer: Any) -> UpdateFunction:
    """Each of n replicas takes every nth row of the batch, and the gradients are summed."""
    strategy, config, is_mirrored = devices.get_strategy(), task.config, devices.is_mirrored()
    replica_count, weights = strategy.num_replicas_in_sync, task.model.trainable_variables
    if config.batch_size < replica_count:
        raise UserError(f"--batch_size must be at least {replica_count}, the number of devices")

    @tf.function(jit_compile=task.use_xla)
    def compute_gradients(batch: Tensors) -> tuple[list[tf.Tensor], Tensors]:
        with tf.GradientTape() as tape:
            rows = task.loss(batch)
            metrics = {name: tf.reduce_sum(row) / config.batch_size for name, row in rows.items()}
        gradients = tape.gradient(metrics["loss"], weights, unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in gradients], metrics

    def apply_gradients(gradients: list[tf.Tensor]) -> None:
        if config.max_grad_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, config.max_grad_norm)
        if is_mirrored:  # Clipping needs the summed gradient, which this optimizer sums again.
            gradients = [gradient / replica_count for gradient in gradients]
        optimizer.apply(gradients, weights)

    compiled_apply_gradients = tf.function(apply_gradients, jit_compile=task.use_xla)

    def run_replica(batch: Tensors, stop: tf.Tensor) -> tuple:
        results = (*compute_gradients(batch), stop)
        if replica_count > 1:
            on_device = tf.nest.map_structure(tf.identity, results)
            results = tf.distribute.get_replica_context().all_reduce("SUM", on_device)
        if is_mirrored:
            apply_gradients(results[0])
        return results

    @tf.function(autograph=False)
    def run_step(batch: Tensors, stop: tf.Tensor) -> tuple[Tensors, tf.Tensor]:
        shards = strategy.experimental_distribute_values_from_function(
            lambda context: {
                name: rows[context.replica_id_in_sync_group :: replica_count]
                for name, rows in batch.items()
            }
        )
        results = strategy.run(run_replica, (shards, stop))
        gradients, metrics, stop = strategy.experimental_local_results(results)[0]
        if not is_mirrored:
            compiled_apply_gradients(gradients)
        return metrics, stop

    def update_weights(batch: Batch, stop: bool) -> tuple[dict[str, float], bool]:
        tensors = {name: tf.constant(rows) for name, rows in batch.items()}
        if not task.use_xla and not run_step.experimental_get_tracing_count():
            specs = {name: tf.TensorSpec([None] * x.ndim, x.dtype) for name, x in tensors.items()}
            run_step.get_concrete_function(specs, tf.TensorSpec([]))  # It matches every batch.
        metrics, stop_count = run_step(tensors, tf.constant(float(stop)))
        return {name: float(value) for name, value in metrics.items()}, bool(stop_count)

    return update_weights
