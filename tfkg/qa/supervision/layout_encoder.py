"""Converts between layouts and the action ids that they have for particular questions."""

import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfkg.ops.folding import make_name_key
from tfkg.qa.execution.action_space import ActionSpace
from tfkg.qa.execution.literals import parse_literals
from tfkg.qa.network.question_reader import QuestionReader, Reading
from tfkg.qa.program.actions import (
    FIRST_CONSTANT,
    FIRST_RELATION,
    FIRST_VALUE,
    MAX_ACTIONS,
    MAX_CONSTANT,
    MAX_VALUES,
    Action,
    Keyword,
    Layout,
    Relation,
    Value,
)
from tfkg.qa.program.features import Features, Targets, ValueFlag
from tfkg.qa.supervision.examples import Examples

CHUNK_SIZE = 1024


class LayoutCodec:
    """The meaning of action ids for the questions of one `Reading`."""

    def __init__(self, reading: Reading) -> None:
        operands, flags = reading.operands, reading.features.value_flags.numpy()
        texts = operands.texts.numpy()[MAX_CONSTANT + 1 :].reshape(-1, MAX_VALUES)
        self._values = [
            [
                Value(text.decode(), bool(flag & ValueFlag.IS_PARTIAL_NAME))
                for text, flag in zip(row_texts, row_flags.tolist(), strict=False)
                if flag
            ]
            for row_texts, row_flags in zip(texts, flags, strict=True)
        ]
        self._numbers = operands.numbers.numpy()[MAX_CONSTANT + 1 :].reshape(-1, MAX_VALUES)
        self._relations = reading.context.domains.numpy()[:, FIRST_RELATION:]

    def list_values(self, row: int) -> list[Value]:
        return self._values[row]

    def decode_layout(self, row: int, action_ids: Sequence[int]) -> Layout:
        """The layout, without its final `END`."""

        def decode_action(action_id: int) -> Action:
            if action_id >= FIRST_RELATION:
                return Relation(int(self._relations[row, action_id - FIRST_RELATION]))
            if action_id >= FIRST_VALUE:
                return self._values[row][action_id - FIRST_VALUE]
            if action_id >= FIRST_CONSTANT:
                return Value(str(action_id - FIRST_CONSTANT))
            return Keyword(action_id)

        return tuple(map(decode_action, itertools.takewhile(bool, action_ids)))

    def encode_layout(self, row: int, layout: Layout, numbers: dict[str, float]) -> list[int]:
        """The ids of `layout`, then `END`. `numbers` holds the number of each value's text.

        At a value or relation that the question does not offer, the ids end with `REFUSE`.
        """
        action_ids = []
        for action in layout:
            match action:
                case Relation(directed):
                    position = self._relations[row].searchsorted(directed)
                    is_offered = directed in self._relations[row, position : position + 1]
                    action_ids.append(FIRST_RELATION + position if is_offered else Keyword.REFUSE)
                case Value():
                    action_ids.append(self._find_value(row, action, numbers[action.text]))
                case _:
                    action_ids.append(action)
            if action_ids[-1] == Keyword.REFUSE:
                return action_ids
        return [*action_ids, Keyword.END]

    def _find_value(self, row: int, value: Value, number: float) -> int:
        key, candidates = make_name_key(value.text), self._values[row]
        matches = [
            (candidate.is_partial != value.is_partial, candidate.text != value.text, index)
            for index, candidate in enumerate(candidates)
            if make_name_key(candidate.text) == key or self._numbers[row, index] == number
        ]
        if matches:
            return FIRST_VALUE + min(matches)[-1]
        return FIRST_CONSTANT + int(number) if number in range(MAX_CONSTANT + 1) else Keyword.REFUSE


def encode_layouts(
    reader: QuestionReader, reading: Reading, rows: np.ndarray, layouts: Sequence[Layout]
) -> tuple[np.ndarray, np.ndarray]:
    """The action ids `[layout, step]` of `layouts` for the questions `rows`, and their counts."""
    texts = list({each.text for layout in layouts for each in layout if isinstance(each, Value)})
    parsed, _ = parse_literals(tf.constant(texts, tf.string), reader.index.date_order)
    numbers, codec = dict(zip(texts, parsed.numpy().tolist(), strict=True)), LayoutCodec(reading)
    sequences = [
        codec.encode_layout(*pair, numbers) for pair in zip(rows.tolist(), layouts, strict=True)
    ]
    lengths = np.array(list(map(len, sequences)), np.int32)
    actions = np.zeros([len(sequences), lengths.max(initial=1)], np.int32)
    actions[np.arange(actions.shape[1]) < lengths[:, None]] = list(itertools.chain(*sequences))
    return actions, lengths


def check_actions(actions: np.ndarray, lengths: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """Whether the grammar and the types allow every action of each layout."""
    is_allowed = np.take_along_axis(fits, actions[..., None], 2)[..., 0] > 0
    is_padding = np.arange(actions.shape[1]) >= lengths[:, None]
    return (is_allowed | is_padding).all(1) & (lengths <= MAX_ACTIONS)


def build_examples(
    reader: QuestionReader,
    questions: Sequence[str],
    layouts: Sequence[Sequence[Layout]],
    weights: Sequence[float],
) -> list[Examples]:
    """Encodes each question with its `layouts`. A question with no valid layout is left out."""
    space, example_sets = ActionSpace(reader.index), []
    for start in range(0, len(questions), CHUNK_SIZE):
        chunk = slice(start, start + CHUNK_SIZE)
        reading = reader.read_chunk(tf.constant(questions[chunk], tf.string))
        rows = np.repeat(
            np.arange(len(layouts[chunk]), dtype=np.int32), list(map(len, layouts[chunk]))
        )
        actions, lengths = encode_layouts(
            reader, reading, rows, [*itertools.chain(*layouts[chunk])]
        )
        frames, fits = (
            each.numpy() for each in space.replay_actions(reading.context, rows, actions)
        )
        is_valid = check_actions(actions, lengths, fits)
        fits[np.arange(actions.shape[1]) >= lengths[:, None]] = 0
        kept, firsts, kept_rows = np.unique(rows[is_valid], return_index=True, return_inverse=True)
        if not len(kept):
            continue
        positions = np.arange(len(kept_rows)) - firsts[kept_rows]
        targets = []
        for array in (actions, frames[..., 0], frames[..., 1], fits):
            array = array[is_valid, :MAX_ACTIONS]  # noqa: PLW2901
            targets.append(np.zeros([len(kept), positions.max() + 1, *array.shape[1:]], np.uint8))
            targets[-1][kept_rows, positions] = array
        features = Features(*(_shrink_dtype(each.numpy()[kept]) for each in reading.features))
        example_sets.append(
            Examples(features, Targets(*targets), np.array(weights[chunk], np.float32)[kept])
        )
    return example_sets


def _shrink_dtype(array: np.ndarray) -> np.ndarray:
    return array.astype(np.min_scalar_type(array.max(initial=0)))
