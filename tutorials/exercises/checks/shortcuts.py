"""What an answer may not call, where the exercise is to write a backward rule by hand."""

import minigrad as mg

DIFFERENTIATING = (
    mg.Tensor.backward,
    mg.autograd.grad,
    "minigrad.autograd.functional",
    "minigrad.autograd.forward",
    "minigrad.func",
    "minigrad.core.engine",
)
