"""Look into, and steer, the memory pool of the default device.

pool.py         the core's allocator, with a policy: growth, trimming, the limit, statistics
holders.py      who holds a block, for reports
sizes.py        numbers of bytes, as people write them
recompute.py    saved arrays that are given up, and made again when backward asks
activations.py  doing that for the operations that are cheap
eviction.py     doing it to meet a limit, with policy.py's choice of victims
lineage.py      where each array came from, as tracking.py notes it
"""

from numbers import Real

from ..core.allocator import OutOfMemoryError
from ..core.opencl import find_device
from .pool import Pool, Stats

__all__ = [
    "OutOfMemoryError", "Stats", "empty_cache", "reset_peak", "set_caching", "set_limit",
    "set_nan_fill", "stats",
]  # fmt: skip


def _pool() -> Pool:
    return find_device().pool


def stats() -> Stats:
    """Bytes live and reserved, their peaks, and how many requests reached the driver."""
    return _pool().stats()


def reset_peak() -> None:
    """Start both peaks again from the present."""
    _pool().reset_peak()


def empty_cache() -> None:
    """Give every wholly free segment back to the driver."""
    _pool().empty_cache()


def set_limit(limit: int | None) -> None:
    """Let reserved bytes grow no further than `limit`, recomputing if need be. None lifts it."""
    is_size = isinstance(limit, Real) and not isinstance(limit, bool) and limit >= 0
    if limit is not None and not is_size:
        raise ValueError(f"set_limit: expected a number of bytes or None, got {limit!r}")
    _pool().limit = limit
    if limit is not None and stats().reserved > limit:
        empty_cache()


def set_caching(enabled: bool) -> None:
    """With caching off, each array gets a buffer of its exact size straight from the driver."""
    _pool().caching = bool(enabled)
    empty_cache()


def set_nan_fill(enabled: bool) -> None:
    """Fill fresh and freed blocks with NaN, so that reading either one shows in the result."""
    _pool().nan_fill = bool(enabled)
