"""Backpropagation: the chain rule, applied backwards over a computational graph.

A node is one step of a computation, and its edges lead to the steps that made its inputs. The
engine knows nodes, edges and `+`, and nothing else: a gradient here may be a float or a Tensor.

A node runs once every node that used it has run, which is reverse topological order. Among those
that are ready, leaves go first and then the youngest, so memory is freed like a stack.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any

from .context import observers, tell

tick = count(1).__next__  # a clock that moves when it is read. It dates nodes, and writes to memory


class Node:
    __slots__ = ("born", "edges")
    born: int  # a sequence number
    edges: Sequence[Node | None]  # None stands for an input that needs no gradient

    def receive(self, grad: Any, backward: Any) -> Any:
        """See this node's complete gradient, and return it or a replacement."""
        return grad

    def vjp(self, grad: Any, backward: Any) -> Iterable[Any]:
        """The vector-Jacobian product: from the output's gradient, one (or None) for each edge."""
        raise NotImplementedError


class BackwardPass:
    """One pass from `roots`: to every leaf, or only as far as the `wanted` nodes."""

    def __init__(self, roots: Sequence[Node], wanted: Iterable[Node] = ()) -> None:
        self.roots = roots
        self.wanted = set(wanted)
        self.waiting = _count_users(roots, self.wanted)  # how many gradients each node still awaits
        self.ends = {node for node in self.wanted if not any(self.needed(node))}  # it stops there
        self.totals: dict[Node, Any] = {}  # the sum of those that it has had so far
        self.ready: list[Any] = []  # a heap of the nodes that await no more
        self.current = roots[0]
        self.callbacks: list[Any] = []  # to call once the current node is finished

    def run(self, seeds: Iterable[Any]) -> dict[Node, Any]:
        """Send one seed gradient into each root. Returns the gradients of the wanted nodes."""
        found = {}
        self.send(self.roots, seeds)
        while self.ready:
            node = heappop(self.ready)[-1]
            self.current = node
            grad = node.receive(self.totals.pop(node, None), self)
            if observers:  # such as the inspector
                tell("reached", self, node, grad)
            if node in self.wanted:
                found[node] = grad
            if grad is None or node in self.ends:
                self.send(node.edges, [None] * len(node.edges))
            else:
                self.send(node.edges, node.vjp(grad, self))
            del grad  # that was its last use
            while self.callbacks:
                self.callbacks.pop()()
        return found

    def send(self, edges: Iterable[Any], grads: Iterable[Any]) -> None:
        """Hand a gradient to each of these nodes."""
        for node, grad in zip(edges, grads):
            if node not in self.waiting:
                continue
            if grad is not None:
                if node in self.totals:
                    grad = self.add(self.totals[node], grad)
                self.totals[node] = grad
            self.waiting[node] -= 1
            if self.waiting[node] == 0:
                is_interior = bool(node.edges)  # leaves go first: that lets go of their gradients
                heappush(self.ready, (is_interior, -node.born, node))

    def add(self, total: Any, grad: Any) -> Any:
        """What was used several times gets the sum of their gradients."""
        return total + grad

    def needed(self, node: Node) -> list[bool]:
        """For each edge of `node`, whether this pass has a use for its gradient."""
        return [edge in self.waiting for edge in node.edges]


def _count_users(roots: Sequence[Node], wanted: set[Node]) -> dict[Any, int]:
    """How many gradients each node will be sent."""
    oldest = min((node.born for node in wanted), default=0)  # nothing older can lead to them
    users: dict[Node, int] = {}
    stack: list[Node | None] = list(roots)
    while stack:
        node = stack.pop()
        if node in users:
            users[node] += 1
        elif node is not None and node.born >= oldest:
            users[node] = 1
            stack += node.edges
    if wanted:
        _prune(users, wanted)
    return users


def _prune(users: dict[Node, int], wanted: set[Node]) -> None:
    """Remove the nodes that lead to nothing wanted."""
    for node in sorted(users, key=lambda node: node.born):  # inputs before their users
        if node not in wanted and users.keys().isdisjoint(node.edges):
            del users[node]
