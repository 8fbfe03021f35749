"""The poem model's settings."""

import dataclasses

from tfkg.errors import UserError
from tfkg.training.config import FREE, Config, setting

PLANNED = "planned"
LSTM_ROUTES = ("rejection", "keyword_lstm", "weighted_loss", "reinforce")
NUM_HEADS = 4


@dataclasses.dataclass(frozen=True)
class PoemConfig(Config):
    route: str = setting(
        PLANNED,
        f"How keywords get in: {PLANNED} (a Transformer), or an LSTM by {', '.join(LSTM_ROUTES)}",
        choices=(PLANNED, *LSTM_ROUTES),
    )
    from_scratch: bool = setting(False, "Start from random weights, not from those in the package")
    embed_dim: int = setting(192, "Width of the network", minimum=NUM_HEADS)
    num_layers: int = setting(4, "Transformer layers", minimum=1)
    num_key_heads: int = setting(4, f"Key and value heads for {NUM_HEADS} query heads", minimum=1)
    batch_size: int = setting(
        48, "Rows in a step; a row is 120 characters, or one poem for an LSTM", minimum=1
    )
    learning_rate: float = setting(
        0.024, "Peak learning rate; fine-tuning takes a tenth", minimum=0
    )
    max_grad_norm: float = setting(1.0, "Gradients are clipped to this norm; 0 is off", minimum=0)
    weight_decay: float = setting(0.03, "Decoupled weight decay", minimum=0)
    softmax_samples: int = setting(
        1280, "Characters in the training softmax until the last 5% of steps; 0 is all", minimum=0
    )
    keyword_weight: float = setting(5.0, "weighted_loss: a keyword character's weight", minimum=0)
    max_samples: int = setting(
        64, "LSTM routes: poems to sample before giving up on a keyword", FREE, minimum=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.embed_dim % NUM_HEADS:
            raise UserError(f"--embed_dim must be a multiple of {NUM_HEADS}, not {self.embed_dim}")
        if NUM_HEADS % self.num_key_heads:
            raise UserError(f"--num_key_heads must divide {NUM_HEADS}, not {self.num_key_heads}")

    @property
    def is_fine_tuning(self) -> bool:
        return self.route == PLANNED and not self.from_scratch
