"""Settings of the question-answering model."""

import dataclasses
from pathlib import Path

from tfkg.errors import UserError
from tfkg.training.config import DATA, FREE, Config, get_setting_names, setting

MAX_HOPS = 6


@dataclasses.dataclass(frozen=True)
class QAConfig(Config):
    KB_file: str = setting("", "The graph or SQLite file (default: found in data_dir)", DATA)
    alias_file: str = setting("", "Lines of entity|alias (default: aliases.* in data_dir)", DATA)
    train_data_file: str = setting("", "Training questions (default: qa_train.*)", DATA)
    dev_data_file: str = setting("", "Dev questions (default: qa_dev.*, or cut from train)", DATA)
    test_data_file: str = setting("", "Test questions (default: qa_test.*)", DATA)
    max_hops: int = setting(3, "Longest path that is tried for a training question", minimum=1)
    gold_layouts: bool = setting(False, "Train on a layout column or on question-type files")
    word_vectors: str = setting(
        "auto", "auto, or a BERT-style model's directory or Hugging Face name"
    )
    lstm_dim: int = setting(192, "Width of the decoder's LSTM", minimum=2)
    num_layers: int = setting(3, "Attention layers in the encoder", minimum=1)
    embed_dim_txt: int = setting(128, "Width of the encoder, a multiple of 4", minimum=4)
    embed_dim_nmn: int = setting(
        32, "Width of the entity embeddings that guess uses", FREE, minimum=1
    )
    batch_size: int = setting(48, "Questions in a step, over all devices", minimum=1)
    learning_rate: float = setting(6e-4, "Peak learning rate", minimum=0)
    min_confidence: float = setting(
        0.75, "Below this confidence, the status is unsure", FREE, minimum=0
    )
    max_answers: int = setting(1000, "Most answers that an export lists", FREE, minimum=1)
    max_facts: int = setting(1_000_000, "Most facts that one module may touch", FREE, minimum=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_hops > MAX_HOPS:
            raise UserError(f"--max_hops must be at most {MAX_HOPS}, not {self.max_hops}")
        if self.min_confidence > 1:
            raise UserError(f"--min_confidence must be at most 1, not {self.min_confidence}")
        if self.embed_dim_txt % 4:
            raise UserError(f"--embed_dim_txt must be a multiple of 4, not {self.embed_dim_txt}")
        for name in get_setting_names(self, DATA):  # A file may be in data_dir.
            given = getattr(self, name)
            inside = Path(self.data_dir, given)
            if given and inside.is_file() and not Path(given).exists():
                object.__setattr__(self, name, str(inside))


@dataclasses.dataclass(frozen=True)
class PretrainingConfig(QAConfig):
    """The settings that made the shipped parser."""

    graph_count: int = setting(600, "Random graphs that questions are sampled about", minimum=0)
    batch_size: int = setting(64, "Questions in a step, over all devices", minimum=1)
    learning_rate: float = setting(3e-3, "Peak learning rate", minimum=0)
    weight_decay: float = setting(0.05, "Decoupled weight decay", minimum=0)
    patience: int = setting(
        0, "Stop after this many snapshots with no better score", FREE, minimum=0
    )
