"""Reads and writes the pretrained parser that the package ships."""

import dataclasses
from pathlib import Path

import numpy as np

from tfkg.qa.network.parser import Parser
from tfkg.qa.network.word_vectors import PieceTable
from tfkg.training import storage, variables

WEIGHTS_FILE = Path(__file__).parents[1] / "assets" / "parser.npz"


@dataclasses.dataclass(frozen=True)
class _Archive:
    weights: dict[str, np.ndarray]
    """By variable path, in float16."""
    table_mean: np.ndarray
    """Identifies the word vectors that the weights were trained with."""


def save_weights(parser: Parser, table: PieceTable, path: Path) -> None:
    values = variables.read_values(variables.find_model_variables(parser))
    weights = {name: value.astype(np.float16) for name, value in values.items()}
    storage.write_archive(path, _Archive(weights, _summarize_table(table)))


def load_shipped_weights(parser: Parser, table: PieceTable) -> bool:
    """Sets the weights of `parser`, and returns whether they fit its sizes and `table`."""
    archive, table_mean = storage.read_archive(WEIGHTS_FILE, _Archive), _summarize_table(table)
    if table_mean.shape != archive.table_mean.shape or not np.allclose(
        table_mean, archive.table_mean, atol=1e-3
    ):
        return False
    try:
        variables.assign_values(variables.find_model_variables(parser), archive.weights)
    except ValueError:
        return False
    return True


def _summarize_table(table: PieceTable) -> np.ndarray:
    return table.vectors[::1000].astype(np.float32).mean(0)
