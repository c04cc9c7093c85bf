"""Derivatives of functions, rather than of tensors. All four are built on `grad`.

A function takes one tensor or a tuple, and returns one or a tuple; results are nested to match.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ..core import Tensor
from ..ops.creation import eye, ones_like, zeros, zeros_like
from ..ops.joining import stack
from .gradients import listed, pull_back
from .modes import enable_grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vjp"]


def _fresh(name: str, inputs: Any, create_graph: bool) -> list[Tensor]:
    """Stand-ins for the inputs, so that each is a variable of its own."""
    xs = [x if create_graph else x.detach() for x in listed(name, inputs)]
    return [x.view(x.shape) if x.requires_grad else x.detach().requires_grad_() for x in xs]


def _vector(name: str, v: Any, like: Sequence[Tensor]) -> list[Tensor]:
    shapes = [x.shape for x in like]
    if v is None and [x.numel() for x in like] == [1]:
        return [ones_like(like[0])]
    if v is None or [x.shape for x in listed(name, v)] != shapes:
        raise RuntimeError(f"{name}: v must have the shapes {shapes}")
    return listed(name, v)


def _nested(items: Sequence[Any], like: Any) -> Any:
    return items[0] if isinstance(like, Tensor) else tuple(items)


def _value(result: Any, create_graph: bool) -> Any:
    return _nested([y if create_graph else y.detach() for y in listed("func", result)], result)


@enable_grad()
def vjp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False) -> Any:
    """(func(inputs), v^T J): one backward pass."""
    xs = _fresh("vjp", inputs, create_graph)
    ys = listed("vjp", result := func(*xs))
    pulled = pull_back(ys, xs, _vector("vjp", v, ys), create_graph)
    return _value(result, create_graph), _nested(pulled, inputs)


@enable_grad()
def jvp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False) -> Any:
    """(func(inputs), J v). u^T J is linear in u, and its own backward pass with v gives J v."""
    xs = _fresh("jvp", inputs, create_graph)
    ys = listed("jvp", result := func(*xs))
    us = [zeros_like(y, requires_grad=True) for y in ys]
    pushed = pull_back(pull_back(ys, xs, us, True), us, _vector("jvp", v, xs), create_graph)
    return _value(result, create_graph), _nested(pushed, result)


@enable_grad()
def hvp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False) -> Any:
    """(func(inputs), H v) for a function that returns one number, without ever making H."""
    xs = _fresh("hvp", inputs, create_graph)
    slopes = _gradient("hvp", y := func(*xs), xs)
    product = pull_back(slopes, xs, _vector("hvp", v, xs), create_graph)  # H is symmetric
    return _value(y, create_graph), _nested(product, inputs)


def _gradient(name: str, y: Any, xs: Sequence[Tensor]) -> list[Tensor]:
    if not isinstance(y, Tensor) or y.numel() != 1:
        raise RuntimeError(f"{name}: the function must return a tensor with one element")
    return pull_back([y], xs, [ones_like(y)], True)


@enable_grad()
def jacobian(func: Callable[..., Any], inputs: Any, create_graph: bool = False) -> Any:
    """J[i][j] has the shape of output i and then that of input j: one backward pass a row."""
    xs = _fresh("jacobian", inputs, create_graph)
    blocks = []
    for y in listed("jacobian", result := func(*xs)):
        units = eye(y.numel(), dtype=y.dtype, device=y.device)
        rows = [pull_back([y], xs, [unit.view(y.shape)], create_graph) for unit in units]
        columns = [stack(column) for column in zip(*rows)] or [zeros(0).to(x) for x in xs]
        blocks.append(_nested([c.view(y.shape + x.shape) for c, x in zip(columns, xs)], inputs))
    return _nested(blocks, result)


def hessian(func: Callable[..., Any], inputs: Any, create_graph: bool = False) -> Any:
    """The Jacobian of the gradient of a function that returns one number."""

    def gradient(*xs: Tensor) -> Any:
        return _nested(_gradient("hessian", func(*xs), xs), inputs)

    return jacobian(gradient, inputs, create_graph)
