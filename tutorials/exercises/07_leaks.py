"""Exercises for chapter 7. Grade them with `python tutorials/grade.py 7`."""


def backward(tape, seed, wanted):
    """Run a backward pass that obeys law 3, and return the gradient of the leaf named `wanted`.

    `tape` is a list of steps `(name, inputs, rule)`, in the order in which they ran. `inputs` is a
    tuple of names, of earlier steps or of leaves, and one name may be in it twice. `rule(grad)`
    takes the step's gradient and returns a list with a gradient for each input. Add gradients
    with `+`. The last step is the loss, its gradient is `seed`, and it depends on `wanted`.

    - Prune: call a step's rule only if the step lies on a path from `wanted` to the loss.
    - A rule holds what its step saved, and the tape is yours to empty. When you call a rule, hold
      no rule of a later step.
    - When you call a rule, hold no gradient of a later step, nor any that you will never need.
      Mind your local variables: they are references too.
    """
    raise NotImplementedError


class Monitor:
    """Watch a layer's activations during training, without leaking.

    It may keep, on the device, one row for each call of `record`, and one running total. It must
    keep no graph alive, and no other part of `h`.
    """

    def __init__(self):
        raise NotImplementedError

    def record(self, h):
        """Take note of `h`, a (batch, width) tensor that is part of a graph. Do not change it."""
        raise NotImplementedError

    def first_rows(self):
        """Return a list of tensors: the first row of each `h` so far."""
        raise NotImplementedError

    def mean(self):
        """Return a float: the mean, over the calls so far, of `h.mean()`."""
        raise NotImplementedError
