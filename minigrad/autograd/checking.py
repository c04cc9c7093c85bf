"""Is a gradient right? Nudge each input, and see whether the output moves as backward says.

The outputs are weighted by a random upstream gradient and added. Weighting by ones would miss a
backward that ignores its upstream gradient, or hands it to the wrong element.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core import Tensor, layout
from ..core.dtypes import float64
from ..ops.creation import tensor
from .gradients import listed, pull_back
from .modes import enable_grad


class GradcheckError(RuntimeError):
    """Backward and finite differences disagree."""


def _floats(result: Any) -> list[Tensor]:
    return [y for y in listed("gradcheck", result) if y.is_floating_point()]


def _upstream(y: Tensor, seed: int) -> np.ndarray:
    """The same weights every time, of either sign and never near zero."""
    draw = np.random.default_rng(seed)
    return draw.uniform(0.5, 1.5, y.shape) * draw.choice([-1, 1], y.shape)


def analytic(
    func: Callable[..., Any], inputs: Sequence[Any], create_graph: bool = False, seed: int = 0
) -> list[Tensor]:
    """Backward's gradient of the weighted sum, for each input that requires one."""
    xs = [x for x in inputs if getattr(x, "requires_grad", False)]
    ys = _floats(func(*inputs))
    v = [tensor(_upstream(y, seed + i), dtype=y.dtype, device=y.device) for i, y in enumerate(ys)]
    return pull_back(ys, xs, v, create_graph)


def numeric(func: Callable[..., Any], inputs: Sequence[Any], i: int, eps: float) -> np.ndarray:
    """The same gradient for input i, by central differences: (f(x + h) - f(x - h)) / 2h."""
    x = inputs[i]._download()

    def outputs(index: tuple[int, ...], step: float) -> list[Tensor]:
        nudged = x.copy()
        nudged[index] += step
        changed = tensor(nudged, device=inputs[i].device, requires_grad=True)
        return _floats(func(*inputs[:i], changed, *inputs[i + 1 :]))

    slopes = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        for k, (above, below) in enumerate(zip(outputs(index, eps), outputs(index, -eps))):
            moved = above._download() - below._download()
            slopes[index] += (_upstream(above, k) * moved).sum() / (2 * eps)
    return slopes


@enable_grad()
def gradcheck(
    func: Callable[..., Any], inputs: Any, *, eps: float = 1e-6, atol: float = 1e-5,
    rtol: float = 1e-3, raise_exception: bool = True,
) -> bool:  # fmt: skip
    """Compare backward with central differences, for the float64 inputs that require grad."""
    inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    wanted = [i for i, x in enumerate(inputs) if getattr(x, "requires_grad", False)]
    if not wanted or any(inputs[i].dtype is not float64 for i in wanted):
        why = "in float32, rounding drowns the differences"
        raise ValueError(f"gradcheck: give float64 inputs with requires_grad=True; {why}")
    # Each gets a leaf of its own, even if one tensor was given twice.
    inputs = [x.detach().requires_grad_() if i in wanted else x for i, x in enumerate(inputs)]
    for i, gradient in zip(wanted, analytic(func, inputs)):
        ours, true = gradient._download(), numeric(func, inputs, i, eps)
        right = np.abs(ours - true) <= atol + rtol * np.abs(true)
        if not right.all():
            if raise_exception:
                looks = likeness(ours, true, right, func, inputs, i)
                table = _table(inputs, i, ours, true, right)
                raise GradcheckError(f"the gradient of input {i} is wrong: {looks}\n{table}")
            return False
    return True


def gradgradcheck(func: Callable[..., Any], inputs: Any, **options: Any) -> bool:
    """`gradcheck` of the gradient: checks second derivatives."""

    def gradient(*xs: Any) -> list[Tensor]:
        # Squaring makes the upstream gradient depend on the inputs too, so that path is checked.
        return analytic(lambda *a: [y + y * y / 4 for y in _floats(func(*a))], xs, True, seed=100)

    return gradcheck(gradient, inputs, **options)


def likeness(
    ours: np.ndarray, true: np.ndarray, right: np.ndarray, func: Any, inputs: Any, i: int | None
) -> str:
    """What an error looks like, in a result of `func` or in the gradient of its input `i`."""
    wrong, hint = ~right, ""
    if not np.isfinite(ours[wrong]).all():
        return "it is NaN or infinite"
    if i is not None:
        place = sum(getattr(x, "requires_grad", False) for x in inputs[:i])
        if ours.any() and np.array_equal(ours, analytic(func, inputs, seed=1)[place]._download()):
            return "it does not depend on the upstream gradient. Is a factor `g` missing?"
        shape = _floats(func(*inputs))[0].shape
        if shape != ours.shape and layout.broadcasts_to(ours.shape, shape):
            hint = ". If that input was broadcast, is its gradient summed over the copies?"
    factor = (1.0 * ours * true).sum() / max((1.0 * true * true).sum(), 1e-300)
    if np.allclose(ours, factor * true, 1e-3, 1e-6):
        named = {0: "it is zero", -1: "its sign is wrong"}
        return named.get(round(factor, 3), f"it is off by a constant factor of {factor:.4g}") + hint
    inner = tuple(slice(1, -1) if n > 2 else slice(None) for n in ours.shape)
    if (first := int(wrong.argmax())) > 3 and wrong.ravel()[first:].mean() > 0.9:
        return f"it is right for the first {first} elements, and wrong from there on"
    x = None if i is None or right.sum() < 8 else inputs[i]._download()
    for name, by in () if x is None else (("x", x), ("-x", -x), ("|x|", abs(x))):
        if by[wrong].min() > by[right].max():
            return f"it is wrong only for inputs with {name} > {by[right].max():.3g}"
    if right[inner].size > 2 and right[inner].all():
        return "it is wrong only at the edges"
    return f"{wrong.sum()} of its {wrong.size} elements are wrong{hint}"


def _table(inputs: list[Any], i: int, ours: np.ndarray, true: np.ndarray, right: Any) -> str:
    x = inputs[i]._download()
    lines = [f"  input {n} = {each!r}" for n, each in enumerate(inputs)]
    lines.append(f"{'element':>12} {'value':>14} {'analytic':>14} {'numeric':>14}")
    for at in sorted(np.ndindex(x.shape), key=lambda at: bool(right[at]))[:12]:
        row = f"{list(at)!s:>12} {x[at]:14.6g} {ours[at]:14.6g} {true[at]:14.6g}"
        lines.append(row if right[at] else row + "  <- wrong")
    return "\n".join(lines)
