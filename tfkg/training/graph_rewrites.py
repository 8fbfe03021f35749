"""Rewrites a loaded export's graph so that a session starts it quickly.

On a signature's first call, TensorFlow runs Grappler and its MLIR passes over the whole function
library, once for each `PartitionedCall`. That takes seconds, and optimises no loop body. A plain
function call skips those passes. The files of the export do not change.
"""

import graphlib
from collections.abc import Iterator
from typing import Any

_FORWARDING_OPS = {"Identity", "EnsureShape", "PlaceholderWithDefault", "StopGradient"}


def simplify_signatures(meta_graph: Any) -> None:
    """Rewrites the functions that the signatures reach, none of which may change any state."""
    graph = meta_graph.graph_def
    functions = {function.signature.name: function for function in graph.library.function}
    names = {
        _get_node_name(output.name)
        for signature in meta_graph.signature_def.values()
        for output in signature.outputs.values()
    }
    calls = [node for node in graph.node if node.name in names and _is_partitioned_call(node)]
    reached = [name for node in calls for name in _list_callees(node)]
    for name in reached:  # The loop appends the functions that it discovers.
        callees = {x for node in functions[name].node_def for x in _list_callees(node)}
        reached += callees.difference(reached)
        _simplify_function(functions[name], functions)
    for node in calls:
        _make_plain_call(node, functions)


def _simplify_function(function: Any, functions: dict[str, Any]) -> None:
    """Merges equal nodes, and removes those on which no output depends."""
    nodes = {node.name: node for node in function.node_def}
    inputs = {
        name: [x for x in map(_get_node_name, node.input) if x in nodes]
        for name, node in nodes.items()
    }
    first_names: dict[bytes, str] = {}
    node_aliases: dict[str, str] = {}
    tensor_aliases: dict[str, str] = {}

    def resolve_tensor(tensor: str) -> str:
        name = _get_node_name(tensor)
        tensor = node_aliases.get(name, name) + tensor.removeprefix(name)
        return tensor_aliases.get(tensor, tensor)

    order = list(graphlib.TopologicalSorter(inputs).static_order())
    for name in order:
        node = nodes[name]
        node.input[:] = [resolve_tensor(x) for x in node.input if not x.startswith("^")]
        node.attr.pop("_output_shapes", None)
        node.attr.pop("_lower_using_switch_merge", None)
        node.ClearField("experimental_debug_info")
        if node.op in _FORWARDING_OPS:
            tensor_aliases[f"{name}:output:0"] = node.input[0]
        elif _is_partitioned_call(node):
            for index, output in enumerate(_make_plain_call(node, functions)):
                tensor_aliases[f"{name}:output:{index}"] = f"{name}:{output.name}:0"
        else:
            node.name = ""
            key, node.name = node.SerializeToString(deterministic=True), name
            node_aliases[name] = first_names.setdefault(key, name)

    function.ret.update({key: resolve_tensor(tensor) for key, tensor in function.ret.items()})
    function.control_ret.clear()
    function.signature.ClearField("control_output")
    live = set(map(_get_node_name, function.ret.values()))
    for name in reversed(order):
        if name in live:
            live.update(map(_get_node_name, nodes[name].input))
    function.ClearField("node_def")
    function.node_def.extend(nodes[name] for name in order if name in live)


def _make_plain_call(node: Any, functions: dict[str, Any]) -> Any:
    """Replaces the op of `node` by the function that it calls, and returns its output arguments."""
    node.op = node.attr["f"].func.name
    node.attr.clear()
    return functions[node.op].signature.output_arg


def _is_partitioned_call(node: Any) -> bool:
    return node.op.endswith("PartitionedCall")


def _list_callees(node: Any) -> Iterator[str]:
    for key in ("f", "cond", "body", "then_branch", "else_branch", "branches"):
        if key in node.attr:
            yield from (x.name for x in (node.attr[key].func, *node.attr[key].list.func) if x.name)


def _get_node_name(tensor: str) -> str:
    return tensor.partition(":")[0]
