"""The pool by itself: it needs no driver."""

import gc
import random
import sys
from itertools import count, pairwise

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from minigrad.core import observers
from minigrad.core.allocator import ALIGNMENT, Allocator, OutOfMemoryError
from minigrad.memory.pool import SMALL, Pool


class Owner:
    def __init__(self, pool, size):
        self.block = pool.allocate(size, self)

    def __repr__(self):
        return f"owner of {self.block.size}"


class Driver:
    """Hands out segments that are only a size, and counts those not yet dropped."""

    def __init__(self, capacity=float("inf")):
        self.capacity, self.out, self.calls, self.filled = capacity, 0, 0, []
        self.pool = Pool(self)

    def fill_with_nan(self, buffer, offset, size):
        assert 0 <= offset <= buffer.size - size
        self.filled.append(size)

    def synchronize(self):
        pass

    def new_buffer(self, size):
        if self.out + size > self.capacity:
            raise MemoryError
        self.calls += 1
        return Segment(self, size)


class Segment:
    def __init__(self, driver, size):
        self.driver, self.size = driver, size
        driver.out += size

    def __del__(self):
        self.driver.out -= self.size


class PoolMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.driver, self.owners, self.served, self.peak = Driver(), [], 0, 0
        self.pool = self.driver.pool

    @rule(size=st.integers(1, 3 * SMALL) | st.sampled_from([SMALL, 1 << 16, 1 << 20]))
    def allocate(self, size):
        before = self.pool.stats()
        try:
            self.owners.append(Owner(self.pool, size))
        except OutOfMemoryError:
            assert self.pool.reserved + size + ALIGNMENT > self.pool.limit
        else:
            self.served += 1
            assert size <= self.owners[-1].block.size < size + ALIGNMENT
            assert self.owners[-1].block.address % ALIGNMENT == 0
        assert self.pool.reserved <= max(before.reserved, self.pool.limit or float("inf"))

    @precondition(lambda self: self.owners)
    @rule(index=st.integers(0))
    def drop(self, index):
        del self.owners[index % len(self.owners)]

    @rule(limit=st.none() | st.integers(1, 1 << 22))
    def limit(self, limit):
        self.pool.limit = limit

    @rule()
    def empty_cache(self):
        self.pool.empty_cache()
        assert self.pool.reserved == sum(
            s.size for s in {o.block.segment.buffer for o in self.owners}
        )

    @rule()
    def interrupt(self):
        """As Ctrl-C might, in the middle of an update."""
        self.pool.free.clear()
        self.pool.allocated, self.pool.is_updating = -1, True

    @rule()
    def reset_peak(self):
        self.pool.reset_peak()
        self.peak = 0
        assert self.pool.stats().peak_reserved == self.pool.reserved

    @invariant()
    def counters_add_up(self):
        stats, live = self.pool.stats(), sum(owner.block.size for owner in self.owners)
        self.peak = max(self.peak, live)
        assert (stats.allocated, stats.peak_allocated) == (live, self.peak)
        assert stats.peak_reserved >= stats.reserved == self.driver.out
        assert (stats.allocations, stats.driver_allocations) == (self.served, self.driver.calls)

    @invariant()
    def blocks_tile_their_segments_and_free_neighbours_have_merged(self):
        self.pool.stats()
        self.pool.empty_bins()
        free = self.pool.free
        blocks = sorted(free + [owner.block for owner in self.owners], key=lambda b: b.address)
        assert sum(block.size for block in blocks) == self.pool.reserved
        assert all(0 <= b.address - b.segment.address <= b.segment.size - b.size for b in blocks)
        assert all(b.segment.size == b.segment.buffer.size for b in blocks)
        for a, b in pairwise(blocks):
            assert a.address + a.size <= b.address
            if a.segment is b.segment:
                assert a.address + a.size == b.address and not (a in free and b in free)


