"""Which launches have to wait for which. Two conflict if one writes bytes that the other uses.

A set of launches is an integer here, with bit i standing for launch i.
"""

from collections.abc import Iterator, Sequence

Access = tuple[int, int, bool]  # the addresses from a start up to a stop, and whether it writes
FIRST = 1  # the set that holds only launch 0


def waits(launches: Sequence[Sequence[Access]]) -> list[list[int]]:
    """For each launch, the fewest earlier ones to wait for so that it follows its conflicts.

    Every launch follows the first, and the last follows every launch.
    """
    follows: list[int] = []  # for each launch, all that is done once it is done
    found = []
    for i, conflicts in enumerate(_conflicts(launches)):
        earlier = (1 << i) - 1
        is_last = i == len(launches) - 1
        left = earlier if is_last else earlier & (conflicts | FIRST)
        after = []
        done = 0
        while left:
            latest = left.bit_length() - 1  # which may well follow the rest
            after.append(latest)
            done |= follows[latest]
            left &= ~done
        follows.append(done | 1 << i)
        found.append(after)
    return found


def _conflicts(launches: Sequence[Sequence[Access]]) -> Iterator[int]:
    """Memory is cut wherever an access starts or stops, and each piece notes its users."""
    cuts: set[int] = set()
    for accesses in launches:
        for start, stop, _ in accesses:
            cuts.update((start, stop))
    piece_at = {cut: k for k, cut in enumerate(sorted(cuts))}
    users = [0] * len(cuts)
    writers = [0] * len(cuts)
    for i, accesses in enumerate(launches):
        conflicts = 0
        for start, stop, writes in accesses:
            for k in range(piece_at[start], piece_at[stop]):
                conflicts |= users[k] if writes else writers[k]
                users[k] |= 1 << i
                writers[k] |= writes << i
        yield conflicts
