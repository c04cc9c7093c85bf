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
TRIES = 40


def lower_bound(blocks: Sequence[Lifetime]) -> int:
    """The most bytes that are live at once. No layout can be smaller."""
    changes = [each for size, first, last in blocks for each in ((first, size), (last + 1, -size))]
    return int(np.cumsum([change for _, change in sorted(changes)]).max(initial=0))


def plan(blocks: Sequence[Lifetime]) -> tuple[list[int], int]:
    """An offset for each block, and the size of the region."""
    size, first, last = np.array(blocks, np.int64).reshape(-1, 3).T
    bound, urgency, layouts = lower_bound(blocks), size * (last - first + 1.0), []
    chance = np.random.default_rng(0)  # the same blocks always get the same plan
    for _ in range(TRIES):
        queue, offset = np.argsort(-urgency, kind="stable"), np.zeros_like(size)
        while queue.size:  # for a block in the queue, the offset is where it would come to rest
            i = queue[offset[queue].argmin()]
            queue = queue[queue != i]
            above = queue[(first[queue] <= last[i]) & (first[i] <= last[queue])]
            offset[above] = np.maximum(offset[above], offset[i] + size[i])
        layouts.append((offset.tolist(), int((offset + size).max(initial=0))))
        if layouts[-1][1] <= 1.02 * bound:
            break
        urgency *= np.where(offset + size > bound, chance.uniform(1, 3, len(blocks)), 1)
    return min(layouts, key=lambda layout: layout[1])
