"""Converts a format-1 run, whose network cannot be converted, into data to retrain from."""

import itertools
from typing import Any

import numpy as np

from tfkg.qa import preparation
from tfkg.qa.config import QAConfig
from tfkg.qa.data.questions import Question
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.network.word_vectors import WordVectors, load_piece_table
from tfkg.qa.program.actions import Value
from tfkg.qa.program.syntax import INVERSE_MARK, parse_layout
from tfkg.qa.supervision.fine_tuning_data import build_fine_tuning_examples
from tfkg.qa.supervision.layout_evaluator import CandidateRunner
from tfkg.qa.supervision.layout_search import Blank, WordingGroup
from tfkg.text.graphs import Graph
from tfkg.training.task import Migration

FORMAT_1_MODULES = "- _key_find _drop_topic _and _or _val_desc _key_desc _count _exists".split()
"""By token. A higher token is `_key_filter` on the directed relation that it exceeds them by."""
FORMAT_1_MARKER = "[]"
MAX_QUESTIONS_PER_WORDING = 1000
KEPT_SETTINGS = (
    *("data_dir", "KB_file", "alias_file", "train_data_file", "dev_data_file", "test_data_file"),
    *("exp_dir", "export_dir", "random_seed", "max_hops", "gold_layouts", "max_answers"),
    *("embed_dim_nmn", "log_interval", "patience"),
)
"""The other settings described the old network, and get their new defaults."""


def migrate_format_1(settings: dict[str, Any], stored: dict[str, Any]) -> Migration:
    """The run stored each training question as a wording, its names, and its layouts."""
    kept = {name: settings[name] for name in KEPT_SETTINGS if name in settings}
    if settings.get("max_facts", 300_000) != 300_000:
        kept["max_facts"] = settings["max_facts"]
    graph = Graph(stored["entities"], stored["relations"], stored["facts"])
    graph = graph.add_aliases([tuple(pair) for pair in stored["aliases"]], "the stored aliases")
    table = load_piece_table(QAConfig.word_vectors)
    runner = CandidateRunner(QuestionReader(GraphIndex(graph), WordVectors(table)))
    groups = [_restore_group(stored, index) for index in range(len(stored["wordings"]))]
    prepared = preparation.QAPrepared(
        graph,
        stored["graph_digest"],
        stored["paths"],
        table,
        # Without training questions, format 1's dev questions were generated ones.
        [
            Question(text, answers)
            for text, answers in stored["dev"][: preparation.MAX_DEV_QUESTIONS]
        ],
        build_fine_tuning_examples(runner, groups) if groups else [],
        len(groups),
        np.asarray(stored["implied"], np.int32),
        [Question(text, [], file, line) for file, line, _, text in stored["unexplained"]],
    )
    return Migration(kept, prepared, retrain=True)


def _restore_group(stored: dict[str, Any], index: int) -> WordingGroup:
    group, parts = WordingGroup(mean_f1=1.0), stored["wordings"][index].split(FORMAT_1_MARKER)
    start, end = stored["bounds"][index : index + 2]
    for topics in stored["topics"][start:end][:MAX_QUESTIONS_PER_WORDING]:
        names = [stored["entities"][topic] for topic in topics[: len(parts) - 1]]
        text = parts[0] + "".join(
            f"[{name}]{part}" for name, part in zip(names, parts[1:], strict=True)
        )
        group.questions.append(Question(text, []))
        group.names.append(names)
    for tokens in stored["layouts"][index]:
        layout = parse_layout(_format_layout(tokens, stored["relations"]), stored["relations"])
        group.templates.append(
            tuple(Blank(int(x.text)) if isinstance(x, Value) else x for x in layout)
        )
    return group


def _format_layout(tokens: list[int], relations: list[str]) -> str:
    """The layout's text, with each name's position as the argument of `_key_find`."""
    positions, parts = itertools.count(), []
    for token in filter(None, tokens):
        relation, is_inverse = divmod(token - len(FORMAT_1_MODULES), 2)
        if relation >= 0:
            parts.append(f"_key_filter({INVERSE_MARK * is_inverse}{relations[relation]})")
        else:
            name = FORMAT_1_MODULES[token]
            parts.append(f"{name}({next(positions)})" if name == "_key_find" else name)
    return " ".join(parts)
