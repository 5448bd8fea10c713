"""Run as a script: parse the DOT on standard input with Graphviz's own parser, and print the graph as JSON.

That parser is C. It reports errors only on stderr, keeps state between calls, and expands `{a b} -> {c d}` without
bound, so it gets a process of its own. Importing Workyard here would double the time that process takes.
"""

import ctypes
import json
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from pygraphviz import _graphviz as cgraph

_MOST_MEMORY = 1 << 30
_MOST_CPU_SECONDS = 2
_ATTRIBUTES = (
    "label xlabel headlabel taillabel shape style color fillcolor bgcolor pencolor fontcolor fontname penwidth"
    " peripheries rankdir compound cluster dir arrowhead arrowtail lhead ltail image"
)

# pygraphviz's wrappers cannot tell an HTML label from a quoted one, so we call the library that it bundles.
_c = ctypes.CDLL(cgraph.__file__)
_POINTER, _TEXT, _INT = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int


def _function(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.CFUNCTYPE(result, *arguments)((name, _c))


_open = _function("fdopen", _POINTER, _INT, _TEXT)
_read = _function("agread", _POINTER, _POINTER, _POINTER)
_declare = _function("agattr_text", _POINTER, _POINTER, _INT, _TEXT, _TEXT)
_get = _function("agget", _POINTER, _POINTER, _TEXT)
_is_html = _function("aghtmlstr", _INT, _POINTER)
_name_of = _function("agnameof", _TEXT, _POINTER)
_head = _function("aghead", _POINTER, _POINTER)
_first_node = _function("agfstnode", _POINTER, _POINTER)
_next_node = _function("agnxtnode", _POINTER, _POINTER, _POINTER)
_first_edge = _function("agfstout", _POINTER, _POINTER, _POINTER)
_next_edge = _function("agnxtout", _POINTER, _POINTER, _POINTER)
_first_subgraph = _function("agfstsubg", _POINTER, _POINTER)
_next_subgraph = _function("agnxtsubg", _POINTER, _POINTER)
_is_directed = _function("agisdirected", _INT, _POINTER)
_count_nodes = _function("agnnodes", _INT, _POINTER)
_count_edges = _function("agnedges", _INT, _POINTER)


def _walk(item: int | None, following: Callable[[int], int | None]) -> Iterator[int]:
    while item:
        yield item
        item = following(item)


def _nodes(graph: int) -> Iterator[int]:
    return _walk(_first_node(graph), lambda node: _next_node(graph, node))


def _name(item: int) -> str:
    return str((_name_of(item) or b"").decode(errors="replace"))


def _describe(item: int) -> dict[str, Any]:
    values = {name: value for name in _ATTRIBUTES.split() if (value := _get(item, name.encode()))}
    return {
        "name": _name(item),
        "attributes": {name: ctypes.string_at(value).decode(errors="replace") for name, value in values.items()},
        "html": [name for name, value in values.items() if _is_html(value)],
    }


def _subgraphs(graph: int) -> list[dict[str, Any]]:
    """Flat, and each after its parent, so that deep nesting needs no recursion."""
    found: list[dict[str, Any]] = []
    pending: list[tuple[int, int | None]] = [(graph, None)]
    while pending:
        current, parent = pending.pop()
        found.append(_describe(current) | {"parent": parent, "nodes": [_name(node) for node in _nodes(current)]})
        children = list(_walk(_first_subgraph(current), _next_subgraph))
        pending += [(child, len(found) - 1) for child in reversed(children)]
    return found


def main(most_nodes: int, most_edges: int) -> None:
    with suppress(ValueError, OSError):  # macOS has no such limit; the one on CPU time still holds
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (_MOST_CPU_SECONDS, _MOST_CPU_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # As `dot` does. Otherwise a node with no label could not be told from one with an empty label.
    _declare(None, cgraph.AGNODE, b"label", b"\\N")
    graph = _read(_open(0, b"r"), None)
    if not graph:
        return
    found = {"node_count": _count_nodes(graph), "edge_count": _count_edges(graph), "directed": _is_directed(graph)}
    if found["node_count"] <= most_nodes and found["edge_count"] <= most_edges:
        found["graphs"] = _subgraphs(graph)
        found["nodes"] = [_describe(node) for node in _nodes(graph)]
        found["edges"] = [
            _describe(edge) | {"tail": _name(node), "head": _name(_head(edge))}
            for node in _nodes(graph)
            for edge in _walk(_first_edge(graph, node), lambda edge: _next_edge(graph, edge))
        ]
    sys.stdout.write(json.dumps(found))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
