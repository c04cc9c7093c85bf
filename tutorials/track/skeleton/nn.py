"""Stage 10. Layers, a loss and an optimiser: all that is left between a Tensor and training."""

import numpy as np
import sums
from maps import apply
from tensor import Tensor


class Module:
    """A part of a network. A subclass keeps its pieces as attributes, and defines `forward`."""

    def __call__(self, x):
        return self.forward(x)

    def parameters(self):
        """A list of the tensors that require a gradient, each once.

        It looks in attributes that are a Tensor, a Module, or a list of those.
        """
        raise NotImplementedError


class Linear(Module):
    def __init__(self, n_in, n_out, rng):
        """Make the parameters `weight`, of shape (n_in, n_out), and `bias`, of shape (n_out,).

        The NumPy Generator `rng` draws the weights from a normal distribution with mean 0 and
        standard deviation sqrt(2 / n_in). The biases are 0.
        """
        raise NotImplementedError

    def forward(self, x):
        """Turn a batch of shape (rows, n_in) into one of shape (rows, n_out)."""
        raise NotImplementedError


def cross_entropy(logits, labels):
    """The mean over the rows of -log(the probability of the right class), a Tensor of shape ().

    `logits` is a Tensor of shape (rows, classes), and `labels` a NumPy array of one class for each
    row. Raises ValueError if there are too many or too few labels, or one is out of range.
    """
    raise NotImplementedError


class Adam:
    def __init__(self, parameters, lr=1e-3, beta1=0.9, beta2=0.999, eps=1e-8):
        self.parameters = parameters
        self.lr, self.beta1, self.beta2, self.eps = lr, beta1, beta2, eps
        self.m = {p: Tensor(np.zeros(p.shape)) for p in parameters}  # the average gradient
        self.v = {p: Tensor(np.zeros(p.shape)) for p in parameters}  # the average of its square
        self.t = dict.fromkeys(parameters, 0)  # how many steps each has taken

    def zero_grad(self):
        """Forget the gradients: set each to None, which also frees its memory."""
        raise NotImplementedError

    def step(self):
        """Move each parameter that has a gradient, by writing into the array that it has."""
        raise NotImplementedError
