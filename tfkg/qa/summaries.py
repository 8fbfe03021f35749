"""TensorBoard's tables, plots, attention images and embedding projector."""

import collections
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.plugins import projector

from tfkg.qa.execution.action_space import ActionSpace
from tfkg.qa.execution.words import split_words
from tfkg.qa.metrics import Outcome
from tfkg.qa.network.decoding import decode_layouts
from tfkg.qa.network.layers import Dropout
from tfkg.qa.network.parser import Parser
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.program.actions import Action, Relation, Value
from tfkg.qa.program.features import Targets
from tfkg.qa.program.syntax import INVERSE_MARK
from tfkg.qa.serving import Signatures
from tfkg.qa.supervision.layout_encoder import LayoutCodec
from tfkg.training import storage, summaries

SAMPLE_COUNT, MISTAKE_COUNT, IMAGE_COUNT = 20, 20, 4
MAX_SCHEMA_ROWS = 500
PROJECTED_ENTITY_COUNT = 5000


def write_summaries(
    parser: Parser,
    signatures: Signatures,
    outcomes: Sequence[Outcome],
    log_directory: Path,
    step: int,
) -> None:
    header = ["Question", "Status", "Confidence", "Answers", "Layout", "Evidence"]
    summaries.write_table("samples", header, map(_list_cells, outcomes[:SAMPLE_COUNT]), step)
    _write_schema(signatures.reader, step)
    _write_attention(
        parser, signatures.reader, [x.question.text for x in outcomes[:IMAGE_COUNT]], step
    )
    _write_embeddings(signatures, log_directory)
    if scored := [each for each in outcomes if each.question.answers]:
        ranked = sorted(scored, key=lambda each: -each.confidence)
        mistakes = [each for each in ranked if each.f1 < 1][:MISTAKE_COUNT]
        rows = ([*_list_cells(each), ", ".join(each.question.answers[:8])] for each in mistakes)
        summaries.write_table("worst_mistakes", [*header, "Expected"], rows, step)
        _write_curves(ranked)
        _write_module_accuracy(scored, step)


def _list_cells(outcome: Outcome) -> list[str]:
    answers, confidence = ", ".join(outcome.answers[:8]), f"{outcome.confidence:.2f}"
    return [
        outcome.question.text,
        outcome.status,
        confidence,
        answers,
        outcome.layout,
        outcome.evidence,
    ]


def _write_curves(ranked: Sequence[Outcome]) -> None:
    """Scalar plots whose horizontal axis is a percentage and not a training step."""
    is_exact = np.array([each.f1 == 1 for each in ranked])
    for coverage in range(5, 101, 5):
        count = max(1, len(ranked) * coverage // 100)
        tf.summary.scalar(
            "dev_curves/accuracy_by_coverage", 100 * is_exact[:count].mean(), coverage
        )
    deciles = np.minimum([int(10 * each.confidence) for each in ranked], 9)
    for decile in np.unique(deciles):
        accuracy = 100 * is_exact[deciles == decile].mean()
        tf.summary.scalar("dev_curves/accuracy_by_confidence", accuracy, 10 * int(decile) + 5)


def _write_module_accuracy(outcomes: Sequence[Outcome], step: int) -> None:
    results = collections.defaultdict(list)
    for outcome in outcomes:
        for module in set(re.findall(r"(?:^| )(_[a-z_]+)(?=[( ]|$)", outcome.layout)):
            results[module].append(outcome.f1 == 1)
    rows = (
        [name, len(each), f"{100 * np.mean(each):.1f}"] for name, each in sorted(results.items())
    )
    summaries.write_table("accuracy_by_module", ["Module", "Questions", "Exact"], rows, step)


def _write_schema(reader: QuestionReader, step: int) -> None:
    schema, rows = reader.index.schema, []
    for item, name in enumerate(schema.names[:MAX_SCHEMA_ROWS]):
        forward, backward = 2 * item, 2 * item + 1
        objects = (
            "dates"
            if schema.is_date[backward]
            else "numbers"
            if schema.is_number[backward]
            else "names"
        )
        kind = f"relation to {objects}" if item < schema.relation_count else "type"
        rows.append(
            [
                name,
                kind,
                int(schema.fact_counts[forward]),
                *schema.domain_sizes[[forward, backward]],
            ]
        )
    summaries.write_table("schema", ["Name", "Kind", "Facts", "Subjects", "Objects"], rows, step)


def _write_attention(
    parser: Parser, reader: QuestionReader, questions: list[str], step: int
) -> None:
    """For each question, a row for each action and a column for each word."""
    texts, space, vectors = (
        tf.constant(questions, tf.string),
        ActionSpace(reader.index),
        reader.vectors,
    )
    reading = reader.read_chunk(texts)
    rows, _, actions, _ = decode_layouts(parser, vectors, space, reading, 1, 1.0)
    if len(rows) < len(questions):
        return
    frames, fits = space.replay_actions(reading.context, rows, actions)
    targets = Targets(*(each[:, None] for each in (actions, frames[..., 0], frames[..., 1], fits)))
    attention = parser.score_steps(reading.features, targets, vectors, Dropout())[1].numpy().mean(1)
    words, codec, names = split_words(texts), LayoutCodec(reading), reader.index.schema.names

    def name_action(action: Action) -> str:
        if isinstance(action, Relation):
            return INVERSE_MARK * (action.directed % 2) + names[action.directed // 2]
        return action.text if isinstance(action, Value) else action.name.lower()

    for row, action_ids in enumerate(actions.numpy().tolist()):
        labels = list(map(name_action, codec.decode_layout(row, action_ids)))
        columns = [word.decode() for word in words.typed.numpy()[words.rows.numpy() == row]]
        image = summaries.draw_heat_map(
            attention[row, : len(labels), : len(columns)], labels, columns
        )
        summaries.write_image(f"attention/{row + 1}", image, step)


def _write_embeddings(signatures: Signatures, log_directory: Path) -> None:
    predictor, names = signatures.link_predictor, signatures.reader.index.graph.entities
    vectors = predictor.embeddings[:PROJECTED_ENTITY_COUNT].tolist()
    labels = (names[entity] for entity in predictor.entities[:PROJECTED_ENTITY_COUNT])
    lines = ("\t".join(f"{value:.4f}" for value in vector) + "\n" for vector in vectors)
    storage.write_text(log_directory / "entities.tsv", "".join(lines))
    storage.write_text(
        log_directory / "entities-labels.tsv",
        "".join(f"{' '.join(x.split()) or '-'}\n" for x in labels),
    )
    config = projector.ProjectorConfig()
    config.embeddings.add(
        tensor_name="entities", tensor_path="entities.tsv", metadata_path="entities-labels.tsv"
    )
    projector.visualize_embeddings(str(log_directory), config)
