"""Stage 8. Ask the driver for a few large segments, and lend out blocks of them again and again.

To use it: `device.allocator = Pool(device.new_buffer)`. All sizes are in floats.
"""

from device import Block


def best_fit(free, size):
    """The smallest of the blocks `free` that holds `size` floats, or None if none does."""
    fitting = [block for block in free if block.size >= size]
    return min(fitting, key=lambda block: block.size, default=None)


def touches(left, right):
    """Whether the block `right` begins just where the block `left` ends."""
    return left.buffer is right.buffer and left.offset + left.size == right.offset


class Pool:
    def __init__(self, new_buffer, segment=2**18):
        self.new_buffer = new_buffer  # asks the driver for a buffer of so many floats
        self.segment = segment  # the least that is worth asking for
        self.free = []  # the blocks that are not lent out. No two of them touch.

    def take(self, size):
        """Lend a Block of exactly `size` floats, cut from the front of the best fit.

        Only if nothing fits, ask for a new buffer: of `segment` floats, or `size` if that is more.
        """
        block = best_fit(self.free, size)
        if block is None:
            length = max(size, self.segment)
            block = Block(self.new_buffer(length), 0, length)
        else:
            self.free.remove(block)
        if block.size > size:
            self.free.append(Block(block.buffer, block.offset + size, block.size - size))
        return Block(block.buffer, block.offset, size)

    def give_back(self, block):
        """Make a block free again, as one with any free blocks that touch it."""
        for other in list(self.free):
            if touches(other, block) or touches(block, other):
                self.free.remove(other)
                start = min(block.offset, other.offset)
                block = Block(block.buffer, start, block.size + other.size)
        self.free.append(block)
