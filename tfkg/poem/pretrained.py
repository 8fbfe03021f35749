"""The weights and the theme words that come with the package."""

import dataclasses
import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfkg.errors import UserError
from tfkg.poem.config import PLANNED, PoemConfig
from tfkg.poem.data.theme_words import ThemeWords
from tfkg.training import archives, storage
from tfkg.training.run_directory import RunDirectory

if TYPE_CHECKING:
    from tfkg.poem.data.lexicon import Lexicon

WEIGHTS = Path(__file__).parent / "assets" / "weights.npz"
THEME_WORDS = WEIGHTS.with_name("theme_words.npz")
SHAPE_SETTINGS = ("embed_dim", "num_layers", "num_key_heads")


def read_theme_words() -> ThemeWords:
    with np.load(THEME_WORDS) as arrays:
        return ThemeWords(**arrays)


def read_weights(config: PoemConfig) -> tuple[Lexicon, dict[str, np.ndarray]]:
    """The lexicon, and the half-precision weights by variable path."""
    from tfkg.poem.data.lexicon import Lexicon  # Imports TensorFlow, which `--help` must not.

    items = storage.read_archive(WEIGHTS)
    for name, value in items["shape"].items():
        if getattr(config, name) != value:
            raise UserError(
                f"the weights that come with tfkg have --{name}={value}; "
                "train with --from_scratch to change it"
            )
    return archives.restore_type(items["lexicon"], Lexicon), items["weights"]


def write_weights(
    shape: dict[str, int],
    lexicon: Lexicon,
    weights: dict[str, np.ndarray],
    path: Path | None = None,
) -> None:
    """Writes the package's weights, or a file like them at `path`."""
    halved = {name: array.astype(np.float16) for name, array in weights.items()}
    items = {"shape": shape, "lexicon": dataclasses.asdict(lexicon), "weights": halved}
    archives.pack_archive(buffer := io.BytesIO(), items)
    buffer.seek(0)
    with storage.open_atomic(path or WEIGHTS) as file:
        np.savez_compressed(file, **np.load(buffer))


def pack_weights(exp_dir: str | Path, path: Path | None = None) -> None:
    """Writes the best snapshot of the run in `exp_dir` as the package's weights."""
    from tfkg.poem.data.prepared import PreparedPoems

    run = RunDirectory(exp_dir, "poem")
    settings = run.read_description().settings
    if settings["route"] != PLANNED:
        raise UserError(f"{exp_dir} was trained with --route={settings['route']}, not {PLANNED}")
    lexicon = storage.read_archive(run.prepared_file, PreparedPoems).lexicon
    shape = {name: settings[name] for name in SHAPE_SETTINGS}
    write_weights(shape, lexicon, run.snapshots.load_named().weights, path)
