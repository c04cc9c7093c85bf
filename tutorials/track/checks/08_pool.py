"""Stage 8. The pool never looks inside a buffer, so these checks lend it make-believe ones."""

import pool
from device import Block
from hypothesis import given, settings
from hypothesis import strategies as st

SEGMENT = 8
sizes = st.integers(1, 10)
takes = st.tuples(st.just("take"), st.integers(1, 4) | sizes)
give_backs = st.tuples(st.just("give back the block lent at index"), st.integers(0, 5))


class Buffer:
    def __init__(self, number, size):
        self.number, self.size = number, size

    def __repr__(self):
        return f"buffer{self.number}"


class Ledger:
    """Drives a pool, and works out from what is lent what must be free."""

    def __init__(self):
        self.buffers, self.lent = [], []
        self.pool = pool.Pool(self.new_buffer, SEGMENT)

    def new_buffer(self, size):
        self.buffers.append(Buffer(len(self.buffers), size))
        return self.buffers[-1]

    def gaps(self):
        gaps = []
        for buffer in self.buffers:
            lent = sorted((b.offset, b.size) for b in self.lent if b.buffer is buffer)
            start = 0
            for offset, size in [*lent, (buffer.size, 0)]:
                if offset > start:
                    gaps.append(Block(buffer, start, offset - start))
                start = offset + size
        return gaps

    def take(self, size):
        fitting, known = [gap for gap in self.gaps() if gap.size >= size], len(self.buffers)
        block = self.pool.take(size)
        assert isinstance(block, Block), f"take should return a Block, not {block!r}"
        assert block.size == size, f"take({size}) gave {block}: cut off what is not needed"
        asked = [buffer.size for buffer in self.buffers[known:]]
        if fitting:
            assert not asked, f"take({size}) asked the driver, though {fitting[0]} is free"
            least = min(gap.size for gap in fitting)
            best = [gap[:2] for gap in fitting if gap.size == least]
        else:
            wanted = max(size, SEGMENT)
            assert asked == [wanted], f"nothing fits {size}: ask once for {wanted}, not for {asked}"
            best = [(self.buffers[-1], 0)]
        assert block[:2] in best, (
            f"take({size}) gave {block}, but the smallest free block that fits begins at {best[0]}"
        )
        self.lent.append(block)
        self.compare(f"take({size})", "Remove the block that you cut, and keep the rest, if any.")

    def give_back(self, index):
        block = self.lent.pop(index % len(self.lent))
        self.pool.give_back(block)
        advice = (
            "Join it to the free blocks that touch it, on BOTH sides and in the same buffer."
            "\nA loop skips items if you remove from the list that it is going through."
        )
        self.compare(f"give_back({block})", advice)

    def compare(self, after, advice):
        free = sorted(self.pool.free, key=lambda block: (block.buffer.number, block.offset))
        wanted = self.gaps()
        assert free == wanted, (
            f"After {after}, `free` should be\n{wanted}\nbut is\n{free}\n{advice}"
        )


@given(st.lists(sizes, max_size=5), sizes)
def check_best_fit(free_sizes, size):
    free = [Block(Buffer(k, n), 0, n) for k, n in enumerate(free_sizes)]
    before, fitting = list(free), [n for n in free_sizes if n >= size]
    got = pool.best_fit(free, size)
    assert free == before, "best_fit should only look: leave the list as it is"
    if not fitting:
        assert got is None, f"nothing fits, so the answer should be None, not {got}"
    else:
        assert got in free and got.size == min(fitting), (
            f"The answer should be the block of {min(fitting)}, not {got}: the SMALLEST that is"
            " large enough,\nand an exact fit is large enough."
        )


@settings(max_examples=100)
@given(st.integers(0, 2), st.integers(1, 2), st.integers(0, 4), st.booleans())
def check_touches(left_offset, left_size, right_offset, same_buffer):
    one, other = Buffer(0, 8), Buffer(1, 8)
    left = Block(one, left_offset, left_size)
    right = Block(one if same_buffer else other, right_offset, 1)
    wanted = same_buffer and left_offset + left_size == right_offset
    assert pool.touches(left, right) == wanted, (
        f"touches({left}, {right}) should be {wanted}.\nThey must be in the same buffer, and left's"
        " offset plus its size must be right's offset."
    )


@settings(max_examples=100)
@given(st.lists(sizes, min_size=1, max_size=10))
def check_take(requests):
    ledger = Ledger()
    for size in requests:
        ledger.take(size)


@settings(max_examples=150)
@given(st.lists(takes, min_size=1, max_size=6), st.lists(give_backs | takes, max_size=12))
def check_give_back(first, then):
    ledger = Ledger()
    for action, number in first + then:
        if action == "take":
            ledger.take(number)
        elif ledger.lent:
            ledger.give_back(number)
    while ledger.lent:
        ledger.give_back(0)
