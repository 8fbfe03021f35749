"""Archives, variable paths, reports and downloads."""

import csv
import dataclasses
import enum
from typing import NamedTuple

import huggingface_hub
import keras
import numpy as np
import pytest
from tensorboard.plugins.text.text_plugin import text_array_to_html

from tfkg.errors import UserError
from tfkg.training import downloads, reports, storage, summaries, variables


class Color(enum.Enum):
    RED = "red"


class Span(NamedTuple):
    start: int
    ids: np.ndarray


@dataclasses.dataclass
class Leaf:
    span: Span | None
    pairs: list[tuple[int, str]]


@dataclasses.dataclass
class Tree:
    counts: np.ndarray
    leaves: dict[int, Leaf]
    colors: tuple[Color, ...]
    names: frozenset[str]


type Node = Leaf | Tree


def test_nested_dataclasses_keep_their_types(tmp_path):
    leaves = {3: Leaf(Span(1, np.array([7], np.int8)), [(1, "é")]), 4: Leaf(None, [])}
    tree = Tree(np.array([2.0]), leaves, (Color.RED,), frozenset("ab"))
    for value in (tree, leaves[3]):
        storage.write_archive(tmp_path / "a.npz", value)
        assert storage.read_archive(tmp_path / "a.npz", Node) == value
    span = storage.read_archive(tmp_path / "a.npz", Node).span
    assert type(span) is Span and span.ids.dtype == np.int8


class Network(keras.Model):
    def __init__(self, extra_layer=False):
        super().__init__()
        if extra_layer:
            self.added = keras.layers.Dense(1)
        self.blocks = [keras.layers.Dense(2, use_bias=False) for _ in range(2)]
        self.attention = keras.layers.MultiHeadAttention(1, 2, use_bias=False)
        self.heads = {"last": keras.Sequential([self.blocks[0], keras.layers.Dense(2)])}
        self.scale = self.add_weight(())
        x = np.zeros([1, 1, 2], np.float32)
        self.attention(x, x), self.blocks[1](x), self.heads["last"](x)
        if extra_layer:
            self.added(x)


def test_variable_paths_do_not_depend_on_other_layers():
    first, second = (variables.find_model_variables(Network(flag)) for flag in (False, True))
    assert set(first) == set(second) - {"added/kernel", "added/bias"}
    assert set(first) == {
        "scale",
        *(f"blocks/{index}/kernel" for index in (0, 1)),
        *(f"attention/{name}/kernel" for name in ("query", "key", "value", "attention_output")),
        *(f"heads/last/dense_1/{name}" for name in ("kernel", "bias")),
    }
    with pytest.raises(ValueError, match=r"added/bias: expected \(1,\), found no value"):
        variables.assign_values(second, variables.read_values(first))


def test_each_optimizer_variable_has_its_own_path():
    model, optimizer = Network(), keras.optimizers.AdamW()
    optimizer.build(model.trainable_variables)
    by_path = variables.find_optimizer_variables(optimizer, model)
    assert len(by_path) == len(optimizer.variables)
    assert by_path["velocities/blocks/1/kernel"].shape == (2, 2) and "iteration" in by_path


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((x, f"'{x}") for x in ("=1+1", "@SUM(1)", "+A1", "-2+3", " =1")),
        *((x, x) for x in ("-2.5", "a=b", '"=1"', 'say "a"')),
        ("a\t=1\r\n\x1b", "a\\t=1\\r\\n\\u001b"),
    ],
)
def test_a_report_cell_stays_text(tmp_path, value, expected):
    reports.write_report(tmp_path / "a.tsv", ["text", "count"], [[value, 1]])
    lines = (tmp_path / "a.tsv").read_text().splitlines()
    assert list(csv.reader(lines, delimiter="\t")) == [["text", "count"], [expected, "1"]]


def test_a_tensorboard_cell_stays_text():
    cell = summaries.escape_markdown("*a* <b>c</b> [d](e) `f` | g\rh\r\ni\x1b")
    markdown = f"| x |\n| --- |\n| {cell} |"
    html = text_array_to_html(np.array(markdown.encode()), enable_markdown=True)
    cells = html.split("<td>")[1:]
    assert len(cells) == 1 and cells[0].partition("</td>")[0].replace("<br>", "").count("<") == 0
    assert cells[0].count("<br>") == 2 and "\x1b" not in html


MODEL = downloads.PretrainedModel("owner/model", "0" * 40, ("vocab.txt", "weights/a.bin"))


def test_a_download_requests_the_pinned_revision(tmp_path, monkeypatch):
    def download_file(repository, name, revision):
        return str(tmp_path / repository / revision / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download_file)
    directory = downloads.fetch_model_directory(MODEL, "", "encoder_dir")
    assert directory == tmp_path / "owner/model" / MODEL.revision


def test_a_failed_download_says_how_to_supply_a_directory(tmp_path, monkeypatch):
    def fail_download(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail_download)
    with pytest.raises(UserError, match="cannot download owner/model .* --encoder_dir=<directory>"):
        downloads.fetch_model_directory(MODEL, "", "encoder_dir")
    (tmp_path / "weights").mkdir()
    (tmp_path / "vocab.txt").touch()
    with pytest.raises(UserError, match="has no weights/a.bin"):
        downloads.fetch_model_directory(MODEL, str(tmp_path), "encoder_dir")
    (tmp_path / "weights/a.bin").touch()
    assert downloads.fetch_model_directory(MODEL, str(tmp_path), "encoder_dir") == tmp_path
