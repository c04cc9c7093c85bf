"""The chain rule, walked backwards over a graph.

A node is one step of a computation, and its edges lead to the steps that made its inputs. The
engine knows nodes, edges and `+`, and nothing else: a gradient here may be a float or a Tensor.

A node runs once every node that used it has run. Among those that are ready the youngest goes
first, so backward undoes forward in reverse order and memory is freed like a stack.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any

tick = count().__next__  # a clock that moves when it is read: it dates nodes, and writes to memory


class Node:
    __slots__ = ("born", "edges")
    born: int
    edges: Sequence[Node | None]  # None stands for an input that needs no gradient

    def receive(self, grad: Any, walk: Walk) -> Any:
        """See this node's complete gradient, and return it or a replacement."""
        return grad

    def chain(self, grad: Any, walk: Walk) -> Iterable[Any]:
        """Turn the gradient of the output into one gradient, or None, for each edge."""
        raise NotImplementedError


class Walk:
    """One backward pass from `roots`: to every leaf, or only as far as the `wanted` nodes."""

    def __init__(self, roots: Sequence[Node], wanted: Collection[Node] = ()) -> None:
        self.roots, self.wanted = roots, set(wanted)
        self.waiting = _count_users(roots) if not wanted else _count_useful(roots, self.wanted)
        self.current = roots[0]
        self.grads: dict[Node, Any] = {}  # the sum so far, for each node that is still waiting
        self.chores: list[Callable[[], Any]] = []  # to do once the current node is finished

    def needed(self, node: Node) -> list[bool]:
        """For each edge of `node`, whether this walk has a use for its gradient."""
        return [edge in self.waiting for edge in node.edges]

    def add(self, total: Any, part: Any) -> Any:
        """What was used several times gets the sum of their gradients."""
        return total + part

    def run(self, seeds: Iterable[Any]) -> dict[Node, Any]:
        """Send one seed gradient into each root. Returns the gradients of the wanted nodes."""
        waiting, wanted, grads = self.waiting, self.wanted, self.grads
        ready: list[tuple[bool, int, Node]] = []
        found = {}

        def send(edges: Iterable[Any], parts: Iterable[Any]) -> None:
            for edge, part in zip(edges, parts):
                if edge not in waiting:
                    continue
                if part is not None:
                    grads[edge] = self.add(grads[edge], part) if edge in grads else part
                waiting[edge] -= 1
                if not waiting[edge]:
                    heappush(ready, (bool(edge.edges), -edge.born, edge))  # leaves come first

        send(self.roots, seeds)
        while ready:
            node = self.current = heappop(ready)[-1]
            grad = node.receive(grads.pop(node, None), self)
            if node in wanted:
                found[node] = grad
            if grad is None or (wanted and not any(self.needed(node))):
                send(node.edges, [None] * len(node.edges))
            else:
                send(node.edges, node.chain(grad, self))
            del grad  # that was its last use
            while self.chores:
                self.chores.pop()()
        return found


def _count_users(roots: Sequence[Node], oldest: int = 0) -> dict[Any, int]:
    """How many gradients each node will be sent, for nodes born at `oldest` or later."""
    users: dict[Node, int] = {}
    stack: list[Node | None] = list(roots)
    while stack:
        node = stack.pop()
        if node in users:
            users[node] += 1
        elif node is not None and node.born >= oldest:
            users[node] = 1
            stack += node.edges
    return users


def _count_useful(roots: Sequence[Node], wanted: set[Node]) -> dict[Any, int]:
    """The same count, without the nodes that lead to nothing wanted."""
    users = _count_users(roots, oldest=min(node.born for node in wanted))
    useful: dict[Any, int] = {}
    for node in sorted(users, key=lambda node: node.born):  # inputs before their users
        if node in wanted or any(edge in useful for edge in node.edges):
            useful[node] = users[node]
    return useful
