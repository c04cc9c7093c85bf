"""Property tests for differentiable functions: the tools that minigrad's own tests use.

    check_gradients(lambda a, b: a * b.tanh(), broadcastable(2))

Hypothesis draws shapes, strides and values, and shrinks a failure to the smallest it can find.
What it draws is a matter of luck, so `check_gradients` also has the strategies here give a few
fixed examples, with the longest side and every value.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .autograd.checking import GradcheckError, analytic, diagnose, gradcheck, gradgradcheck
from .autograd.gradients import listed
from .autograd.modes import enable_grad
from .core import Tensor, dtypes
from .devices import get_device
from .ops.creation import tensor
from .scopes import Observer
from .tools.extras import require
from .tools.kernel import WrongPointer

__all__ = ["arrays", "broadcastable", "check", "check_gradients", "shapes", "to_tensor"]

hypothesis = require("hypothesis", "test")
st = require("hypothesis.strategies", "test")
hnp = require("hypothesis.extra.numpy", "test")

LONG = 259  # past the largest work-group that every device has, and a multiple of no vector
STEPS = 256  # of the grid of values, from `low` to `high`
SEED = 0

# Each row is a shape for the first array, a shape for any others, and whether they are strided.
_ALWAYS_TRIED = [
    ((LONG,), (LONG,), False),
    ((LONG, 1), (1,), True),
    ((2, 3, 4), (3, 1), True),
    ((4, 1), (2, 4, 3), False),
    ((), (), False),
]


class _Fixed(NamedTuple):
    """What the strategies give in place of a draw."""

    first: tuple[int, ...]
    others: tuple[int, ...]
    is_strided: bool
    rng: np.random.Generator


_fixed: ContextVar[_Fixed | None] = ContextVar("fixed example", default=None)


def shapes(min_dims: int = 0, max_dims: int = 3, min_side: int = 1, max_side: int = 4) -> Any:
    """A strategy for small shapes."""

    def chosen(drawn: tuple[int, ...]) -> tuple[int, ...]:
        fixed = _fixed.get()
        if fixed is None:
            return drawn
        padded = (1,) * (min_dims - len(fixed.first)) + fixed.first
        return _within(padded[:max_dims], min_side, max_side)

    sides = {"min_side": min_side, "max_side": max_side}
    return hnp.array_shapes(min_dims=min_dims, max_dims=max_dims, **sides).map(chosen)


def _within(shape: tuple[int, ...], min_side: int, max_side: int) -> tuple[int, ...]:
    """A fixed shape, fitted to bounds. Its long side becomes the longest that they allow."""
    sides = [max_side if side == LONG else side for side in shape]
    return tuple(min(max(side, min_side), max_side) for side in sides)


def _stretched(groups: Any) -> Any:
    """From a strategy for lists of shapes that broadcast, one that may lengthen a dimension."""

    def build(draw: Any) -> list[tuple[int, ...]]:
        group = draw(groups)
        if not any(group) or draw(st.integers(0, 4)) < 4:
            return group
        dim = -draw(st.integers(1, max(map(len, group))))
        side = min(draw(st.integers(5, 600)), LONG)
        longest = max(shape[dim] for shape in group if len(shape) >= -dim)
        others = 2 if side < 40 else 1  # finite differences visit every element
        dims = [enumerate(shape, -len(shape)) for shape in group]
        return [tuple(side if p == (dim, longest) else min(p[1], others) for p in s) for s in dims]

    return st.composite(build)()


def arrays(shape: Any = None, low: float = -2.0, high: float = 2.0) -> Any:
    """A strategy for float64 NumPy arrays of a shape, or of a strategy for shapes.

    By default most sides are up to 4, but now and then one is longer than a work-group.
    Their dimensions lie in memory in any order, with or without gaps. The values are on a grid of
    256 steps from `low` to `high`, so that two of them are either equal or clearly apart.
    """

    def size_of(draw: Any, fixed: _Fixed | None) -> tuple[int, ...]:
        if shape is not None:
            return shape if isinstance(shape, tuple) else draw(shape)
        if fixed:
            return fixed.first
        return draw(_stretched(st.tuples(shapes())))[0]

    def build(draw: Any) -> np.ndarray:
        fixed = _fixed.get()
        size = size_of(draw, fixed)
        if fixed:
            steps = fixed.rng.permutation(STEPS + 1)
            order = list(range(len(size)))[:: -1 if fixed.is_strided else 1]
            gap = 2 if fixed.is_strided else 1
        else:
            middle = STEPS // 2 if low < 0 < high else 0  # failures shrink towards here
            grid = st.integers(-middle, STEPS - middle)
            count = min(math.prod(size), 67)  # a prime: its repeats are out of step with any vector
            steps = middle + draw(hnp.arrays(int, count, elements=grid, fill=st.nothing()))
            order = draw(st.permutations(range(len(size))))
            gap = draw(st.integers(1, 2))
        memory = np.zeros([size[d] for d in order] + [gap])
        out = memory[..., 0].transpose(np.argsort(order))
        out[...] = low + (high - low) * np.resize(steps, size) / STEPS
        return out

    return st.composite(build)()


def broadcastable(
    count: int, low: float = -2.0, high: float = 2.0, max_side: int | None = None
) -> Any:
    """A strategy for tuples of `count` arrays whose shapes broadcast together.

    Without a `max_side`, their sides are those of `arrays`.
    """
    together = hnp.mutually_broadcastable_shapes(
        num_shapes=count, max_dims=3, max_side=max_side or 4
    )
    groups = together.map(lambda drawn: drawn.input_shapes)
    groups = groups if max_side else _stretched(groups)

    def filled(group: Sequence[tuple[int, ...]]) -> Any:
        fixed = _fixed.get()
        if fixed:
            group = [fixed.first] + [fixed.others] * (count - 1)
            group = [_within(shape, 1, max_side or LONG) for shape in group]
        return st.tuples(*(arrays(shape, low, high) for shape in group))

    return groups.flatmap(filled)


def to_tensor(array: np.ndarray, dtype: Any = None, device: Any = None) -> Tensor:
    """A tensor with the values of `array`, and its order and gaps in memory."""
    order = sorted(range(array.ndim), key=lambda d: -array.strides[d])
    packed = np.ascontiguousarray(array.transpose(order)).reshape([array.shape[d] for d in order])
    has_gaps = min(array.strides, default=0) > array.itemsize
    memory = tensor(np.stack([packed] * (1 + has_gaps), -1), dtype=dtype, device=device)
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
        return [y._download() for y in [*listed("check", f(*xs)), *analytic(f, xs)]]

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
        message = f"{what} is wrong (float32 differs from float64)"
        _assert_close(ours, theirs, 1e-4, message, (function, narrow, i))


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
        raise AssertionError(f"{message}: {diagnose(ours, theirs, right, *of)}\n  {values}")


def check_gradients(
    function: Callable[..., Any], inputs: Any = None, reference: Callable[..., Any] | None = None,
    order: int = 1, examples: int = 30, twin: Callable[..., Any] | None = None,
) -> None:  # fmt: skip
    """`check` on `examples` draws from `inputs`, a strategy for an array or a tuple of arrays.

    A few fixed examples come first, whatever is drawn. A failure says what is wrong, judged on the
    richest input that fails, and then shows the smallest.
    """
    strategy = arrays() if inputs is None else inputs
    searched = max(3 * examples, 60)

    def failure(drawn: Any) -> Exception | None:
        try:
            return check(function, _several(drawn), reference, order, twin=twin)
        except Exception as error:
            return error

    def gradient_is_right(drawn: Any) -> None:
        """Fails only in the way that was found first, which a smaller input may hide."""
        if (error := failure(drawn)) and _kind(error) == _kind(found):
            if isinstance(error, (AssertionError, GradcheckError)):
                error.args = ("\n".join(str(found).splitlines()[:1] + str(error).splitlines()[1:]),)
            raise error

    draws = _draws(strategy, searched)
    rich = [*_fixed_examples(strategy), max(draws, key=_variety)]
    rich.sort(key=_variety, reverse=True)
    for drawn in [*rich, *draws[: examples - 1]]:
        found = failure(drawn)
        if found:
            _search(gradient_is_right, strategy, searched, ["generate", "shrink"])
            raise found


def _search(test: Callable[[Any], None], strategy: Any, count: int, phases: list[str]) -> None:
    settings = hypothesis.settings(
        max_examples=count, deadline=None, database=None, phases=phases,
        report_multiple_bugs=False, suppress_health_check=list(hypothesis.HealthCheck),
    )  # fmt: skip
    given = hypothesis.given(strategy)
    hypothesis.seed(SEED)(settings(given(test)))()


def _draws(strategy: Any, count: int) -> list[Any]:
    draws: list[Any] = []
    _search(lambda drawn: draws.append(drawn), strategy, count, ["generate"])
    return draws


def _fixed_examples(strategy: Any) -> list[Any]:
    """They pass through `strategy`, so whatever it maps, joins or filters still holds."""
    examples = []
    for i, row in enumerate(_ALWAYS_TRIED):
        token = _fixed.set(_Fixed(*row, np.random.default_rng(i)))
        try:
            with suppress(hypothesis.errors.Unsatisfiable):  # a filter has ruled this one out
                examples += _draws(strategy, 1)
        finally:
            _fixed.reset(token)
    return examples


def _kind(error: Any) -> tuple[type, str]:
    return type(error), str(error).partition(":")[0]


def _variety(drawn: Any) -> int:
    return sum(x.size + len(np.unique(x)) for x in _several(drawn) if type(x) is np.ndarray)
