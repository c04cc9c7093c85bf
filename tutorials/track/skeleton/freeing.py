"""Stage 9. A backward pass that lets go of every array as soon as it has no more use for it."""

import device
from sums import sum_to
from tensor import accumulate
from value import order


class Spent:
    """Takes the place of a tensor's `inputs` once they are freed, and stops any later walk."""

    def __iter__(self):
        raise RuntimeError("backward has freed this part of the graph: run the forward pass again")


def floats_held(root):
    """The total size of the blocks behind the `data` and `grad` of the graph's tensors."""
    raise NotImplementedError


def backward(root):
    """Give the leaves the gradients that `root.backward()` would, and use up the graph.

    Other tensors get no `grad`, and their `inputs` become Spent().
    """
    raise NotImplementedError
