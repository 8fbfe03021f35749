"""The settings of the hidden semi-Markov models."""

import dataclasses

from tfkg.training.config import FREE, Config, setting


@dataclasses.dataclass(frozen=True)
class HsmmConfig(Config):
    batch_size: int = setting(48, "Texts in a step, over all devices", minimum=1)
    learning_rate: float = setting(6e-3, "Peak learning rate", minimum=0)
    weight_decay: float = setting(0.1, "Decoupled weight decay", minimum=0)
    max_segment_length: int = setting(
        0, "Tokens in the longest segment (default: 10, or 3 for words)", minimum=0
    )
    hidden_dim: int = setting(
        96, "Width of the embeddings; the GRU is half as wide again", minimum=16
    )
    vocabulary_size: int = setting(2000, "Words that the model can generate", minimum=50)
    beam_size: int = setting(5, "Hypotheses that the search keeps", FREE, minimum=1)
    length_bonus: float = setting(
        0.2, "Added to the score of each generated token", FREE, minimum=0
    )
