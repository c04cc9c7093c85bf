"""What a device must get right. Each check runs on it and on the NumPy device, from one seed.

The sizes are small, so that a slow device is soon done. Most are no multiple of a vector or of a
tile, and some are long enough to be split between work-groups.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ... import nn
from ...core import Device, DType, Shape, Tensor
from ...core.dtypes import float32, float64
from ...devices import set_default_device
from ...nn import functional as F
from ...ops.generator import manual_seed
from ...ops.sampling import randint, randn
from ..capture import capture
from . import models

# Of an array's largest number. Adding in another order changes far less, and a lost term far more.
TOLERANCES = {"float32": 1e-4, "float64": 1e-11}
BATCH = 3
STEPS = 4  # enough for `capture` to come to replaying

Check = Callable[[], list[Tensor]]


def _with_gradients(f: Callable[..., Tensor], *shapes: Shape, dtype: DType = float32) -> Check:
    def check() -> list[Tensor]:
        xs = [randn(*shape, dtype=dtype, requires_grad=True) for shape in shapes]
        y = f(*xs)
        y.backward(randn(*y.shape, dtype=dtype))
        return [y.detach(), *(x.grad for x in xs if x.grad is not None)]

    return check


def _integers() -> list[Tensor]:
    n = randint(-1000, 1000, (37, 70))
    return [n // 7, n.sum(1), randn(37, 300).argmax(1)]


def _losses(model: Callable[[int], models.Step], train: Any = models.train) -> list[Tensor]:
    arguments = model(BATCH).args
    return [train(*arguments).detach() for _ in range(STEPS)]


def _depthwise(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(x, weight, padding=1, groups=len(weight))


def _batch_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.batch_norm(x, None, None, weight, bias, training=True)


def _attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


QUICK: dict[str, Check] = {
    "map": _with_gradients(lambda x, row: x * row, (37, 70), (70,)),
    "sum of rows": _with_gradients(lambda x: x.sum(1), (3, 9001)),
    "product": _with_gradients(lambda a, b: a @ b, (67, 131), (131, 75)),
    "index": _with_gradients(lambda x: x[randint(37, (100,))], (37, 70)),
}
CHECKS: dict[str, Check] = {
    **QUICK,
    "tanh, exp, log": _with_gradients(lambda x: x.tanh() / x.exp().log1p(), (37, 70)),
    "transpose": _with_gradients(lambda x: x.T.contiguous(), (190, 201)),
    "sum of columns": _with_gradients(lambda x: x.sum(0), (1100, 37)),
    "maximum": _with_gradients(lambda x: x.amax(1), (37, 300)),
    "cumsum": _with_gradients(lambda x: x.cumsum(1), (5, 1100)),
    "integers, argmax": _integers,
    "deep product": _with_gradients(lambda a, b: a.T @ b, (3001, 9), (3001, 7)),
    "vector times matrix": _with_gradients(lambda a, b: a @ b, (1, 131), (131, 75)),
    "float64": _with_gradients(lambda a, b: (a @ b).tanh(), (19, 5), (5, 21), dtype=float64),
    "softmax": _with_gradients(lambda x: x.softmax(1), (37, 70)),
    "layer norm": _with_gradients(lambda x, w: F.layer_norm(x, (70,), w), (37, 70), (70,)),
    "batch norm": _with_gradients(_batch_norm, (6, 5, 9, 11), (5,), (5,)),
    "convolution": _with_gradients(partial(F.conv2d, stride=2), (2, 5, 13, 15), (7, 5, 3, 3)),
    "depthwise convolution": _with_gradients(_depthwise, (2, 5, 13, 19), (5, 1, 3, 3)),
    "max pooling": _with_gradients(lambda x: F.max_pool2d(x, 2), (2, 5, 13, 19)),
    "attention": _with_gradients(_attention, *[(1, 2, 70, 16)] * 3),
    "LSTM": _with_gradients(lambda x: nn.LSTM(9, 20)(x)[0], (5, 3, 9)),
    "training an MLP": partial(_losses, models.mlp),
    "training a CNN": partial(_losses, models.cnn),
    "training a transformer": partial(_losses, models.transformer),
    "training under capture": lambda: _losses(models.mlp, capture(models.train)),
}


def mistake(check: Check, device: Device) -> str | None:
    """How the device's results differ from NumPy's, if they do. It becomes the default device."""
    expected = _results(check, "numpy")
    found = _results(check, device)
    for ours, theirs in zip(found, expected, strict=True):
        allowed = TOLERANCES.get(theirs.dtype.name, 0) * np.abs(theirs).max()
        is_wrong = ~(np.abs(ours - theirs) <= allowed)  # as a NaN is
        if is_wrong.any():
            example = f"{ours[is_wrong][0]:.9g} should be {theirs[is_wrong][0]:.9g}"
            return f"{is_wrong.sum()} of {theirs.size} numbers differ: {example}"
    return None


def _results(check: Check, device: Device | str) -> list[np.ndarray]:
    set_default_device(device)
    manual_seed(0)
    return [np.atleast_1d(x.numpy()) for x in check()]
