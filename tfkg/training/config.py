"""The settings that every model has. Flags and `config.json` are made from these dataclasses."""

import dataclasses
import enum
import math
from typing import Any

from tfkg.errors import UserError


class Role(enum.Enum):
    """Whether a setting may differ from the one that a run directory was created with."""

    MODEL = "never: it shapes the weights or what they learn"
    DATA = "a path: `train` compares the files' content, `test` and `export` may name others"
    FREE = "at any time"


MODEL, DATA, FREE = Role.MODEL, Role.DATA, Role.FREE


def setting(
    default: Any,
    help: str,
    role: Role = MODEL,
    *,
    minimum: float | None = None,
    choices: tuple[str, ...] = (),
) -> Any:
    """A dataclass field with a flag's help. `minimum` and `choices` bound its values."""
    metadata = {"help": help, "role": role, "minimum": minimum, "choices": choices}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Settings:
    """Checks each field against the bounds that `setting` gave it."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            minimum, choices = field.metadata["minimum"], field.metadata["choices"]
            if minimum is not None and not minimum <= value < math.inf:
                raise UserError(f"--{field.name} must be at least {minimum}, not {value}")
            if choices and value not in choices:
                raise UserError(f"--{field.name} must be one of {', '.join(choices)}, not {value}")


@dataclasses.dataclass(frozen=True)
class Config(Settings):
    """A model's config subclasses this, and may declare a field again to change its default."""

    data_dir: str = setting("", "Directory of data (default: the embedded sample)", DATA)
    exp_dir: str = setting("", "Run directory (default: runs/<model>)", FREE)
    export_dir: str = setting("", "Directory of exports (default: saved_models/<model>)", FREE)
    batch_size: int = setting(64, "Examples in a step, over all devices", minimum=1)
    max_iter: int = setting(0, "Training steps (default: set by the data's size)", FREE, minimum=0)
    random_seed: int = setting(0, "Seed of the initial weights and the data's order", minimum=0)
    log_interval: int = setting(20, "Steps between points on the loss curves", FREE, minimum=1)
    snapshot_interval: int = setting(
        0, "Steps between dev scores and snapshots (default: a tenth of the run)", FREE, minimum=0
    )
    snapshot_name: str = setting("", "Snapshot to test or export (default: the best)", FREE)
    patience: int = setting(
        4, "Stop after this many snapshots with no better dev score; 0 never stops", FREE, minimum=0
    )
    learning_rate: float = setting(3e-3, "Peak learning rate", minimum=0)
    max_grad_norm: float = setting(10.0, "Gradients are clipped to this norm; 0 is off", minimum=0)
    weight_decay: float = setting(0.0, "Decoupled weight decay", minimum=0)


def get_setting_names(settings: Settings | type[Settings], role: Role | None = None) -> list[str]:
    """The names of all settings, or of those with `role`."""
    fields = dataclasses.fields(settings)
    return [field.name for field in fields if role in (None, field.metadata["role"])]


def restore_config[ConfigT: Config](config_class: type[ConfigT], stored: dict[str, Any]) -> ConfigT:
    """A config from `stored` settings, ignoring those that no longer exist."""
    names = get_setting_names(config_class)
    return config_class(**{name: value for name, value in stored.items() if name in names})
