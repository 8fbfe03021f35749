"""Identifies variables by paths that do not depend on the process or on creation order.

Keras's own `Variable.path` includes a process-wide counter (`dense_7/kernel`). A path here follows
attribute names from the model instead: `encoder/blocks/0/projection/kernel`.
"""

import collections
import re
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np

type Arrays = dict[str, np.ndarray]


def find_model_variables(model: keras.Layer) -> dict[str, keras.Variable]:
    """Each of `model.weights`, in that order, by its path."""
    paths: dict[int, str] = {}
    queue = collections.deque([("", model)])  # Breadth first, so each path is the shortest.
    while queue:
        path, node = queue.popleft()
        if id(node) not in paths:
            paths[id(node)] = path.removeprefix("/")
            if isinstance(node, keras.Layer):
                queue.extend((f"{path}/{name}", child) for name, child in _find_children(node))
    return {paths[id(variable)]: variable for variable in model.weights}


def find_optimizer_variables(optimizer: Any, model: keras.Layer) -> dict[str, keras.Variable]:
    """Each of `optimizer.variables`, in that order. A slot's path is `<slot>/<weight's path>`."""
    weight_paths = {id(weight): path for path, weight in find_model_variables(model).items()}
    weights = model.trainable_variables
    paths = {
        id(slot): f"{name.lstrip('_')}/{weight_paths[id(weight)]}"
        for name, slots in vars(optimizer).items()
        if isinstance(slots, list) and len(slots) == len(weights) and name != "_variables"
        for slot, weight in zip(slots, weights, strict=True)
    }
    return {paths.get(id(variable), variable.name): variable for variable in optimizer.variables}


def read_values(variables: Mapping[str, keras.Variable]) -> Arrays:
    return {path: np.asarray(variable.numpy()) for path, variable in variables.items()}


def assign_values(variables: Mapping[str, keras.Variable], values: Arrays) -> None:
    """Assigns every variable, or raises a `ValueError` that names the first mismatched path."""
    for path in sorted(variables.keys() | values.keys()):
        expected = tuple(variables[path].shape) if path in variables else "no such variable"
        found = values[path].shape if path in values else "no value"
        if expected != found:
            raise ValueError(f"{path}: expected {expected}, found {found}")
    for path, variable in variables.items():
        variable.assign(values[path].astype(variable.dtype))


def _find_children(layer: keras.Layer) -> Iterator[tuple[str, Any]]:
    """Sublayers and variables by public attribute, or else by Keras name without its counter."""
    children: dict[int, tuple[str, Any]] = {}
    for name, value in sorted(vars(layer).items()):
        if not name.startswith("_"):
            for path, child in _flatten_attribute(name, value):
                children.setdefault(id(child), (path, child))
    used_names = {path for path, _ in children.values()}
    for child in (*layer._trainable_variables, *layer._non_trainable_variables, *layer._layers):
        if id(child) not in children:
            name = stem = re.sub(r"_\d+$", "", child.name)
            while name in used_names:
                name = f"{stem}_{int(name.removeprefix(stem)[1:] or 0) + 1}"
            used_names.add(name)
            children[id(child)] = name, child
    yield from children.values()


def _flatten_attribute(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, keras.Layer | keras.Variable):
        yield path, value
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            if not isinstance(item, str | int | float):
                yield from _flatten_attribute(f"{path}/{key}", item)
