"""Checks for chapter 6. The allocator is compared with a map that has a character for each byte."""

import re
from itertools import pairwise

from grading.rules import forbids
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import minigrad as mg

repeatable = settings(
    derandomize=True, deadline=None, database=None, report_multiple_bugs=False,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
)  # fmt: skip
CAPACITY = 24


@forbids("minigrad", advice="Keep a list of the free blocks yourself.")
def check_Allocator(answer):
    def play(moves):
        """A positive move allocates that many bytes. Any other frees one of the live blocks."""
        allocator, cells, live = answer(CAPACITY), ["."] * CAPACITY, []
        story = [f"With Allocator({CAPACITY}), where # is in use and . is free:"]

        def tell(call, address, size, mark):
            cells[address : address + size] = mark * size
            story.append(f"    {call:<22}{''.join(cells)}")

        def allocate(size):
            holes = [(len(m[0]), m.start()) for m in re.finditer(r"\.+", "".join(cells))]
            expected = min((hole for hole in holes if hole[0] >= size), default=(0, None))[1]
            found = allocator.allocate(size)
            verdict = f"allocate({size}) should now return {expected}, but returned {found}"
            assert found == expected, "\n".join([*story, verdict])
            if found is not None:
                live.append((found, size))
            tell(f"allocate({size}) -> {found}", found or 0, 0 if found is None else size, "#")

        def free(which):
            address, size = live.pop(which % len(live))
            allocator.free(address)
            tell(f"free({address})", address, size, ".")

        for move in moves:
            if move > 0:
                allocate(move)
            elif live:
                free(-move)
        while live:  # with everything freed, the segment must be whole again
            free(0)
        allocate(CAPACITY + 1)
        allocate(CAPACITY)
        allocate(1)

    @settings(repeatable, max_examples=300)
    @given(st.lists(st.integers(-5, 8), max_size=40))
    def follows_the_rules(moves):
        play(moves)

    follows_the_rules()
    play([4, 1, 2, 1, 0, -1, 2])  # the best fit is not the first
    play([2, 1, 2, 1, -2, 0, 2])  # a tie


@forbids("minigrad", advice="Predict it, without measuring: what does each derivative need?")
def check_bytes_kept(answer):
    @settings(repeatable, max_examples=40)
    @given(st.integers(1, 20), st.lists(st.integers(1, 20), min_size=2, max_size=5))
    @example(1, [1, 1])
    def predicts(batch, widths):
        predicted = answer(batch, list(widths))
        h = x = mg.ones(batch, widths[0])
        weights = [mg.ones(*shape, requires_grad=True) for shape in pairwise(widths)]
        with mg.trace() as trace:
            for w in weights:
                h = (h @ w * 0.5 + 1).tanh()
            loss = (h * h).sum()
            del h
        measured = sum(a.bytes for a in trace.allocations if a.freed is None)
        assert predicted == measured, f"you predicted {predicted} bytes, but {measured} are kept"
        del x, loss

    predicts()
