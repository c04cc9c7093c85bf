"""The planner, as a pure function."""

from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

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
