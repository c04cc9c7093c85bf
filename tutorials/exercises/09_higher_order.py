"""Exercises for chapter 9. Grade them with `python tutorials/grade.py 9`."""

from minigrad.autograd import grad  # noqa: F401


def laplacian(f, x):
    """The Laplacian of `f` at `x`: the sum over i of d2f / dx_i^2, as a 0-d tensor.

    `x` is a 1-d tensor that requires a gradient. `f` takes it and returns one number, and its
    gradient is not constant. Leave `x.grad` alone. For f(x) = x[0]^2 x[1] the answer is 2 x[1].
    """
    raise NotImplementedError


def unit_slope_penalty(critic, x):
    """The mean over a batch of (|d critic / d x_i| - 1)^2, as a 0-d tensor.

    `x` has the shape (batch, features), and does not require a gradient; leave it that way.
    `critic(x)` has the shape (batch,), and its entry i depends on row x_i alone. |.| is the
    Euclidean length of that row's gradient. The penalty is for training, so it must have the right
    gradient for the critic's weights.
    """
    raise NotImplementedError
