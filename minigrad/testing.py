"""Property tests for differentiable functions: the tools that minigrad's own tests use.

    check_gradients(lambda a, b: a * b.tanh(), broadcastable(2))

Hypothesis draws shapes, strides and values, and shrinks a failure to the smallest it can find.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .autograd.checking import GradcheckError, analytic, gradcheck, gradgradcheck, likeness
from .autograd.gradients import listed
from .autograd.modes import enable_grad
from .core import Observer, Tensor, dtypes
from .devices import get_device
from .ops.creation import tensor
from .tools.extras import require
from .tools.kernel import WrongPointer

__all__ = ["arrays", "broadcastable", "check", "check_gradients", "shapes", "to_tensor"]

hypothesis = require("hypothesis", "test")
st = require("hypothesis.strategies", "test")
hnp = require("hypothesis.extra.numpy", "test")

LONG = 259  # past the largest work-group that every device has, and a multiple of no vector


def shapes(
    min_dims: int = 0, max_dims: int = 3, min_side: int = 1, max_side: int | None = None
) -> Any:
    """A strategy for shapes. Without a `max_side` most sides are up to 4, but now and then one is
    longer than a vector or a work-group."""
    small = hnp.array_shapes(
        min_dims=min_dims, max_dims=max_dims, min_side=min_side, max_side=max_side or 4
    )
    return (
        small
        if max_side
        else _stretched(small.map(lambda shape: [shape]), min_side).map(lambda each: each[0])
    )


def _stretched(groups: Any, least: int = 1) -> Any:
    """From a strategy for lists of shapes that broadcast, one that may lengthen a dimension."""

    def build(draw: Any) -> list[tuple[int, ...]]:
        group = draw(groups)
        if not any(group) or draw(st.integers(0, 4)) < 4:
            return group
        dim, side = (
            -draw(st.integers(1, max(map(len, group)))),
            min(draw(st.integers(5, 600)), LONG),
        )
        longest = max(shape[dim] for shape in group if len(shape) >= -dim)
        others = max(least, 2 if side < 40 else 1)  # finite differences visit every element
        return [
            tuple(
                side if (d, n) == (dim, longest) else min(n, others)
                for d, n in enumerate(shape, -len(shape))
            )
            for shape in group
        ]

    return st.composite(build)()


def arrays(shape: Any = None, low: float = -2.0, high: float = 2.0) -> Any:
    """A strategy for float64 NumPy arrays of a shape, or of a strategy for shapes.

    Their dimensions lie in memory in any order, with or without gaps. The values are on a grid of
    256 steps from `low` to `high`, so that two of them are either equal or clearly apart.
    """

    def build(draw: Any) -> np.ndarray:
        size = shape if isinstance(shape, tuple) else draw(shapes() if shape is None else shape)
        middle = 128 if low < 0 < high else 0  # failures shrink towards here
        grid = st.integers(-middle, 256 - middle)
        steps = draw(hnp.arrays(int, min(math.prod(size), 67), elements=grid, fill=st.nothing()))
        steps = np.resize(steps, size)  # a long array repeats itself, out of step with any vector
        order, gap = draw(st.permutations(range(len(size)))), draw(st.integers(1, 2))
        memory = np.zeros([size[d] for d in order] + [gap])
        out = memory[..., 0].transpose(np.argsort(order))
        out[...] = low + (high - low) * (steps + middle) / 256
        return out

    return st.composite(build)()


def broadcastable(
    count: int, low: float = -2.0, high: float = 2.0, max_side: int | None = None
) -> Any:
    """A strategy for tuples of `count` arrays whose shapes broadcast together."""
    together = hnp.mutually_broadcastable_shapes(
        num_shapes=count, max_dims=3, max_side=max_side or 4
    )
    groups = together.map(lambda drawn: drawn.input_shapes)
    groups = groups if max_side else _stretched(groups)
    return groups.flatmap(lambda group: st.tuples(*(arrays(x, low, high) for x in group)))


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
    One with a `double` Kernel is spared the third. A Kernel may not write past its tensors.
    """
    device = get_device(device)

    def made(x: Any, dtype: Any, where: Any) -> Any:
        if isinstance(x, np.ndarray) and x.dtype.kind == "f":
            return to_tensor(x, dtype, where).requires_grad_()
        return to_tensor(x, None, where) if isinstance(x, np.ndarray) else x

    def outcome(f: Callable[..., Any], xs: list[Any]) -> list[np.ndarray]:
        return [y.numpy() for y in [*listed("check", f(*xs)), *analytic(f, xs)]]

    wide = [made(x, dtypes.float64, device if device.has_float64 else "numpy") for x in inputs]
    narrow = [made(x, dtypes.float32, device) for x in inputs]
    varied = [i for i, x in enumerate(wide) if getattr(x, "requires_grad", False)]
    with _Guard():
        try:
            exact = outcome(twin or function, wide)
        except WrongPointer as error:
            advice = "Finite differences need float64: pass twin=, the same in tensor operations"
            raise TypeError(f"{error}. {advice}") from None
        try:
            rough = outcome(function, narrow)
        except WrongPointer:  # a `double` kernel
            rough = outcome(function, narrow := wide)
    for ours, theirs in zip(exact, _several(reference(*inputs)) if reference else ()):
        _assert_close(ours, np.asarray(theirs), 1e-9, "the result differs from the reference")
    if varied:
        gradcheck(twin or function, wide, atol=1e-6, rtol=1e-5)
        if order > 1:
            gradgradcheck(twin or function, wide, atol=1e-5, rtol=1e-4)
    whose: list[Any] = [None] * (len(exact) - len(varied)) + varied
    for ours, theirs, i in zip(rough, exact, whose, strict=True):
        what = "forward" if i is None else f"forward is right, but the gradient of input {i}"
        _assert_close(
            ours,
            theirs,
            1e-4,
            f"{what} is wrong (float32 differs from float64)",
            (function, narrow, i),
        )


