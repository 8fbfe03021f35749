"""What the model has learned, for TensorBoard and the run directory."""

import colorsys
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfkg.ops.escaping import escape_control_characters
from tfkg.training import storage, summaries

IMAGE_WIDTH = 1400
LINE_HEIGHT = 40


class Inventory:
    """Counts the templates in the `outputs` of `serving_default` for training `records`."""

    def __init__(self, records: Sequence[str], outputs: Mapping[str, np.ndarray]) -> None:
        self._counts = Counter(filter(None, outputs["template"]))
        self._records = dict(zip(outputs["template"], records, strict=True))

    def list_commonest(self, count: int) -> list[tuple[int, str, str]]:
        """Each template's count, the template, and a record that it fits."""
        return [(n, text, self._records[text]) for text, n in self._counts.most_common(count)]

    def write_summaries(self, step: int) -> None:
        header = ["count", "template", "example record"]
        summaries.write_table("templates", header, self.list_commonest(50), step)

    def __str__(self) -> str:
        lines = [f"The commonest templates for {self._counts.total()} training records", ""]
        for count, template, record in self.list_commonest(100):
            lines += [f"{count:6}  {template}", f"{'':8}{' ; '.join(record.splitlines())}"]
        return "".join(f"{escape_control_characters(line)}\n" for line in lines)


def write_examples(
    records: Sequence[str],
    generated: Mapping[str, np.ndarray],
    reference_segments: Iterable[str],
    step: int,
) -> None:
    rows = zip(records, generated["text"], strict=True)
    summaries.write_table("generated", ["record", "text"], rows, step)
    summaries.write_image("segmentations/generated", draw_segments(generated["segments"]), step)
    summaries.write_image("segmentations/references", draw_segments(reference_segments), step)


def write_json_lines(path: Path, rows: Iterable[dict]) -> None:
    storage.write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def draw_segments(segmented_texts: Iterable[str]) -> Image.Image:
    """Texts in the form of the `segments` output, with a colour for each state."""
    font, small_font = ImageFont.load_default(15), ImageFont.load_default(10)
    boxes, y = [], 4
    for text in segmented_texts:
        x = 4.0
        for words, state in re.findall(r"\[(.*?)\]_(\d+)", text):
            width = font.getlength(words) + 10
            if x + width > IMAGE_WIDTH:
                x, y = 24, y + LINE_HEIGHT
            boxes.append((x, y, width, words, int(state)))
            x += width + 3
        y += LINE_HEIGHT
    image = Image.new("RGB", (IMAGE_WIDTH, y + 4), "white")
    draw = ImageDraw.Draw(image)
    for x, top, width, words, state in boxes:
        color = tuple(int(255 * c) for c in colorsys.hls_to_rgb(state * 0.618 % 1, 0.85, 0.8))
        draw.rectangle((x, top, x + width, top + LINE_HEIGHT - 6), color)
        draw.text((x + 5, top + 2), words, "black", font)
        draw.text((x + 5, top + 21), str(state), "#555555", small_font)
    return image
