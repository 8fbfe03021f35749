"""A knowledge graph as arrays of ids."""

import array
import collections
import dataclasses
import itertools
import logging
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from tfkg.errors import UserError

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Graph:
    """Distinct facts. Ids do not depend on the order of a file's lines."""

    entities: list[str]
    """Names, by descending number of facts. Two entities may have the same name."""
    relations: list[str]
    facts: np.ndarray
    """The int32 ids of subject, relation and object, `[fact, 3]`, sorted."""
    aliases: list[tuple[int, str]] = dataclasses.field(default_factory=list)
    """Pairs of an index into `entities` and another name for that entity."""
    is_literal: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, bool))
    """Whether each entity is an RDF literal, `[entity]`. By default none is."""

    def __post_init__(self) -> None:
        if not len(self.is_literal):
            object.__setattr__(self, "is_literal", np.zeros(len(self.entities), bool))

    @classmethod
    def from_facts(cls, named_facts: Iterable[Sequence[str]]) -> Self:
        """The graph of (subject, relation, object) names. Equal names are one entity."""
        entity_ids: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        relation_ids: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        ids = array.array("i")
        for subject, relation, object_ in named_facts:
            ids.extend((entity_ids[subject], relation_ids[relation], entity_ids[object_]))
        entities, relations = list(entity_ids), list(relation_ids)
        del entity_ids
        return cls.from_ids(entities, relations, np.frombuffer(ids, np.int32).reshape(-1, 3))

    @classmethod
    def from_ids(
        cls,
        entities: Sequence[str],
        relations: Sequence[str],
        facts: np.ndarray,
        aliases: Iterable[tuple[int, str]] = (),
        is_literal: np.ndarray | None = None,
    ) -> Self:
        """Renumbers `facts` `[fact, 3]` in canonical order, and removes duplicates."""
        shape = (len(entities), len(relations), len(entities))
        if len(entities) ** 2 * len(relations) >= 2**63:
            raise UserError(
                f"the graph has too many relations ({len(relations):,}); "
                "are its columns subject, relation, object?"
            )
        if is_literal is None:
            is_literal = np.zeros(len(entities), bool)
        facts = _sort_distinct_facts(facts, shape)
        degrees = sum(np.bincount(facts[:, column], minlength=len(entities)) for column in (0, 2))
        by_name = _sort_indices(entities)
        entity_order = by_name[np.lexsort((is_literal[by_name], -np.take(degrees, by_name)))]
        relation_order = _sort_indices(relations)
        entity_ids = np.argsort(entity_order).astype(np.int32)
        facts[:, ::2] = entity_ids[facts[:, ::2]]
        facts[:, 1] = np.argsort(relation_order)[facts[:, 1]]
        return cls(
            [entities[index] for index in entity_order.tolist()],
            [relations[index] for index in relation_order],
            _sort_distinct_facts(facts, shape),
            sorted({(int(entity_ids[index]), alias) for index, alias in aliases}),
            is_literal[entity_order],
        )

    def add_aliases(self, named_aliases: Sequence[tuple[str, str]], source: object) -> Self:
        """A copy with more (entity name, alias) pairs. `source` names their file in a warning."""
        names = {name for name, _ in named_aliases}
        indices: dict[str, int] = {}
        for index, name in enumerate(self.entities):
            if name in names and (name not in indices or self.is_literal[indices[name]]):
                indices[name] = index
        if unknown_names := sorted(names - indices.keys()):
            examples = ", ".join(unknown_names[:3])
            log.warning(
                "%s: %d names are not in the graph, such as %s",
                source,
                len(unknown_names),
                examples,
            )
        added = [(indices[name], alias) for name, alias in named_aliases if name in indices]
        return dataclasses.replace(self, aliases=list(dict.fromkeys([*self.aliases, *added])))


def _sort_indices(names: Sequence[str]) -> np.ndarray:
    return np.array(sorted(range(len(names)), key=names.__getitem__), np.int32)


def _sort_distinct_facts(facts: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """Sorts each fact as one int64, which is several times faster than `np.lexsort`."""
    keys = (facts[:, 0].astype(np.int64) * shape[1] + facts[:, 1]) * shape[2] + facts[:, 2]
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) > 0]
    distinct = np.empty([len(keys), 3], np.int32)
    keys, distinct[:, 2] = np.divmod(keys, shape[2])
    distinct[:, 0], distinct[:, 1] = np.divmod(keys, shape[1])
    return distinct