class _Guard(Observer):
    guards_kernels = True  # see tools/kernel.py


def _several(x: Any) -> Sequence[Any]:
    return x if isinstance(x, (tuple, list)) else [x]


def _assert_close(
    ours: Any, theirs: Any, tolerance: float, message: str, of: Any = (None,) * 3
) -> None:
    if ours.shape != theirs.shape:
        raise AssertionError(f"{message}: shape {ours.shape}, expected {theirs.shape}")
    size = np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=1.0)
    right = np.asarray(np.isclose(ours, theirs, tolerance, tolerance * size, equal_nan=True))
    if not right.all():
        values = f"at {np.argwhere(~right)[0]}, got {ours[~right][0]} for {theirs[~right][0]}"
        raise AssertionError(f"{message}: {likeness(ours, theirs, right, *of)}\n  {values}")


def check_gradients(
    function: Callable[..., Any], inputs: Any = None, reference: Callable[..., Any] | None = None,
    order: int = 1, examples: int = 30, twin: Callable[..., Any] | None = None,
) -> None:  # fmt: skip
    """`check` on `examples` draws from `inputs`, a strategy for an array or a tuple of arrays.

    The draws are the same on every run. A failure says what is wrong, judged on the richest input
    that fails, and then shows the smallest.
    """

    def each_draw(test: Callable[[Any], None], phases: list[str]) -> None:
        settings = hypothesis.settings(
            max_examples=max(3 * examples, 60), deadline=None, database=None, phases=phases,
            report_multiple_bugs=False, suppress_health_check=list(hypothesis.HealthCheck),
        )  # fmt: skip
        given = hypothesis.given(arrays() if inputs is None else inputs)
        hypothesis.seed(0)(settings(given(test)))()

    def failure(drawn: Any) -> Exception | None:
        try:
            return check(function, _several(drawn), reference, order, twin=twin)
        except Exception as error:
            return error

    def gradient_is_right(drawn: Any) -> None:
        """Fails only in the way that was found first, which a smaller input may hide."""
        if (error := failure(drawn)) and (type(error), str(error).split(":")[0]) == (
            type(found),
            str(found).split(":")[0],
        ):
            if isinstance(error, (AssertionError, GradcheckError)):
                error.args = ("\n".join(str(found).splitlines()[:1] + str(error).splitlines()[1:]),)
            raise error

    draws: list[Any] = []
    each_draw(lambda drawn: draws.append(drawn), ["generate"])
    richest = max(
        draws,
        key=lambda drawn: sum(
            np.size(x) + len(np.unique(x)) for x in _several(drawn) if type(x) is np.ndarray
        ),
    )
    if found := next(filter(None, map(failure, [richest, *draws[: examples - 1]])), None):
        each_draw(gradient_is_right, ["generate", "shrink"])
        raise found
