"""Proposes layouts from the paths that join a question's names to its answers."""

import functools
import itertools
from collections.abc import Iterator, Sequence

from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.program.actions import (
    Action,
    Keyword,
    Layout,
    Relation,
    Value,
    reverse_path,
    wrap_scope,
)
from tfkg.qa.program.features import Fit

MAX_FRONTIER_SIZE = 3000
"""A set of more entities is not expanded further."""
MAX_PATHS = 60
"""The number of paths, shortest first, that are proposed for one name."""

type Frontier = dict[tuple[int, ...], frozenset[int]]
"""The entities that each path of directed relations reaches."""


class PathSearch:
    def __init__(self, index: GraphIndex, max_hops: int) -> None:
        self._slots, self.schema, self._max_hops = index.slots, index.schema, max_hops
        self.get_edges = functools.lru_cache(200_000)(self._list_edges)

    def propose_chains(
        self, sources: dict[Value, list[int]], answers: Sequence[int], count: int | None
    ) -> Iterator[Layout]:
        """Chains of hops, their intersections, and counts.

        Args:
            sources: The entities of each name in the question.
            answers: Some entities that have an expected answer's name.
            count: The expected answer, if it is one integer.
        """
        backward = self.expand_paths(frozenset(answers), self._max_hops // 2)
        paths = {}
        for value, entities in sources.items():
            forward = self.expand_paths(frozenset(entities), (self._max_hops + 1) // 2)
            paths[value] = _join_frontiers(forward, backward)[:MAX_PATHS]
            for path in paths[value]:
                hops = list(map(Relation, path))
                yield (value, *hops)
                for position, relation in enumerate(path[1:], start=2):
                    # For some other topic, if not this one, the hop may lead back to it.
                    if Fit.FEW <= self.schema.get_fit(path[0], relation ^ 1) <= Fit.MOST:
                        yield (value, *hops[:position], Keyword.DROP_TOPIC, *hops[position:])
            for path, reached in forward.items():
                if path and len(reached) == count:
                    yield (value, *map(Relation, path), Keyword.COUNT)
        for (first, first_paths), (second, second_paths) in itertools.combinations(
            paths.items(), 2
        ):
            for path, other in itertools.product(first_paths[:4], second_paths[:4]):
                condition: list[Action] = [
                    *map(Relation, reverse_path(other)),
                    second,
                    Keyword.EQUAL,
                ]
                yield (first, *map(Relation, path), *wrap_scope(Keyword.HAS, *condition))

    def propose_refinements(
        self, sources: dict[Value, list[int]], answers: Sequence[int], count: int | None
    ) -> Iterator[Layout]:
        """Short chains, or whole types, narrowed by a type or a superlative, and then perhaps one
        more hop to the answer."""
        first_type = 2 * self.schema.relation_count
        starts: list[tuple[Layout, frozenset[int]]] = [
            ((value, *map(Relation, path)), reached)
            for value, entities in sources.items()
            for path, reached in self.expand_paths(frozenset(entities), 2).items()
            if path and len(reached) > 1
        ]
        for prefix, reached in starts if count else ():
            types = [
                item for entity in reached for item in self.get_edges(entity) if item >= first_type
            ]
            yield from (
                (*prefix, Relation(item), Keyword.COUNT)
                for item in set(types)
                if types.count(item) == count
            )
        for inverse_path, members in self.expand_paths(frozenset(answers), 1).items():
            ending = tuple(map(Relation, reverse_path(inverse_path)))
            for member in sorted(members)[:4]:
                items = self.get_edges(member)
                kinds: list[Layout] = [(Relation(item),) for item in items if item >= first_type]
                rankings = self._list_rankings(member)
                prefixes = [
                    (*prefix, *kind)
                    for prefix, reached in starts
                    if member in reached and len(prefix) + len(ending) < 4
                    for kind in [(), *kinds]
                ]
                for prefix, ranking in itertools.product([*kinds, *prefixes], [(), *rankings]):
                    yield (*prefix, *ranking, *ending)

    def _list_rankings(self, entity: int) -> list[tuple[Action, ...]]:
        rankings = []
        for relation, objects in self.get_edges(entity).items():
            if self.schema.is_ordered[relation ^ 1]:
                rankings += [
                    wrap_scope(keyword, Relation(relation))
                    for keyword in (Keyword.ARGMAX, Keyword.ARGMIN)
                ]
            elif len(objects) > 3:
                rankings.append(wrap_scope(Keyword.ARGMAX, Relation(relation), Keyword.COUNT))
        return list(map(tuple, rankings))

    def _list_edges(self, entity: int) -> dict[int, frozenset[int]]:
        slots, edges = self._slots, {}
        for key in range(*slots.get_key_range(entity)):
            relation, start = int(slots.keys[key] % slots.directed_count), slots.splits[key]
            if slots.stated_counts[key] and (
                relation < 2 * self.schema.relation_count or relation % 2 == 0
            ):
                edges[relation] = frozenset(
                    slots.values[start : start + slots.stated_counts[key]].tolist()
                )
        return edges

    def expand_paths(self, entities: frozenset[int], hop_count: int) -> Frontier:
        """Every path of at most `hop_count` relations from `entities`, shortest first."""
        frontier: Frontier = {(): entities}
        for length in range(hop_count):
            for path, members in list(frontier.items()):
                if len(path) != length or len(members) > MAX_FRONTIER_SIZE or len(frontier) > 2000:
                    continue
                parts: dict[int, list[frozenset[int]]] = {}
                for member in members:
                    for relation, objects in self.get_edges(member).items():
                        if relation < 2 * self.schema.relation_count:
                            parts.setdefault(relation, []).append(objects)
                for relation, sets in sorted(parts.items()):
                    frontier[*path, relation] = sets[0].union(*sets[1:]) if sets[1:] else sets[0]
        return frontier


def _join_frontiers(forward: Frontier, backward: Frontier) -> list[tuple[int, ...]]:
    paths = {
        (*path, *reverse_path(inverse_path))
        for path, reached in forward.items()
        for inverse_path, sources in backward.items()
        if path and 0 <= len(path) - len(inverse_path) <= 1 and not reached.isdisjoint(sources)
    }
    return sorted(paths, key=lambda path: (len(path), path))
