"""Finds the graph, alias and question files that the settings name."""

import dataclasses
import itertools
import logging
from collections.abc import Container
from pathlib import Path
from typing import Self

from tfkg.errors import UserError
from tfkg.qa.config import QAConfig
from tfkg.qa.data import sample
from tfkg.qa.data.questions import QUESTION_SUFFIXES, Question, add_kinds, read_questions
from tfkg.text import csv_tables, files, graph_files
from tfkg.text.countries import load_country_facts
from tfkg.text.csv_tables import DataSource
from tfkg.text.database_graph import build_graph
from tfkg.text.graphs import Graph
from tfkg.text.key_inference import infer_keys
from tfkg.text.sqlite import SQLITE_SUFFIXES, read_sqlite

SPLIT_NAMES = {
    "train": ("qa_train", "train", "questions"),
    "dev": ("qa_dev", "dev", "qa_valid", "valid"),
    "test": ("qa_test", "test"),
}

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Sources:
    graph: DataSource | None
    """None for the embedded graph."""
    alias_file: Path | None
    splits: dict[str, list[Path]]

    @classmethod
    def from_config(cls, config: QAConfig) -> Self:
        directory = Path(config.data_dir) if config.data_dir else None
        hop_directories = sorted(directory.glob("*-hop/vanilla")) if directory else []

        def find_named(
            given: str, parent: Path | None, stems: tuple, suffixes: tuple
        ) -> Path | None:
            names = (stem + suffix for stem in stems for suffix in suffixes)
            return Path(given) if given else parent and files.find_file(parent, *names)

        splits = {}
        for split, stems in SPLIT_NAMES.items():
            given = getattr(config, f"{split}_data_file")
            found = (
                find_named(given, each, stems, QUESTION_SUFFIXES)
                for each in [directory, *hop_directories]
            )
            splits[split] = list(dict.fromkeys(filter(None, found)))
        alias_file = find_named(
            config.alias_file, directory, ("aliases",), (".txt", ".tsv", ".csv")
        )
        graph = DataSource(Path(config.KB_file)) if config.KB_file else None
        if directory and not graph:
            ignored = [*itertools.chain(*splits.values()), *filter(None, [alias_file])]
            graph = _find_graph(directory, ignored)
        return cls(graph, alias_file, splits)

    def list_graph_files(self) -> list[Path]:
        source = self.graph or DataSource()
        paths = (source.graph_file, *source.table_files, source.keys_file, self.alias_file)
        return [path for path in paths if path]

    def read_graph(self) -> Graph:
        match self.graph:
            case None:
                graph = Graph.from_facts(load_country_facts())
            case DataSource(None, table_files, keys_file):
                graph = build_graph(csv_tables.read_csv_tables(table_files, keys_file))
            case DataSource(Path() as path) if path.suffix.lower() in SQLITE_SUFFIXES:
                database = read_sqlite(path)
                if not any(table.foreign_keys for table in database.tables):
                    database = infer_keys(database)
                log.info("%s", csv_tables.format_schema(database))
                graph = build_graph(database)
            case DataSource(Path() as path):
                graph = graph_files.read_graph(path)
        if not len(graph.facts):
            raise UserError(f"{self.list_graph_files()[0]} holds no rows")
        if self.alias_file:
            return graph.add_aliases(graph_files.read_aliases(self.alias_file), self.alias_file)
        return graph

    def read_split(self, split: str, entities: Container[str], with_kinds: bool) -> list[Question]:
        if self.graph is None and not self.splits["train"] and not self.splits[split]:
            return sample.list_questions(split)
        questions = []
        for path in self.splits[split]:
            found = read_questions(path, entities)
            questions += add_kinds(path, found) if with_kinds else found
        return questions


def _find_graph(directory: Path, ignored: list[Path]) -> DataSource:
    source = csv_tables.find_data_source(directory, ignored)
    databases = sorted(
        path
        for path in directory.iterdir()
        if path.suffix.lower() in SQLITE_SUFFIXES and path.is_file()
        if path.name.lower() != "thumbs.db"
    )
    candidates = [*databases, *filter(None, [source.graph_file]), *source.table_files[:1]]
    if not candidates:
        raise UserError(
            f"{directory} holds no graph (kb.txt, .tsv, .csv, .nt or .ttl), SQLite file or CSV "
            "table; pass --KB_file"
        )
    if source.graph_file and source.graph_file.name.lower().startswith(("kb.", "graph.")):
        return source
    if len(candidates) > 1:
        first, second = (path.name for path in candidates[:2])
        raise UserError(f"{directory} holds both {first} and {second}; pass --KB_file, or keep one")
    return DataSource(databases[0]) if databases else source
