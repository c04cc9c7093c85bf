"""Laying out blocks in one region. A pool must guess, but a recorded step knows every lifetime.

Seen as rectangles, time across and address up, the blocks may slide up and down but not overlap.
Finding the lowest stack is NP-hard. We build it from the bottom, always adding the block that would
come to rest lowest, and of several such the one with the largest area. If that stack is too high,
the blocks that stuck out move up the queue for another try.

Placing the largest first (Pisarchyk and Lee, arXiv 2001.03288) is as good on a chain of layers, but
leaves holes around the long-lived blocks of a U-Net, and ends up to 15% over the lower bound.
"""

from collections.abc import Sequence

import numpy as np

Lifetime = tuple[int, int, int]  # a size, and the first and last moments at which it is in use
TRIES = 40  # at most: each takes time in proportion to the square of the number of blocks
GOOD_ENOUGH = 1.02  # times the lower bound
MOST_PROMOTION = 3  # the factor by which a block that stuck out may gain in priority


def lower_bound(blocks: Sequence[Lifetime]) -> int:
    """The most bytes that are live at once. No layout can be smaller."""
    changes = []
    for size, first, last in blocks:
        changes.append((first, size))
        changes.append((last + 1, -size))
    live = np.cumsum([change for _, change in sorted(changes)])
    return int(live.max(initial=0))


def plan(blocks: Sequence[Lifetime]) -> tuple[list[int], int]:
    """An offset for each block, and the size of the region."""
    size, first, last = np.array(blocks, np.int64).reshape(-1, 3).T
    bound = lower_bound(blocks)
    priority = size * (last - first + 1.0)
    rng = np.random.default_rng(0)  # the same blocks always get the same plan
    layouts = []
    for _ in range(TRIES):
        offset = _stacked(size, first, last, priority)
        tops = offset + size
        height = int(tops.max(initial=0))
        layouts.append((offset.tolist(), height))
        if height <= GOOD_ENOUGH * bound:
            break
        promotion = rng.uniform(1, MOST_PROMOTION, len(blocks))
        priority *= np.where(tops > bound, promotion, 1)
    return min(layouts, key=lambda layout: layout[1])


def _stacked(
    size: np.ndarray, first: np.ndarray, last: np.ndarray, priority: np.ndarray
) -> np.ndarray:
    """One try: each block's offset."""
    queue = np.argsort(-priority, kind="stable")
    offset = np.zeros_like(size)  # for a block in the queue, where it would come to rest
    while queue.size:
        i = queue[offset[queue].argmin()]
        queue = queue[queue != i]
        overlaps = (first[queue] <= last[i]) & (first[i] <= last[queue])
        above = queue[overlaps]
        offset[above] = np.maximum(offset[above], offset[i] + size[i])
    return offset
