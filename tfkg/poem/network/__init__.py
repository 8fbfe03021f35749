"""The networks. The Transformer uses only `keras.ops`, so it also trains under JAX."""
