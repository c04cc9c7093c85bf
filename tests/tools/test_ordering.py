"""What a launch waits for, as a pure function."""

from itertools import combinations, product

from hypothesis import given, settings
from hypothesis import strategies as st

from minigrad.tools.capture.ordering import waits

access = st.builds(
    lambda start, size, writes: (start, start + size, writes),
    st.integers(-5, 40),
    st.integers(0, 9),
    st.booleans(),
)


def clash(first, second):
    return any(
        max(a[0], b[0]) < min(a[1], b[1]) and (a[2] or b[2]) for a, b in product(first, second)
    )


def closure(direct):
    """For each launch, every launch that it follows."""
    found = []
    for earlier in direct:
        found.append(set(earlier).union(*(found[j] for j in earlier)))
    return found


@settings(max_examples=10 * settings.default.max_examples)
@given(st.lists(st.lists(access, max_size=3), max_size=14))
def test_a_launch_follows_what_it_clashes_with_and_no_more(launches):
    last, after = len(launches) - 1, waits(launches)
    needed = [
        [j for j in range(i) if j == 0 or i == last or clash(launches[i], launches[j])]
        for i in range(len(launches))
    ]
    follows = closure(after)
    assert follows == closure(needed)
    assert not any(a in follows[b] for each in after for a, b in combinations(sorted(each), 2))


def test_readers_do_not_wait_for_one_another():
    write, read = [(0, 8, True)], [(0, 8, False)]
    assert waits([write, read, read, write, read]) == [[], [0], [0], [2, 1], [3]]
