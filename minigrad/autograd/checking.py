"""Is a gradient right? Nudge each input, and see whether the output moves as backward says.

The outputs are weighted by a random upstream gradient and added. Weighting by ones would miss a
backward that ignores its upstream gradient, or hands it to the wrong element.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core import Tensor
from ..core.dtypes import float64
from ..core.layout import broadcasts_to
from ..ops.creation import tensor
from .gradients import listed, pull_back
from .modes import enable_grad

ROWS_SHOWN = 12  # in the table of an error, the wrong elements first

# A pattern in the errors is named only if chance would seldom have made it.
SHORTEST_RIGHT_START = 4  # elements that are right before the rest go wrong
MOSTLY = 0.9  # of that rest must be wrong: a few may be right by accident
FEWEST_RIGHT = 8  # elements whose inputs all lie on one side of a threshold


class GradcheckError(RuntimeError):
    """Backward and finite differences disagree."""


def _floats(result: Any) -> list[Tensor]:
    return [y for y in listed("gradcheck", result) if y.is_floating_point()]


def _upstream(y: Tensor, seed: int) -> np.ndarray:
    """The same weights every time, of either sign and never near zero."""
    draw = np.random.default_rng(seed)
    sizes = draw.uniform(0.5, 1.5, y.shape)
    signs = draw.choice([-1, 1], y.shape)
    return sizes * signs


def _requires_grad(x: Any) -> bool:
    return getattr(x, "requires_grad", False)


def analytic(
    func: Callable[..., Any], inputs: Sequence[Any], create_graph: bool = False, seed: int = 0
) -> list[Tensor]:
    """Backward's gradient of the weighted sum, for each input that requires one."""
    xs = [x for x in inputs if _requires_grad(x)]
    ys = _floats(func(*inputs))
    v = []
    for i, y in enumerate(ys):
        weights = _upstream(y, seed + i)
        v.append(tensor(weights, dtype=y.dtype, device=y.device))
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
        pairs = zip(outputs(index, eps), outputs(index, -eps))
        for k, (above, below) in enumerate(pairs):
            moved = above._download() - below._download()
            slopes[index] += (_upstream(above, k) * moved).sum() / (2 * eps)
    return slopes


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Compare backward with central differences, for the float64 inputs that require grad."""
    inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    wanted = [i for i, x in enumerate(inputs) if _requires_grad(x)]
    if not wanted or any(inputs[i].dtype is not float64 for i in wanted):
        why = "in float32, rounding drowns the differences"
        raise ValueError(f"gradcheck: give float64 inputs with requires_grad=True; {why}")
    # Each gets a leaf of its own, even if one tensor was given twice.
    for i in wanted:
        inputs[i] = inputs[i].detach().requires_grad_()
    for i, gradient in zip(wanted, analytic(func, inputs)):
        ours = gradient._download()
        true = numeric(func, inputs, i, eps)
        right = np.abs(ours - true) <= atol + rtol * np.abs(true)
        if right.all():
            continue
        if not raise_exception:
            return False
        diagnosis = diagnose(ours, true, right, func, inputs, i)
        table = _table(inputs, i, ours, true, right)
        raise GradcheckError(f"the gradient of input {i} is wrong: {diagnosis}\n{table}")
    return True


def gradgradcheck(func: Callable[..., Any], inputs: Any, **options: Any) -> bool:
    """`gradcheck` of the gradient: checks second derivatives."""

    def curved(*xs: Any) -> list[Tensor]:
        # Squaring makes the upstream gradient depend on the inputs too, so that path is checked.
        return [y + y * y / 4 for y in _floats(func(*xs))]

    def gradient(*xs: Any) -> list[Tensor]:
        return analytic(curved, xs, create_graph=True, seed=100)  # other weights than gradcheck's

    return gradcheck(gradient, inputs, **options)


def diagnose(
    ours: np.ndarray, true: np.ndarray, right: np.ndarray, func: Any, inputs: Any, i: int | None
) -> str:
    """What an error looks like, in a result of `func` or in the gradient of its input `i`."""
    wrong = ~right
    if not np.isfinite(ours[wrong]).all():
        return "it is NaN or infinite"
    hint = ""
    x = None
    if i is not None:
        if _ignores_upstream(ours, func, inputs, i):
            return "it does not depend on the upstream gradient. Is a factor `g` missing?"
        shape = _floats(func(*inputs))[0].shape
        if shape != ours.shape and broadcasts_to(ours.shape, shape):
            hint = ". If that input was broadcast, is its gradient summed over the copies?"
        x = inputs[i]._download()
    factor = _constant_factor(ours, true)
    if factor:
        return factor + hint
    return _where_wrong(right, x) or f"{wrong.sum()} of its {wrong.size} elements are wrong{hint}"


def _ignores_upstream(ours: np.ndarray, func: Any, inputs: Any, i: int) -> bool:
    if not ours.any():
        return False
    place = sum(map(_requires_grad, inputs[:i]))
    with_other_weights = analytic(func, inputs, seed=1)[place]
    return np.array_equal(ours, with_other_weights._download())


def _constant_factor(ours: np.ndarray, true: np.ndarray) -> str:
    """Whether `ours` is a multiple of `true`, by least squares."""
    squares = (1.0 * true * true).sum()
    factor = (1.0 * ours * true).sum() / max(squares, 1e-300)
    if not np.allclose(ours, factor * true, rtol=1e-3, atol=1e-6):
        return ""
    if round(factor, 3) == 0:
        return "it is zero"
    if round(factor, 3) == -1:
        return "its sign is wrong"
    return f"it is off by a constant factor of {factor:.4g}"


def _where_wrong(right: np.ndarray, x: np.ndarray | None) -> str:
    """A pattern in the places of the wrong elements, or in their inputs `x`."""
    wrong = ~right
    first = int(wrong.argmax())
    if first >= SHORTEST_RIGHT_START and wrong.ravel()[first:].mean() > MOSTLY:
        return f"it is right for the first {first} elements, and wrong from there on"
    if x is not None and right.sum() >= FEWEST_RIGHT:
        for name, measure in ("x", x), ("-x", -x), ("|x|", abs(x)):
            threshold = measure[right].max()
            if measure[wrong].min() > threshold:
                return f"it is wrong only for inputs with {name} > {threshold:.3g}"
    inner = tuple(slice(1, -1) if n > 2 else slice(None) for n in right.shape)
    if right[inner].size > 2 and right[inner].all():
        return "it is wrong only at the edges"
    return ""


def _table(inputs: list[Any], i: int, ours: np.ndarray, true: np.ndarray, right: Any) -> str:
    x = inputs[i]._download()
    lines = [f"  input {n} = {each!r}" for n, each in enumerate(inputs)]
    lines.append(f"{'element':>12} {'value':>14} {'analytic':>14} {'numeric':>14}")
    wrong_first = sorted(np.ndindex(x.shape), key=lambda at: bool(right[at]))
    for at in wrong_first[:ROWS_SHOWN]:
        row = f"{list(at)!s:>12} {x[at]:14.6g} {ours[at]:14.6g} {true[at]:14.6g}"
        if not right[at]:
            row += "  <- wrong"
        lines.append(row)
    return "\n".join(lines)