TestPoolMachine = PoolMachine.TestCase
TestPoolMachine.settings = settings(max_examples=4 * settings.default.max_examples)


def test_the_smallest_block_that_fits_is_taken():
    pool = Driver().pool
    owners = [Owner(pool, n * SMALL) for n in (8, 2, 4)]
    address = owners[2].block.address
    del owners
    assert Owner(pool, 3 * SMALL).block.address == address


def test_a_small_block_waits_for_its_like_but_merges_before_the_pool_grows():
    pool = Driver().pool
    held = [Owner(pool, SMALL // 4) for _ in range(4)]  # they fill the first segment
    address = held.pop().block.address
    held.clear()
    found = [Owner(pool, SMALL // 4).block.address for _ in range(2)]
    assert found == [address, address]  # merged, it would have been the segment's start
    assert Owner(pool, SMALL - 64).block.address == 0 and pool.stats().driver_allocations == 1


def test_a_small_request_does_not_pin_a_large_segment():
    pool = Driver().pool
    Owner(pool, 1 << 20)
    scalars = [Owner(pool, 4) for _ in range(10)]
    pool.empty_cache()
    assert pool.reserved == SMALL and len({s.block.segment.buffer for s in scalars}) == 1


def test_many_requests_share_a_segment():
    driver = Driver()
    owners = [Owner(driver.pool, SMALL) for _ in range(1000)]
    assert driver.calls < 60 and driver.out <= 1.125 * SMALL * len(owners)


@pytest.mark.parametrize("order", [sorted, list])
def test_changing_shapes_keep_reserved_near_allocated(order):
    draw, pool = random.Random(0), Driver().pool
    for batch in order(draw.randint(1, 2000) for _ in range(300)):
        activations = [Owner(pool, batch * width * 4) for width in (784, 256, 256, 128, 128, 10)]
        while activations:
            Owner(pool, activations.pop().block.size)
    assert pool.stats().peak_reserved <= 1.5 * pool.stats().peak_allocated


def test_a_cycle_of_sizes_settles():
    driver = Driver()
    for round in range(4):
        calls = driver.calls
        for sizes in [(100, 100, 100), (10, 20), (250,)]:
            [Owner(driver.pool, n * SMALL) for n in sizes]
        assert round < 2 or driver.calls == calls


@pytest.mark.parametrize("who_refuses", ["the device refused", "limit 3.0 MiB"])
def test_out_of_memory_comes_only_after_the_cache_is_given_back(who_refuses):
    driver = Driver(3 << 20 if "device" in who_refuses else float("inf"))
    pool = driver.pool
    pool.limit = None if "device" in who_refuses else 3 << 20
    [Owner(pool, 1 << 20) for _ in range(3)]
    kept = [Owner(pool, 2 << 20), Owner(pool, 1 << 19)]
    with pytest.raises(OutOfMemoryError) as caught:
        Owner(pool, 1 << 20)
    first, largest, second = str(caught.value).splitlines()[:3]
    assert "asked for 1.0 MiB with 2.5 MiB allocated" in first and who_refuses in first
    assert repr(kept[0]) in largest and "512.0 KiB" in second


def test_a_limit_is_met_by_giving_back_even_what_would_usually_be_kept():
    pool = Driver().pool
    Owner(pool, 100 * SMALL)
    pool.empty_cache()  # the peak remains, so the pool would like to keep that much
    Owner(pool, 10 * SMALL)
    pool.limit = 25 * SMALL
    assert Owner(pool, 20 * SMALL).block.size == pool.reserved


@pytest.mark.parametrize(("idle", "reserved"), [(10, 110), (25, 125), (26, 100)])
def test_idle_segments_are_kept_within_a_quarter_of_the_most_needed(idle, reserved):
    pool = Driver().pool
    Owner(pool, idle * SMALL)
    Owner(pool, 100 * SMALL)
    assert pool.reserved == reserved * SMALL


@pytest.mark.parametrize("fresh_start", ["empty_cache", "refusal"])
def test_a_past_need_is_forgotten(fresh_start):
    pool = Driver(capacity=1000 * SMALL).pool
    if fresh_start == "refusal":
        with pytest.raises(OutOfMemoryError):
            Owner(pool, 2000 * SMALL)
    else:
        Owner(pool, 1000 * SMALL)
        pool.empty_cache()
        pool.reset_peak()
    for n in (10, 15, 23):
        Owner(pool, n * SMALL)
    assert pool.reserved == 23 * SMALL


@pytest.mark.parametrize("caches", [1, 4, 24])
def test_growing_caches_seldom_call_the_driver_and_waste_little(caches):
    pool, steps = Driver().pool, 500
    held = [None] * caches
    for length in range(1, steps):
        for i in range(caches):
            held[i] = Owner(pool, 3072 * length)
    stats = pool.stats()
    assert stats.driver_allocations < 0.2 * caches * steps
    assert stats.peak_reserved <= 1.25 * stats.peak_allocated


def test_what_is_kept_does_not_pin_the_room_left_for_growth():
    pool, kept = Driver().pool, []
    for rows in range(256, 856, 2):
        held = Owner(pool, rows * SMALL), Owner(pool, rows * SMALL)
        kept.append(Owner(pool, SMALL))
        del held
    assert pool.stats().peak_reserved <= 1.25 * pool.stats().peak_allocated


def test_reset_peak_does_not_count_what_was_just_dropped():
    pool = Driver().pool
    Owner(pool, SMALL)
    pool.reset_peak()
    assert pool.stats().peak_allocated == 0


def test_with_caching_off_every_request_is_an_exact_segment():
    driver = Driver()
    driver.pool.caching = False
    for _ in range(3):
        assert Owner(driver.pool, 10).block.segment.buffer.size == 10
    assert driver.pool.stats().reserved == 0 and driver.calls == 3


def test_nothing_is_filled_unless_asked():
    driver = Driver()
    Owner(driver.pool, 64)
    assert driver.filled == []


def test_nan_fill_covers_fresh_and_freed_blocks():
    driver = Driver()
    driver.pool.nan_fill = True
    Owner(driver.pool, 64)
    assert driver.filled == [64]
    driver.pool.stats()
    assert driver.filled == [64, 64]
    Owner(driver.pool, SMALL)  # in a second segment, where offsets start again
    assert driver.filled == [64, 64, SMALL]


def test_the_collector_may_run_in_the_middle_of_a_request(no_collector):
    driver = Driver()
    pool, cycle = driver.pool, Owner(driver.pool, SMALL)
    cycle.itself = cycle
    del cycle
    driver.new_buffer = lambda size: (gc.collect(), Driver.new_buffer(driver, size))[1]
    kept = Owner(pool, SMALL)
    assert pool.stats().allocated == kept.block.size


def test_small_segments_grow_by_an_eighth():
    driver = Driver()
    owners = []
    for _ in range(2000):
        owners.append(Owner(driver.pool, SMALL // 2))
        needed = len(owners) * SMALL // 2
        assert driver.out <= needed + max(8 * SMALL, needed // 8)
    assert driver.calls < 60


def test_small_blocks_leave_most_of_a_tight_limit_to_others():
    pool = Driver().pool
    pool.limit = 12 * SMALL
    owners = [Owner(pool, size) for size in (*[SMALL // 2] * 3, 10 * SMALL)]
    assert pool.stats().allocated == sum(owner.block.size for owner in owners)


def test_a_step_of_small_blocks_soon_stops_cutting_them(monkeypatch):
    pool = Driver().pool
    for step in range(6):
        if step == 3:
            monkeypatch.setattr(pool, "best_fit", lambda size: pytest.fail(f"cut {size} bytes"))
        for sizes in [(SMALL // 4,) * 6, (SMALL // 2,) * 3, (SMALL - 64,) * 2]:
            [Owner(pool, size) for size in sizes]


@pytest.mark.parametrize(("before", "spare"), [(767, 0), (768, 128), (1023, 128)])
def test_what_grows_by_up_to_a_third_gets_an_eighth_to_spare(before, spare):
    pool = Driver().pool
    Owner(pool, before * SMALL)
    assert Owner(pool, 1024 * SMALL).block.segment.buffer.size == (1024 + spare) * SMALL


@pytest.mark.parametrize(("size", "is_let_in"), [(63, False), (64, True)])
def test_the_spare_room_is_only_for_a_sixteenth_of_the_size_or_more(size, is_let_in):
    pool = Driver().pool
    Owner(pool, 1000 * SMALL)
    grown = Owner(pool, 1024 * SMALL)
    assert (Owner(pool, size * SMALL).block.segment is grown.block.segment) == is_let_in


def test_a_request_that_is_kept_out_of_spare_room_is_not_taken_for_growth():
    pool = Driver().pool
    Owner(pool, 1000 * SMALL)
    held = [Owner(pool, n * SMALL) for n in (1024, 96, 32)]  # the last would just fill the room
    assert held[-1].block.segment.buffer.size == 4 * 32 * SMALL  # the usual eighth of what is live


def test_queued_kernels_are_waited_for_before_a_segment_is_given_back():
    driver, out_while_waiting = Driver(), []
    driver.synchronize = lambda: out_while_waiting.append(driver.out)
    Owner(driver.pool, SMALL)
    driver.pool.empty_cache()
    assert out_while_waiting == [SMALL] and driver.out == 0


def is_interrupted(function, after_lines):
    """Call `function`, and press Ctrl-C once it has run that many lines of the pool."""
    lines = count()
    files = Pool.allocate.__code__.co_filename, Allocator.allocate.__code__.co_filename

    def tracer(frame, event, _):
        if event == "line" and frame.f_code.co_filename in files and next(lines) == after_lines:
            raise KeyboardInterrupt
        return tracer

    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.parametrize(
    "call", [lambda pool: Owner(pool, SMALL), lambda pool: Owner(pool, 64), Pool.empty_cache]
)
def test_ctrl_c_at_any_line_loses_no_memory(call):
    for line in count():
        driver = Driver()
        pool = driver.pool
        Owner(pool, 4 * SMALL)
        if not is_interrupted(lambda pool=pool: call(pool), line):
            break
        assert pool.stats().allocated == 0
        pool.empty_cache()
        assert pool.reserved == driver.out == 0
    assert line > 10


def test_the_pool_repairs_itself_only_after_an_interruption(monkeypatch):
    """It sorts every live block, which would make each request as slow as the pool is full."""
    pool = Driver().pool
    monkeypatch.setattr(pool, "repair", lambda: pytest.fail("nothing was interrupted"))
    for _ in range(2):
        Owner(pool, SMALL)
        pool.stats()
        pool.empty_cache()


def test_a_step_that_repeats_stops_calling_the_driver_however_badly_its_blocks_fit():
    for seed in range(200):
        draw, pool = random.Random(seed), Driver().pool
        sizes = [int(2 ** draw.uniform(8, 22)) for _ in range(draw.randint(2, 8))]
        step = [(draw.choice(sizes), draw.randint(1, 12)) for _ in range(draw.randint(3, 40))]
        for _ in range(16):
            before, dying = pool.stats().driver_allocations, {}
            for time, (size, life) in enumerate(step):
                dying.setdefault(time + life, []).append(Owner(pool, size))
                dying.pop(time, None)
        assert pool.stats().driver_allocations == before


@pytest.fixture(autouse=True)
def _lift_limits():
    """A pool with a limit watches every operation, until that is lifted."""
    yield
    for evictor in list(observers.values()):
        evictor.pool.limit = None
