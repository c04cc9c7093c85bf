"""Stage 8. Ask the driver for a few large segments, and lend out blocks of them again and again.

To use it: `device.allocator = Pool(device.new_buffer)`. All sizes are in floats.
"""

from device import Block


def best_fit(free, size):
    """The smallest of the blocks `free` that holds `size` floats, or None if none does."""
    raise NotImplementedError


def touches(left, right):
    """Whether the block `right` begins just where the block `left` ends."""
    raise NotImplementedError


class Pool:
    def __init__(self, new_buffer, segment=2**18):
        self.new_buffer = new_buffer  # asks the driver for a buffer of so many floats
        self.segment = segment  # the least that is worth asking for
        self.free = []  # the blocks that are not lent out. No two of them touch.

    def take(self, size):
        """Lend a Block of exactly `size` floats, cut from the front of the best fit.

        Only if nothing fits, ask for a new buffer: of `segment` floats, or `size` if that is more.
        """
        raise NotImplementedError

    def give_back(self, block):
        """Make a block free again, as one with any free blocks that touch it."""
        raise NotImplementedError
