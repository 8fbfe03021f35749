"""Converts a format-1 run. Today's networks contain the old ones, so no retraining is needed.

The weights that format 1 lacks start at values that leave its predictions unchanged. The run has
no theme words and no tunes.
"""

from typing import Any

import numpy as np

from tfkg.poem.config import NUM_HEADS, PLANNED
from tfkg.poem.data import usage
from tfkg.poem.data.lexicon import Lexicon, select_writable
from tfkg.poem.data.prepared import PreparedPoems
from tfkg.poem.data.theme_words import ThemeWords
from tfkg.poem.data.verses import Verses
from tfkg.poem.network.cues import CUE_OFFSETS, NUM_CUES
from tfkg.poem.network.lstm import KeywordLSTM
from tfkg.poem.network.transformer import PlanningTransformer
from tfkg.poem.prosody import dictionary, forms
from tfkg.poem.prosody.layout import REGULATED
from tfkg.training.task import Migration


def migrate_format_1(settings: dict[str, Any], items: dict[str, Any]) -> Migration:
    """`items` are the entries of the run's `prepared.npz`."""
    characters, uses = items["characters"], items["uses"]
    train, dev = (_convert_verses(items, split) for split in ("train", "dev"))
    rhyme_counts = np.zeros((len(characters), forms.NUM_GROUPS), np.int32)
    rhyme_counts[:, forms.PINGSHUI_GROUPS] = uses[:, forms.PINGSHUI_GROUPS]
    listed = dictionary.list_readings(characters)
    evidence = usage.find_tone_evidence(train, listed)
    lexicon = Lexicon(
        characters,
        items["places"],
        uses[:, [-1, 0]],
        rhyme_counts,
        usage.learn_word_tones(train, evidence, characters, listed[..., 0].all(1)),
        select_writable(items["places"].sum(1)),
        items["spellings"],
        items["context_spellings"],
        [],
    )
    convert = convert_transformer if settings["route"] == PLANNED else convert_lstm
    return Migration(
        settings | {"num_key_heads": NUM_HEADS},
        PreparedPoems(lexicon, ThemeWords.make_empty(), train, dev, {}),
        convert_weights=lambda task, weights: convert(task.model, weights),
    )


def convert_transformer(model: PlanningTransformer, weights: list[np.ndarray]) -> None:
    embeddings, offsets, bias, cues, *gates_and_kernels, output_kernel = weights[:9]
    own = (embeddings, offsets, bias, _convert_cues(cues), *gates_and_kernels)
    pairs = [*zip(model.weights, own, strict=False), (model.head.output_kernel, output_kernel)]
    variables = [
        variable
        for block in model.blocks
        for layer in (
            block.attention,
            block.attention_norm,
            block.expand,
            block.contract,
            block.hidden_norm,
        )
        for variable in layer.weights
    ]
    for variable, array in (*pairs, *zip(variables + model.norm.weights, weights[9:], strict=True)):
        variable.assign(array)


def convert_lstm(model: KeywordLSTM, weights: list[np.ndarray]) -> None:
    model.set_weights([weights[0], _convert_cues(weights[1]), *weights[2:]])


def _convert_cues(old: np.ndarray) -> np.ndarray:
    """Format 1 had 16 rows by line, 7 by column for each of two widths, and three more tables."""
    cues = np.zeros((NUM_CUES, old.shape[1]), np.float32)
    lines, narrow, wide, kinds, rhymes, ahead = np.split(old, np.cumsum([16, 7, 7, 35, 93]))
    for start, rows in (
        (CUE_OFFSETS["line"], lines),
        (CUE_OFFSETS["column"] + 5 * forms.MAX_LINE_WIDTH, narrow),
        (CUE_OFFSETS["column"] + 7 * forms.MAX_LINE_WIDTH, wide),
        (CUE_OFFSETS["kind"], kinds),
        (CUE_OFFSETS["rhyme"], rhymes),
        (CUE_OFFSETS["planned_ahead"], ahead),
    ):
        cues[start : start + len(rows)] = rows
    return cues


def _convert_verses(items: dict[str, Any], split: str) -> Verses:
    """Format 1 stored an array `[poem, position]` for each split and form."""
    arrays = [items[f"{split}_{form}"] for form in forms.REGULATED_FORMS]
    widths, line_counts = np.repeat(forms.REGULATED_FORMS, [*map(len, arrays)], 0).T
    ids = np.concatenate([array.ravel() for array in arrays])
    titled = np.concatenate([items[f"titled_{form}"].ravel() for form in forms.REGULATED_FORMS])
    return Verses(
        ids,
        titled if split == "train" else np.zeros(len(ids), bool),
        np.repeat(widths, line_counts),
        np.resize([forms.COMMA, forms.FULL_STOP], line_counts.sum()),
        line_counts,
        np.full(len(widths), REGULATED),
        np.zeros((len(widths), 1), np.int32),
    )
