"""`minigrad.exp(x)` is `x.exp()`: the methods of Tensor, as functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .ops import pointwise
from .ops.arguments import tensors
from .ops.joining import cat, stack
from .tensor import Tensor

_METHODS = """
    abs add all allclose amax amin any argmax argmin chunk clamp clone cos div eq equal erf exp
    flatten flip floor_divide gather ge gt histogram isfinite isnan le log log10 log1p log_softmax
    logsumexp lt masked_fill matmul max maximum mean min minimum mul multinomial ne neg norm numel
    permute prod relu relu_ remainder reshape roll rsqrt sigmoid sign sin softmax split sqrt square
    squeeze std sub sum t tanh topk transpose tril triu unbind unsqueeze var
""".split()  # noqa: SIM905

pow, where = pointwise.pow, pointwise.where  # these two also take a number first

__all__ = ["cat", "pow", "stack", "where", *_METHODS]


def _as_function(name: str) -> Callable[..., Any]:
    method = getattr(Tensor, name)

    @functools.wraps(method)
    def function(input: Tensor, *args: Any, **named: Any) -> Any:
        tensors(name, input)
        return method(input, *args, **named)

    return function


globals().update({name: _as_function(name) for name in _METHODS})
