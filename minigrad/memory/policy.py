"""What to evict when a request does not fit. These functions see only numbers.

The rule is that of Dynamic Tensor Rematerialization (Kirisame and others, arXiv 2006.09616): evict
what has the least cost / (size x time since use). But a request needs one hole, and not so many
bytes in all. So the choice is among windows: runs of neighbouring blocks, each free or evictable.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..core import Shape

LAUNCH = 1 << 14  # what any operation costs, in elements moved: that of its Python and its launch
MULTIPLY_ADDS = 16  # so many take as long as moving one element


class Span(NamedTuple):
    """A block, and the price of losing it. That of a free block is 0."""

    size: int
    price: float


class Window(NamedTuple):
    score: float  # the price of each of its bytes
    first: int
    stop: int


def price(cost: float, staleness: int) -> float:
    """`cost` is that of making an array again, with its neighbours that are evicted already."""
    return cost / max(staleness, 1)


def cheapest_window(row: Sequence[Span], size: int) -> Window | None:
    """The best run of at least `size` bytes, in blocks that lie side by side. None if none is.

    A run is no longer than it must be, except that it takes in the free blocks at its ends. So of
    two like victims, the one that merges into a larger hole goes first.
    """
    best = None
    stop = 0
    total = 0
    for first in range(len(row)):
        while stop < len(row) and (total < size or row[stop].price == 0):
            total += row[stop].size
            stop += 1
        if total < size:
            break
        score = sum(span.price for span in row[first:stop]) / total
        if best is None or score < best.score:
            best = Window(score, first, stop)
        total -= row[first].size
    return best


def cost(name: str, inputs: Sequence[Shape], results: Sequence[Shape]) -> int:
    """What an operation costs, from its sizes. No clock is read, so a run repeats."""
    moved = sum(map(math.prod, inputs)) + sum(map(math.prod, results))
    return LAUNCH + moved + _multiply_adds(name, inputs, results[0]) // MULTIPLY_ADDS


def _multiply_adds(name: str, inputs: Sequence[Shape], result: Shape) -> int:
    if name in ("matmul", "linear"):
        return math.prod(result) * inputs[0][-1]
    if name == "conv2d":
        return math.prod(result) * math.prod(inputs[1][1:])
    if name == "conv_transpose2d":
        return math.prod(inputs[0]) * math.prod(inputs[1][1:])
    if name == "attention":
        keys = inputs[1][-2]
        return 2 * math.prod(result) * keys
    if name.startswith(("rnn", "gru", "lstm")):
        weights = math.prod(inputs[2]) + math.prod(inputs[3])
        return math.prod(result[:-1]) * weights
    return 0
