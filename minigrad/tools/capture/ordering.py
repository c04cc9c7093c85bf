"""Which launches have to wait for which. Two clash if one writes bytes that the other uses.

A set of launches is an integer here, with bit i standing for launch i.
"""

from collections.abc import Iterator, Sequence

Access = tuple[int, int, bool]  # the addresses from a start up to a stop, and whether it writes


def waits(launches: Sequence[Sequence[Access]]) -> list[list[int]]:
    """For each launch, the fewest earlier ones to wait for so that it follows all it clashes with.

    Every launch follows the first, and the last follows every launch.
    """
    follows: list[int] = []  # for each launch, all that is done once it is done
    found = []
    for i, clashes in enumerate(_clashes(launches)):
        earlier = (1 << i) - 1
        left = earlier if i == len(launches) - 1 else earlier & (clashes | 1)
        after, done = [], 0
        while left := left & ~done:
            after.append(left.bit_length() - 1)  # the latest, which may well follow the rest
            done |= follows[after[-1]]
        follows.append(done | 1 << i)
        found.append(after)
    return found


def _clashes(launches: Sequence[Sequence[Access]]) -> Iterator[int]:
    """Memory is cut wherever an access starts or stops, and each piece remembers its users."""
    cuts = sorted({cut for accesses in launches for each in accesses for cut in each[:2]})
    number = {cut: k for k, cut in enumerate(cuts)}
    users, writers = [0] * len(cuts), [0] * len(cuts)
    for i, accesses in enumerate(launches):
        clashes = 0
        for start, stop, writes in accesses:
            for k in range(number[start], number[stop]):
                clashes |= users[k] if writes else writers[k]
                users[k] |= 1 << i
                writers[k] |= writes << i
        yield clashes
