"""Property tests for differentiable functions: the tools that minigrad's own tests use.

    check_gradients(lambda a, b: a * b.tanh(), broadcastable(2))

Hypothesis draws shapes, strides and values, and shrinks a failure to the smallest it can find.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .autograd.checking import analytic, gradcheck, gradgradcheck
from .autograd.gradients import listed
from .autograd.modes import enable_grad
from .core import Tensor, dtypes
from .devices import get_device
from .ops.creation import tensor
from .tools.extras import require

__all__ = ["arrays", "broadcastable", "check", "check_gradients", "shapes", "to_tensor"]

hypothesis = require("hypothesis", "test")
st = require("hypothesis.strategies", "test")
hnp = require("hypothesis.extra.numpy", "test")


def shapes(min_dims: int = 0, max_dims: int = 3, min_side: int = 1, max_side: int = 4) -> Any:
    """A strategy for small shapes."""
    sides = {"min_side": min_side, "max_side": max_side}
    return hnp.array_shapes(min_dims=min_dims, max_dims=max_dims, **sides)


def arrays(shape: Any = None, low: float = -2.0, high: float = 2.0) -> Any:
    """A strategy for float64 NumPy arrays of a shape, or of a strategy for shapes.

    Their dimensions lie in memory in any order, with or without gaps. The values are on a grid of
    256 steps from `low` to `high`, so that two of them are either equal or clearly apart.
    """

    def build(draw: Any) -> np.ndarray:
        size = shape if isinstance(shape, tuple) else draw(shapes() if shape is None else shape)
        middle = 128 if low < 0 < high else 0  # failures shrink towards here
        grid = st.integers(-middle, 256 - middle)
        steps = draw(hnp.arrays(int, size, elements=grid, fill=st.nothing()))
        order, gap = draw(st.permutations(range(len(size)))), draw(st.integers(1, 2))
        memory = np.zeros([size[d] for d in order] + [gap])
        out = memory[..., 0].transpose(np.argsort(order))
        out[...] = low + (high - low) * (steps + middle) / 256
        return out

    return st.composite(build)()


def broadcastable(count: int, low: float = -2.0, high: float = 2.0) -> Any:
    """A strategy for tuples of `count` arrays whose shapes broadcast together."""
    together = hnp.mutually_broadcastable_shapes(num_shapes=count, max_dims=3, max_side=4)
    return together.flatmap(lambda s: st.tuples(*(arrays(x, low, high) for x in s.input_shapes)))


def to_tensor(array: np.ndarray, dtype: Any = None, device: Any = None) -> Tensor:
    """A tensor with the values of `array`, and its order and gaps in memory."""
    order = sorted(range(array.ndim), key=lambda d: -array.strides[d])
    dense = np.ascontiguousarray(array.transpose(order)).reshape([array.shape[d] for d in order])
    has_gaps = min(array.strides, default=0) > array.itemsize
    memory = tensor(np.stack([dense] * (1 + has_gaps), -1), dtype=dtype, device=device)
    return memory[..., 0].permute(np.argsort(order).tolist()).detach()


@enable_grad()
def check(
    function: Callable[..., Any], inputs: Sequence[Any],
    reference: Callable[..., Any] | None = None, order: int = 1, device: Any = None,
    twin: Callable[..., Any] | None = None,
) -> None:  # fmt: skip
    """Check `function` at one input, a sequence of NumPy arrays. The floating ones get gradients.

    1. In float64, the result matches `reference`, a NumPy function, if there is one.
    2. The gradient matches central differences; with `order=2`, so does the gradient's gradient.
    3. In float32, the result and the gradient match those of float64.

    On a device without float64, the first two run on the NumPy device. For a function that runs
    only in float32, such as one with a `float` Kernel, give a float64 `twin` for those two.
    """
    device = get_device(device)

    def made(x: Any, dtype: Any, where: Any) -> Any:
        if isinstance(x, np.ndarray) and x.dtype.kind == "f":
            return to_tensor(x, dtype, where).requires_grad_()
        return to_tensor(x, None, where) if isinstance(x, np.ndarray) else x

    def outcome(f: Callable[..., Any], xs: list[Any]) -> list[np.ndarray]:
        return [y.numpy() for y in [*listed("check", f(*xs)), *analytic(f, xs)]]

    wide = [made(x, dtypes.float64, device if device.has_float64 else "numpy") for x in inputs]
    twin = twin or function
    exact = outcome(twin, wide)
    if reference is not None:
        for ours, theirs in zip(exact, _several(reference(*inputs))):
            _assert_close(ours, np.asarray(theirs), 1e-9, "the result differs from the reference")
    if any(getattr(x, "requires_grad", False) for x in wide):
        gradcheck(twin, wide, atol=1e-6, rtol=1e-5)
        if order > 1:
            gradgradcheck(twin, wide, atol=1e-5, rtol=1e-4)
    narrow = [made(x, dtypes.float32, device) for x in inputs]
    for ours, theirs in zip(outcome(function, narrow), exact, strict=True):
        _assert_close(ours, theirs, 1e-4, "float32 differs from float64")


def _several(x: Any) -> Sequence[Any]:
    return x if isinstance(x, (tuple, list)) else [x]


def _assert_close(ours: np.ndarray, theirs: np.ndarray, tolerance: float, message: str) -> None:
    if ours.shape != theirs.shape:
        raise AssertionError(f"{message}: shape {ours.shape}, expected {theirs.shape}")
    size = np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=1.0)
    np.testing.assert_allclose(ours, theirs, tolerance, tolerance * size, err_msg=message)


def check_gradients(
    function: Callable[..., Any], inputs: Any = None, reference: Callable[..., Any] | None = None,
    order: int = 1, examples: int = 30, twin: Callable[..., Any] | None = None,
) -> None:  # fmt: skip
    """`check` on `examples` draws from `inputs`, a strategy for an array or a tuple of arrays.

    The draws are the same on every run. A failure shows the smallest input that still fails.
    """

    @hypothesis.settings(
        max_examples=examples, deadline=None, derandomize=True, database=None,
        report_multiple_bugs=False, suppress_health_check=list(hypothesis.HealthCheck),
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
    )  # fmt: skip
    @hypothesis.given(arrays() if inputs is None else inputs)
    def gradient_is_right(drawn: Any) -> None:
        check(function, _several(drawn), reference, order, twin=twin)

    gradient_is_right()
