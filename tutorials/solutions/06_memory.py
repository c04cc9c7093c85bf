"""Solutions for chapter 6."""


class Allocator:
    def __init__(self, capacity):
        self.holes = [(0, capacity)]  # the free blocks, as (address, size)
        self.sizes = {}  # the size of each block in use, by its address

    def allocate(self, size):
        fitting = [(room, address) for address, room in self.holes if room >= size]
        if not fitting:
            return None
        room, address = min(fitting)
        self.holes.remove((address, room))
        if room > size:
            self.holes.append((address + size, room - size))
        self.sizes[address] = size
        return address

    def free(self, address):
        start, end = address, address + self.sizes.pop(address)
        for other, room in list(self.holes):
            if other + room == start or other == end:
                self.holes.remove((other, room))
                start, end = min(start, other), max(end, other + room)
        self.holes.append((start, end - start))


def bytes_kept(batch, widths):
    # Scaling and shifting keep nothing. Each tanh keeps its result, which is also all that the next
    # product, or h * h, needs. The loss itself is one more float.
    floats = [batch * width for width in widths[1:]] + [1]
    return sum((4 * count + 63) // 64 * 64 for count in floats)
