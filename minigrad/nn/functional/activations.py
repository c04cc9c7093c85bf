"""Activations, and dropout."""

import math
from collections.abc import Callable
from typing import Any

from ...core import Elementwise, Tensor, elementwise
from ...ops import elementary as ew
from ...ops import recompute
from ...ops.arguments import floats
from ...ops.creation import positions
from ...ops.dropout import DropoutMask
from ...ops.dropout import dropout as drop
from ...ops.widening import rounded_once

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805


def _applied(function: Callable[[Tensor], Tensor], x: Tensor, inplace: bool) -> Tensor:
    return x.copy_(function(x.clone())) if inplace else function(x)


def _activated(op: Elementwise, x: Tensor, inplace: bool, *numbers: float) -> Tensor:
    if inplace:
        return recompute.activate_in_place(op, x, *numbers)
    return op(x, *numbers)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(input, 0)."""
    return _activated(elementwise.relu, input, inplace)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """The input where it is positive, and elsewhere `negative_slope` times it."""
    out = ew.leak(input > 0, input, negative_slope)
    return input.copy_(out) if inplace else out


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with a learnt slope: one in all, or one for each channel."""
    floats("prelu", input, weight)
    channels = input.shape[1] if input.ndim > 1 else 1
    if weight.shape not in ((), (1,), (channels,)):
        raise RuntimeError(f"prelu: weight {weight.shape} does not fit {channels} channels")
    across = [weight.numel(), *[1] * (input.ndim - 2)] if input.ndim else []
    return ew.leak(input > 0, input, weight.view(across))


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """`clamp`, with no gradient at the limits themselves."""
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val {min_val} is above max_val {max_val}")
    if not input.dtype.is_floating_point:  # integers stay integers
        min_val = input.dtype.number(min_val)
        max_val = input.dtype.number(max_val)
    return _activated(ew.hardtanh, input, inplace, min_val, max_val)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """min(max(input, 0), 6)."""
    return hardtanh(input, 0.0, 6.0, inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """The input where it is positive, and elsewhere alpha (exp(input) - 1)."""
    return _activated(ew.elu, input, inplace, alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, with the constants that keep mean 0 and variance 1 from layer to layer."""
    return _applied(_selu, input, inplace)


@rounded_once
def _selu(x: Tensor) -> Tensor:
    return SELU_SCALE * elu(x, SELU_ALPHA)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """input * sigmoid(input), also called swish."""
    return _activated(ew.silu, input, inplace)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """input * tanh(softplus(input))."""
    return _applied(_mish, input, inplace)


@rounded_once
def _mish(x: Tensor) -> Tensor:
    return x * ew.softplus(x).tanh()


@rounded_once
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta input)) / beta, or the input itself where beta input passes `threshold`."""
    scaled = input * beta
    return input.where(scaled > threshold, ew.softplus(scaled) / beta)


def logsigmoid(input: Tensor) -> Tensor:
    """log(sigmoid(input)), without the underflow."""
    return -ew.softplus(-input)


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return elementwise.tanh(input)


def sigmoid(input: Tensor) -> Tensor:
    """1 / (1 + exp(-input))."""
    return ew.sigmoid(input)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x times the normal distribution function of x, exactly or in its "tanh" form."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"gelu: approximate must be 'none' or 'tanh', got {approximate!r}")
    return _activated(ew.gelu if approximate == "none" else ew.gelu_tanh, input, False)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`elu` with a continuous slope: alpha elu(input / alpha)."""
    if not alpha > 0:
        raise RuntimeError(f"celu: alpha must be positive, got {alpha}")
    return _applied(lambda x: alpha * elu(x / alpha), input, inplace)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A straight line from 0 at -3 to 1 at 3."""
    return _applied(lambda x: relu6(_flat_at_nan(x) + 3) / 6, input, inplace)


def _flat_at_nan(x: Tensor) -> Tensor:
    """The same values, with no gradient where they are NaN."""
    return x.masked_fill(x.isnan(), math.nan)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """input * hardsigmoid(input)."""
    return _applied(lambda x: x * relu6(x + 3) / 6, input, inplace)


def softsign(input: Tensor) -> Tensor:
    """input / (1 + |input|)."""
    return input / (1 + input.abs())


def tanhshrink(input: Tensor) -> Tensor:
    """input - tanh(input)."""
    return input - input.tanh()


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """0 within `lambd` of zero, and elsewhere the input."""
    return input.masked_fill(input.abs() <= lambd, 0)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """The input, moved `lambd` towards zero but not past it."""
    if not lambd >= 0:
        raise RuntimeError(f"softshrink: lambd must be at least 0, got {lambd}")
    return (input - lambd * input.sign()).masked_fill(input.abs() <= lambd, 0)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """The input where it is above `threshold`, and elsewhere `value`."""
    return _applied(lambda x: x.masked_fill(x <= threshold, value), input, inplace)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """A gated linear unit: the first half along `dim`, times the sigmoid of the second."""
    if input.size(dim) % 2:
        raise RuntimeError(f"glu: dim {dim} of shape {input.shape} cannot be halved")
    values, gates = input.chunk(2, dim)
    return values * gates.sigmoid()


def softmin(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """softmax(-input)."""
    return (-input).softmax(dim, dtype)


def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, *, dim: int = -1) -> Tensor:
    """A differentiable draw of a class. A `hard` one is one-hot, with the soft one's gradient."""
    gumbel = -logits.new_zeros(logits.shape).exponential_().log()
    soft = ((logits + gumbel) / tau).softmax(dim)
    if not hard:
        return soft
    is_chosen = positions(soft, dim) == soft.argmax(dim, keepdim=True)
    return is_chosen.to(soft.dtype) - soft.detach() + soft


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the others up to keep the mean."""
    return _dropped(input, getattr(input, "shape", ()), p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels."""
    return _dropped(input, (*input.shape[:2], *[1] * (input.ndim - 2)), p, training, inplace)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of signals."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"dropout1d: expected 2 or 3 dimensions, got shape {input.shape}")
    return _dropped(input, (*input.shape[:-1], 1), p, training, inplace)


def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Dropout for `selu`: to its lowest value, and then back to mean 0 and variance 1."""
    if not training or not 0 < p < 1:
        return dropout(input, p, training, inplace)
    lowest = -SELU_ALPHA * SELU_SCALE
    scale = ((1 - p) * (1 + p * lowest**2)) ** -0.5
    is_kept = input.new_zeros(input.shape).bernoulli_(1 - p).bool()
    return _applied(lambda x: scale * (x.where(is_kept, lowest) - p * lowest), input, inplace)


def _dropped(x: Tensor, shape: tuple[int, ...], p: float, training: bool, inplace: bool) -> Tensor:
    mask = DropoutMask(p)
    if not training or p == 0:
        return x
    floats("dropout", x)
    out = drop(x, shape=shape, mask=mask.draw_seed())
    return x.copy_(out) if inplace else out
