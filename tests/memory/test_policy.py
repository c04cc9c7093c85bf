"""The choice of victims, and sizes as people write them. Neither needs a device."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minigrad.memory.policy import Span, cheapest_window, cost, price
from minigrad.memory.sizes import from_units, in_units

spans = st.builds(Span, st.integers(1, 20), st.just(0) | st.integers(1, 100))
rows = st.lists(spans, max_size=12)
sizes = st.integers(1, 60)


def total(row):
    return sum(span.size for span in row)


@given(rows, sizes)
def test_a_window_is_found_whenever_one_is_large_enough(row, size):
    window = cheapest_window(row, size)
    assert (window is None) == (total(row) < size)
    if window:
        chosen = row[window.first : window.stop]
        assert total(chosen) >= size
        assert window.score == sum(span.price for span in chosen) / total(chosen)


@given(rows, sizes)
def test_no_shortest_window_is_cheaper(row, size):
    window = cheapest_window(row, size)
    for first in range(len(row)):
        runs = (row[first:stop] for stop in range(first, len(row) + 1))
        run = next((run for run in runs if total(run) >= size), None)
        if run:
            assert window.score <= sum(span.price for span in run) / total(run)


@given(rows, sizes)
def test_the_last_victim_is_needed(row, size):
    window = cheapest_window(row, size)
    if window:
        victims = [i for i in range(window.first, window.stop) if row[i].price]
        assert not victims or total(row[window.first : victims[-1]]) < size


def test_of_like_victims_the_one_beside_a_hole_goes():
    row = [Span(4, 10), Span(1, 1000), Span(4, 10), Span(2, 0)]
    assert cheapest_window(row, 4)[1:] == (2, 4)


@given(st.integers(1, 10**6), st.integers(1, 10**6))
def test_what_is_cheap_or_stale_goes_first(work, staleness):
    assert price(work, staleness + 1) < price(work, staleness) < price(work + 1, staleness)


def test_a_product_costs_more_than_a_map_of_its_size():
    square = (256, 256)
    assert cost("matmul", [square, square], [square]) > 4 * cost("mul", [square, square], [square])


@pytest.mark.parametrize(
    "text, size",
    [("200MiB", 200 << 20), ("1.5 GB", 1_500_000_000), ("2g", 2 << 30), (" 4096 ", 4096)],
)
def test_sizes_are_read(text, size):
    assert from_units(text) == size


@pytest.mark.parametrize("text", ["", "MiB", "-1MiB", "1,5GB", "nan", "inf", "2 Mb/s", "9" * 400])
def test_what_is_no_size_is_refused_by_name(text):
    with pytest.raises(ValueError, match=f"{text!r} is not a size"):
        from_units(text)


@given(st.integers(0, 1 << 45))
def test_a_size_that_was_printed_is_read(size):
    assert from_units(in_units(size)) == pytest.approx(size, rel=0.05)
