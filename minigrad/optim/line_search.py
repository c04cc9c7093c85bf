"""How far to go in a direction: to a point that meets the strong Wolfe conditions.

There the loss has fallen enough, and its slope has flattened enough. The search first widens an
interval until such a point must lie inside, and then narrows it (Nocedal and Wright, section 3.5).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..core import Tensor

ENOUGH_FALL = 1e-4  # of what the first slope promises
FLAT_ENOUGH = 0.9  # of the first slope
LEAST_WIDTH = 1e-9  # an interval that moves no parameter by more is a point
MARGIN = 0.1  # of an interval: a trial this near an end teaches little


class Point(NamedTuple):
    t: float  # the length of the step
    loss: float
    slope: float  # of the loss, along the direction
    grad: Tensor


def _lowest_of_cubic(a: Point, b: Point, low: float, high: float) -> float:
    """The minimum of the cubic with the losses and slopes of two points, kept within limits."""
    if a.t > b.t:
        return _lowest_of_cubic(b, a, low, high)
    middle = (low + high) / 2
    if a.t == b.t:
        return middle
    bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
    discriminant = bend * bend - a.slope * b.slope
    if not 0 <= discriminant < math.inf:
        return middle
    root = math.sqrt(discriminant)
    divisor = b.slope - a.slope + 2 * root
    if not divisor:
        return middle
    t = b.t - (b.t - a.t) * (b.slope + root - bend) / divisor
    return min(max(t, low), high)


class Search:
    """`probe(t)` evaluates a step of length t. `reach` is how far length 1 moves a parameter."""

    def __init__(
        self, probe: Callable[[float], Point], start: Point, reach: float, retries: int
    ) -> None:
        self.probe = probe
        self.start = start
        self.reach = reach
        self.retries = retries  # how many more probes it may make after the first

    def _has_fallen(self, point: Point) -> bool:
        return point.loss <= self.start.loss + ENOUGH_FALL * point.t * self.start.slope

    def _is_flat(self, point: Point) -> bool:
        return abs(point.slope) <= -FLAT_ENOUGH * self.start.slope

    def _retry(self, t: float) -> Point:
        self.retries -= 1
        return self.probe(t)

    def run(self, t: float) -> Point:
        """Go further, from a step of length `t`, until a good point has been found or passed."""
        previous = self.start
        point = self.probe(t)
        for tried in range(self.retries):
            if not self._has_fallen(point) or (tried > 1 and point.loss >= previous.loss):
                return self._narrow(previous, point)
            if self._is_flat(point):
                return point
            if point.slope >= 0:
                return self._narrow(previous, point)
            least = point.t + 0.01 * (point.t - previous.t)
            further = _lowest_of_cubic(previous, point, least, 10 * point.t)
            previous = point
            point = self._retry(further)
        return self._narrow(self.start, point)

    def _narrow(self, *ends: Point) -> Point:
        best, other = sorted(ends, key=lambda end: end.loss)
        was_near_end = False
        while self.retries > 0 and abs(best.t - other.t) * self.reach >= LEAST_WIDTH:
            low, high = sorted([best.t, other.t])
            t = _lowest_of_cubic(best, other, low, high)
            margin = MARGIN * (high - low)
            is_near_end = min(high - t, t - low) < margin
            if is_near_end and (was_near_end or t in (low, high)):
                t = min(max(t, low + margin), high - margin)
                is_near_end = False
            was_near_end = is_near_end
            point = self._retry(t)
            if not self._has_fallen(point) or point.loss >= best.loss:
                other = point
                if other.loss < best.loss:
                    best, other = other, best
            elif self._is_flat(point):
                return point
            else:
                if point.slope * (other.t - best.t) >= 0:  # the minimum lies back towards `best`
                    other = best
                best = point
        return best
