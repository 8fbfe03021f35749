"""Types that no fact states, such as "large order": those of a type whose value passes a bound."""

import dataclasses

import numpy as np

from tfkg.text.database import TYPE_RELATION
from tfkg.text.graphs import Graph


@dataclasses.dataclass(frozen=True)
class LearnedType:
    """Refers to the graph by name, so that it also applies to a changed graph."""

    name: str
    base_type: str
    relation: str
    sign: int
    """1 if the members' values are above `bound`, and -1 if they are below."""
    bound: float

    def __str__(self) -> str:
        side = "above" if self.sign > 0 else "below"
        return f"{self.name}: a {self.base_type} whose {self.relation} is {side} {self.bound:.12g}"

    def list_members(self, graph: Graph, numbers: np.ndarray) -> np.ndarray:
        """`numbers` has each entity's number, or NaN."""
        if not {self.relation, TYPE_RELATION} <= set(graph.relations):
            return np.zeros(0, np.int32)
        typings, values = (
            graph.facts[graph.facts[:, 1] == graph.relations.index(name)]
            for name in (TYPE_RELATION, self.relation)
        )
        types = [x for x in np.unique(typings[:, 2]) if graph.entities[x] == self.base_type]
        passes = self.sign * (numbers[values[:, 2]] - self.bound) > 0
        return np.intersect1d(typings[np.isin(typings[:, 2], types), 0], values[passes, 0])
