"""Calls an export from Python."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfkg.errors import UserError
from tfkg.hsmm.explanations import explain_status
from tfkg.ops.folding import make_name_key
from tfkg.ops.suggestions import format_suggestion
from tfkg.text.fact_lines import format_fact
from tfkg.text.graphs import Graph
from tfkg.training.served import Served

FACTS_PER_RECORD = 32
"""An entity with more facts is described by several records."""


@dataclasses.dataclass(frozen=True)
class Generation:
    record: str
    text: str
    template: str
    segments: str
    unseen_relations: list[str]
    """The relations and fields that training never saw, which are worded from their names."""
    status: str
    error_detail: str = ""
    """The part of the input that caused the status."""

    def __str__(self) -> str:
        unseen = ", ".join(self.unseen_relations)
        return _format_error(self) or self.text + (unseen and f"  (unseen relations: {unseen})")


@dataclasses.dataclass(frozen=True)
class Segmented:
    record: str
    segments: str
    template: str
    log_prob: float
    status: str
    error_detail: str = ""

    def __str__(self) -> str:
        return _format_error(self) or self.segments


@dataclasses.dataclass(frozen=True)
class Split:
    text: str
    words: str
    """The words, joined by spaces."""
    log_prob: float
    status: str
    error_detail: str = ""

    def __str__(self) -> str:
        return _format_error(self) or self.words


class Writer:
    """A loaded export. Threads may share one."""

    def __init__(self, export_dir: str | Path) -> None:
        self._served = Served(export_dir, "hsmm")

    @property
    def splits_words(self) -> bool:
        """Whether the export was trained on `train.txt` alone, and so has only `split`."""
        return "split" in self._served.signature_names

    def generate(
        self, records: str | Sequence[str], templates: str | Sequence[str] | None = None
    ) -> list[Generation]:
        """A result for each record. One template serves for all the records."""
        records = _make_list(records)
        if templates is None:
            return self._call_signature(Generation, "serving_default", record=records)
        templates = _broadcast_list(templates, len(records), "template")
        return self._call_signature(Generation, "with_template", record=records, template=templates)

    def sample(
        self, records: str | Sequence[str], count: int = 1, seed: int = 0, temperature: float = 1.0
    ) -> list[Generation]:
        """`count` random wordings of each record in turn, from the seeds `seed`, `seed + 1`, ..."""
        rows = [record for record in _make_list(records) for _ in range(count)]
        seeds = [(seed + index % count) % 2**63 for index in range(len(rows))]
        return self._call_signature(
            Generation, "sample", record=rows, seed=seeds, temperature=[temperature] * len(rows)
        )

    def segment(self, records: str | Sequence[str], texts: str | Sequence[str]) -> list[Segmented]:
        """Each text's likeliest segments, its template and its log-probability."""
        records = _make_list(records)
        texts = _broadcast_list(texts, len(records), "text")
        return self._call_signature(Segmented, "segment", record=records, text=texts)

    def describe(self, entity: str, graph: Graph) -> list[Generation]:
        """Every fact of an entity, in one paragraph or several."""
        return self.generate(list_entity_records(entity, graph))

    def split(self, texts: str | Sequence[str]) -> list[Split]:
        """Each text's likeliest words."""
        return self._call_signature(Split, "split", text=_make_list(texts))

    def _call_signature[Result](
        self, result_type: type[Result], signature: str, **inputs: list
    ) -> list[Result]:
        if signature not in self._served.signature_names:
            data = (
                "train.txt alone"
                if signature == "split"
                else "records and texts, with this release"
            )
            raise UserError(f"{self._served.path} has no signature '{signature}'; train on {data}")
        columns = {name: rows.tolist() for name, rows in self._served(signature, **inputs).items()}
        if "unseen_relations" in columns:
            columns["unseen_relations"] = [x.splitlines() for x in columns["unseen_relations"]]
        first_name = next(iter(inputs))
        columns[first_name] = inputs[first_name]
        rows = zip(*columns.values(), strict=True)
        return [result_type(**dict(zip(columns, row, strict=True))) for row in rows]


def load(export_dir: str | Path = "saved_models/hsmm") -> Writer:
    return Writer(export_dir)


def list_entity_records(entity: str, graph: Graph) -> list[str]:
    """The facts whose subject is `entity` or, if there are none, those whose object it is."""
    entity_ids = _find_entity_ids(entity, graph)
    facts = graph.facts[np.isin(graph.facts[:, 0], entity_ids)]
    if not len(facts):
        facts = graph.facts[np.isin(graph.facts[:, 2], entity_ids)]
    lines = (
        format_fact(graph.entities[s], graph.relations[r], graph.entities[o]) for s, r, o in facts
    )
    return ["\n".join(group) for group in itertools.batched(lines, FACTS_PER_RECORD, strict=False)]


def _find_entity_ids(entity: str, graph: Graph) -> list[int]:
    """The entities with exactly this name or, failing that, the first with its key or alias."""
    if exact := [index for index, name in enumerate(graph.entities) if name == entity]:
        return exact
    key, names = make_name_key(entity), [*enumerate(graph.entities), *graph.aliases]
    if key and (matches := [index for index, name in names if make_name_key(name) == key]):
        return matches[:1]
    suggestion = format_suggestion(entity, (name for _, name in names))
    raise UserError(f"the graph has no entity '{entity}'{suggestion}")


def _make_list(items: str | Sequence[str]) -> list[str]:
    return [items] if isinstance(items, str) else list(items)


def _broadcast_list(items: str | Sequence[str], count: int, kind: str) -> list[str]:
    listed = [items] * count if isinstance(items, str) else list(items)
    if len(listed) != count:
        raise UserError(f"got {count} records and {len(listed)} {kind}s; give one {kind} for each")
    return listed


def _format_error(result: Generation | Segmented | Split) -> str:
    return (
        "" if result.status == "ok" else f"({explain_status(result.status, result.error_detail)})"
    )
