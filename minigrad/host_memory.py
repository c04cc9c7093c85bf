"""Memory for the devices that compute in the host's own."""

import contextlib
import mmap

import numpy as np

MAPPED = 1 << 17  # bytes. Less than this is not worth a call to the operating system


def host_memory(size: int) -> np.ndarray:
    """Bytes straight from the operating system. Unlike malloc's, they go back when dropped."""
    flags = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
    try:
        memory = mmap.mmap(-1, size, **flags)
    except OSError as error:
        raise MemoryError from error
    with contextlib.suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)  # where there are large pages, they spare the TLB
    return np.frombuffer(memory, np.uint8)
