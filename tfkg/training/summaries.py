"""Tables and images for TensorBoard. Users' text stays text in its Markdown."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw, ImageFont
from tensorboard.plugins.hparams import api as hparams

from tfkg.ops.escaping import escape_control_characters
from tfkg.training import storage
from tfkg.training.config import Config

CELL_SIZE = 22
"""The side of a heat map's square, in pixels."""
HEAT_MAP_COLOR = (25, 90, 180)
_ASCII_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


@contextlib.contextmanager
def open_writer(log_directory: Path) -> Iterator[None]:
    """Makes an event file in `log_directory` the default writer."""
    with (
        storage.convert_tensorflow_write_errors(log_directory),
        contextlib.closing(tf.summary.create_file_writer(str(log_directory))) as writer,
        writer.as_default(),
    ):
        yield


def escape_markdown(text: object) -> str:
    """Markdown that shows `text` as it is, within a table's cell too."""
    lines = map(escape_control_characters, str(text).splitlines())
    return "<br>".join(_ASCII_PUNCTUATION.sub(lambda x: f"&#{ord(x[0])};", line) for line in lines)


def write_table(
    name: str, header: Sequence[str], rows: Iterable[Sequence[object]], step: int
) -> None:
    lines = [
        map(escape_markdown, header),
        ["---"] * len(header),
        *(map(escape_markdown, row) for row in rows),
    ]
    tf.summary.text(name, "\n".join(f"| {' | '.join(cells)} |" for cells in lines), step)


def write_image(name: str, image: Image.Image, step: int) -> None:
    tf.summary.image(name, np.asarray(image.convert("RGB"))[None], step)


def draw_heat_map(values: np.ndarray, rows: Sequence[str], columns: Sequence[str]) -> Image.Image:
    """Values from 0 (white) to 1 (blue), `[row, column]`, with labels at the left and the top."""
    font = ImageFont.load_default(13)
    left = int(max(map(font.getlength, rows), default=0)) + 12
    widths = [max(CELL_SIZE, int(font.getlength(label)) + 8) for label in columns]
    edges = np.cumsum([left, *widths]).tolist()
    image = Image.new("RGB", (edges[-1] + 4, CELL_SIZE * (len(rows) + 1) + 4), "white")
    draw = ImageDraw.Draw(image)
    for x, label in zip(edges, columns, strict=False):
        draw.text((x + 4, 3), label, "black", font)
    for row, label in enumerate(rows):
        y = CELL_SIZE * (row + 1)
        draw.text((4, y + 3), label, "black", font)
        for column, value in enumerate(np.clip(values[row], 0, 1)):
            color = tuple(int(255 + value * (channel - 255)) for channel in HEAT_MAP_COLOR)
            draw.rectangle((edges[column], y, edges[column + 1], y + CELL_SIZE), color, "#dddddd")
    return image


def write_hyperparameters(config: Config) -> None:
    hparams.hparams(dataclasses.asdict(config))
