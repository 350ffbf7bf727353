"""Orders in which the passes visit a graph. None of them recurses, so no depth of nesting matters."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

V = TypeVar("V", bound=Hashable)


def reachable(roots: Iterable[V], successors: Callable[[V], Iterable[V]]) -> Iterator[V]:
    """Breadth first. A vertex is asked for its successors after it is yielded, so the caller may still change them."""
    order = list(dict.fromkeys(roots))
    seen = set(order)
    for vertex in order:
        yield vertex
        for successor in successors(vertex):
            if successor not in seen:
                seen.add(successor)
                order.append(successor)


def postorder(root: V, successors: Callable[[V], Iterable[V]], done: Container[V]) -> Iterator[V]:
    """The vertices of an acyclic graph that are not `done`, successors first. The caller adds each one to `done`."""
    if root in done:
        return
    stack = [(root, iter(successors(root)))]
    while stack:
        for successor in stack[-1][1]:
            if successor not in done:
                stack.append((successor, iter(successors(successor))))
                break
        else:
            yield stack.pop()[0]


def components(roots: Iterable[V], successors: Callable[[V], Sequence[V]]) -> list[tuple[list[V], bool]]:
    """The strongly connected components, successors first, and whether each has a cycle. Gabow's path-based method."""
    found: list[tuple[list[V], bool]] = []
    place: dict[V, int] = {}  # The index in `pending`, or -1 once the vertex has its component.
    pending: list[V] = []
    starts: list[int] = []  # Where on `pending` each component that is still open begins.
    closing: set[V] = set()  # Vertices with an edge back into an open component.
    path: list[V] = []
    stack = [iter(roots)]
    while stack:
        for vertex in stack[-1]:
            at = place.get(vertex)
            if at is None:
                following = successors(vertex)
                if not following:
                    place[vertex] = -1
                    found.append(([vertex], False))
                    continue
                place[vertex] = len(pending)
                starts.append(len(pending))
                pending.append(vertex)
                path.append(vertex)
                stack.append(iter(following))
                break
            if at >= 0:
                closing.add(path[-1])
                while starts[-1] > at:
                    starts.pop()
        else:
            stack.pop()
            if path and place[path.pop()] == starts[-1]:
                members = pending[starts[-1] :]
                del pending[starts.pop() :]
                for member in members:
                    place[member] = -1
                found.append((members, len(members) > 1 or members[0] in closing))
    return found
