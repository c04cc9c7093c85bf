"""The planner, as a pure function and on the blocks of real steps."""

from itertools import combinations, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F
from minigrad.tools.capture.planning import lower_bound, plan

moments = st.integers(0, 30)
block = st.tuples(st.integers(1, 1000), moments, moments).map(lambda b: (b[0], *sorted(b[1:])))
many = settings(max_examples=10 * settings.default.max_examples)


@many
@given(st.lists(block, max_size=25))
def test_blocks_that_are_live_together_never_overlap(blocks):
    offsets, total = plan(blocks)
    placed = [(at, at + size, first, last) for at, (size, first, last) in zip(offsets, blocks)]
    for a, b in combinations(placed, 2):
        assert a[1] <= b[0] or b[1] <= a[0] or a[3] < b[2] or b[3] < a[2]
    assert min(offsets, default=0) >= 0 and total == max((each[1] for each in placed), default=0)
    assert lower_bound(blocks) <= total <= sum(size for size, _, _ in blocks)


@many
@given(st.lists(block, max_size=25))
def test_the_lower_bound_is_the_most_that_is_live_at_once(blocks):
    live = [sum(size for size, first, last in blocks if first <= t <= last) for t in range(31)]
    assert lower_bound(blocks) == max(live)


@many
@given(st.lists(st.integers(1, 1000), min_size=1, max_size=20))
def test_a_stack_of_activations_is_planned_without_a_gap(sizes):
    assert plan([(size, i, 100 - i) for i, size in enumerate(sizes)])[1] == sum(sizes)


@many
@given(st.lists(block, max_size=25))
def test_offsets_keep_the_alignment_of_the_sizes(blocks):
    assert not any(at % 64 for at in plan([(64 * size, *rest) for size, *rest in blocks])[0])


@pytest.mark.parametrize("widths", [(4, 12), (24, 44), (20, 8), (12, 20, 28), (32, 12, 40)])
def test_a_u_net_is_planned_within_a_twentieth_of_the_bound(widths):
    def layer(inputs, outputs):
        return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.SiLU())

    down = [layer(a, b) for a, b in pairwise((1, *widths))]
    up = [layer(a + b, a) for a, b in pairwise(widths)]

    def denoise(x, level=0):
        fine = down[level](x)
        if level == len(up):
            return fine
        coarse = F.interpolate(denoise(F.avg_pool2d(fine, 2), level + 1), scale_factor=2)
        return up[level](mg.cat([fine, coarse], 1))

    step = mg.capture(lambda x: denoise(x).square().mean().backward())
    for _ in range(5):
        step(mg.randn(6, 1, 16, 16))
    [replay] = [case.replay for case in step._cases if case.replay]
    assert replay.bytes <= 1.05 * replay.lower_bound
