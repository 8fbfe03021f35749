"""The learning rate schedule."""

import keras
import tensorflow as tf

WARM_UP_FRACTION, DECAY_FRACTION = 0.03, 0.7


class WarmUpThenDecay(keras.optimizers.schedules.LearningRateSchedule):
    """Rises linearly to `peak_rate`, holds it, and falls linearly to 0 at `step_count`."""

    def __init__(self, peak_rate: float, step_count: int) -> None:
        self.peak_rate, self.step_count = peak_rate, step_count

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        step = tf.cast(step, tf.float32)
        warm_up = (step + 1) / (WARM_UP_FRACTION * self.step_count)
        decay = (self.step_count - step) / (DECAY_FRACTION * self.step_count)
        return self.peak_rate * tf.minimum(1.0, tf.minimum(warm_up, decay))
