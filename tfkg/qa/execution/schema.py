"""Infers from the facts which directed relation can follow which.

The subjects of a directed relation are its *domain*. Domains that largely overlap form a *class*,
such as the rows of one table. Where a unique shortest path of hops joins two classes, a layout may
leave that path out.
"""

import dataclasses

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from tfkg.qa.execution.memory import Slots
from tfkg.qa.program.features import MAX_PATH_LENGTH, Fit

MIN_CLASS_OVERLAP = 0.5
"""Two domains are in one class if they share this fraction of the smaller one."""
MAX_CLASSES = 1024
"""Only this many classes, those with the most relations, take part in implicit paths."""
MIN_ORDERED_FRACTION = 0.7
"""A domain holds numbers, or dates, if this fraction of it does."""
NO_CLASS = 0


@dataclasses.dataclass(frozen=True)
class Schema:
    """Arrays are indexed by directed relation, and describe its domain."""

    names: list[str]
    """The graph's relations, then its types."""
    relation_count: int
    classes: np.ndarray
    """`NO_CLASS` for literals, and for entities that are the subject of nothing."""
    domain_sizes: np.ndarray
    fact_counts: np.ndarray
    is_number: np.ndarray
    is_date: np.ndarray
    overlap_keys: np.ndarray
    """`domain * directed_count + relation` for each pair that shares an entity, ascending."""
    overlap_fits: np.ndarray
    covering_keys: np.ndarray
    """Those of `overlap_keys` whose domain has every subject of the relation."""
    path_lengths: np.ndarray
    """`[class, class]`, and 0 where there is no unique shortest path."""
    first_hops: np.ndarray
    """The first directed relation of that path, `[class, class]`."""

    @property
    def is_ordered(self) -> np.ndarray:
        return self.is_number | self.is_date

    def get_fit(self, domain: int, relation: int) -> int:
        """The `Fit` of `relation` for a set that lies in `domain`."""
        key = domain * len(self.classes) + relation
        index = self.overlap_keys.searchsorted(key)
        if self.overlap_keys[index] == key:
            return int(self.overlap_fits[index])
        source, target = self.classes[domain], self.classes[relation]
        if length := self.path_lengths[source, target]:
            return Fit.PATH + int(length) - 1
        return Fit.DISJOINT if source == target != NO_CLASS else Fit.NONE

    def covers_domain(self, type_domain: int, relation: int) -> bool:
        """Whether most subjects of `relation` have the type whose domain is `type_domain`."""
        return self.get_fit(relation, type_domain) == Fit.MOST

    def find_implicit_path(self, domain: int, relation: int) -> list[int]:
        """The hops that the assembler inserts before `relation`."""
        path: list[int] = []
        source, target = self.classes[domain], self.classes[relation]
        for _ in range(self.get_fit(domain, relation) - Fit.PATH + 1):
            path.append(int(self.first_hops[source, target]))
            source = self.classes[path[-1] ^ 1]
        return path

    def shorten_path(self, domain: int, path: list[int]) -> list[int]:
        """The fewest items from which the assembler restores `path`. The last may be a type."""
        first_type, target = 2 * self.relation_count, self.classes[path[-1] ^ 1]
        types = first_type + 2 * np.flatnonzero(self.classes[first_type::2] == target)
        if len(types) == 1 and self.find_implicit_path(domain, types[0]) == path:
            return types.tolist()
        index = next(
            (
                i
                for i in range(len(path) - 1, 0, -1)
                if self.find_implicit_path(domain, path[i]) == path[:i]
            ),
            0,
        )
        rest = path[index + 1 :]
        return [path[index], *(self.shorten_path(path[index] ^ 1, rest) if rest else ())]


def infer_schema(
    slots: Slots,
    names: list[str],
    relation_count: int,
    numbers: np.ndarray,
    is_date: np.ndarray,
    is_literal: np.ndarray,
    type_relation: int | None,
) -> Schema:
    """`numbers`, `is_date` and `is_literal` describe each entity. The domain of `type_relation`
    spans every class, so it joins none."""
    entities, relations, fact_counts = slots.list_stated_keys()
    count = slots.directed_count
    sizes = np.bincount(relations, minlength=count)

    def has_mostly(flags: np.ndarray) -> np.ndarray:
        return np.bincount(relations, flags[entities], count) > MIN_ORDERED_FRACTION * sizes

    incidence = sparse.csr_array(
        (np.ones(len(entities), np.int32), (entities, relations)), (len(numbers), count)
    )
    overlaps = sparse.csr_array(incidence.T @ incidence).sorted_indices().tocoo()
    domains, others = overlaps.coords
    can_join = ~has_mostly(is_literal)
    if type_relation is not None:
        can_join[2 * type_relation : 2 * type_relation + 2] = False
    is_joined = overlaps.data >= MIN_CLASS_OVERLAP * np.minimum(sizes[domains], sizes[others])
    is_joined &= can_join[domains] & can_join[others]
    classes = _assign_classes(domains[is_joined], others[is_joined], can_join)
    keys = domains.astype(np.int64) * count + others
    fits = Fit.FEW + np.digitize(overlaps.data / sizes[domains], [0.1, 0.6])
    return Schema(
        names,
        relation_count,
        classes,
        sizes,
        np.bincount(relations, fact_counts, count),
        has_mostly(np.isfinite(numbers) & ~is_date),
        has_mostly(is_date),
        np.append(keys, np.iinfo(np.int64).max),  # The sentinel keeps every search in range.
        np.append(fits, Fit.NONE).astype(np.int32),
        keys[overlaps.data == sizes[others]],
        *_find_unique_paths(classes),
    )


def _assign_classes(domains: np.ndarray, others: np.ndarray, can_join: np.ndarray) -> np.ndarray:
    count = len(can_join)
    links = sparse.coo_array((np.ones(len(domains)), (domains, others)), (count, count))
    component_count, components = csgraph.connected_components(links, directed=False)
    forward_counts = np.bincount(components[::2], can_join[::2], component_count)
    largest = np.argsort(-forward_counts, kind="stable")[: MAX_CLASSES - 1]
    largest = largest[forward_counts[largest] > 0]
    class_ids = np.full(component_count, NO_CLASS, np.int32)
    class_ids[largest] = np.arange(1, len(largest) + 1)
    return class_ids[components]


def _find_unique_paths(classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Counts the paths of each length between classes, by powers of the adjacency matrix."""
    size = classes.max() + 1
    sources, targets = classes, classes[np.arange(len(classes)) ^ 1]
    edges = np.flatnonzero((sources != targets) & (sources != NO_CLASS) & (targets != NO_CLASS))
    adjacency, edge_ids = np.zeros([2, size, size])
    np.add.at(adjacency, (sources[edges], targets[edges]), 1)
    edge_ids[sources[edges], targets[edges]] = edges
    lengths, first_hops = np.zeros([2, size, size], np.int32)
    path_counts, is_reached = np.eye(size), np.eye(size, dtype=bool)
    for length in range(1, MAX_PATH_LENGTH + 1):
        # Where there is one path, the sum of the paths' first edges is that path's first edge.
        first_edges, path_counts = edge_ids @ path_counts, adjacency @ path_counts
        is_unique = (path_counts == 1) & ~is_reached
        lengths[is_unique], first_hops[is_unique] = length, first_edges[is_unique]
        is_reached |= path_counts > 0
    return lengths, first_hops
