"""Laying out blocks in one region. A pool must guess, but a recorded step knows every lifetime.

Seen as rectangles, time across and address up, the blocks may slide up and down but not overlap.
Finding the lowest stack is NP-hard. Placing the largest first comes close (Pisarchyk and Lee,
arXiv 2001.03288), and letting those that stick out go first in another try comes closer.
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
    bound, urgency, layouts = lower_bound(blocks), size.astype(float), []
    for _ in range(TRIES):
        offset = np.full(len(blocks), -1)
        for i in np.lexsort((first - last, -urgency)):
            near = np.flatnonzero((offset >= 0) & (first <= last[i]) & (first[i] <= last))
            near = near[offset[near].argsort()]
            floors = np.maximum.accumulate(np.append(0, offset[near] + size[near]))
            gaps = np.append(offset[near] - floors[:-1], size[i])  # and the room above them all
            offset[i] = floors[(gaps >= size[i]).argmax()]
        layouts.append((offset.tolist(), int((offset + size).max(initial=0))))
        if layouts[-1][1] <= 1.02 * bound:
            break
        urgency[offset + size > bound] *= 1.5
    return min(layouts, key=lambda layout: layout[1])
