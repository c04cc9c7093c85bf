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


def _variables(name: str, inputs: Any, create_graph: bool) -> list[Tensor]:
    """Stand-ins for the inputs, so that each is a variable of its own."""
    xs = []
    for x in listed(name, inputs):
        if create_graph and x.requires_grad:
            xs.append(x.view(x.shape))
        else:
            xs.append(x.detach().requires_grad_())
    return xs


def _vector(name: str, v: Any, like: Sequence[Tensor]) -> list[Tensor]:
    """The user's `v`, which may be left out if it is to be one number."""
    if v is None and [x.numel() for x in like] == [1]:
        return [ones_like(like[0])]
    shapes = [x.shape for x in like]
    if v is None or [x.shape for x in listed(name, v)] != shapes:
        raise RuntimeError(f"{name}: v must have the shapes {shapes}")
    return listed(name, v)


def _nested(items: Sequence[Any], like: Any) -> Any:
    return items[0] if isinstance(like, Tensor) else tuple(items)


def _value(result: Any, create_graph: bool) -> Any:
    ys = listed("func", result)
    if not create_graph:
        ys = [y.detach() for y in ys]
    return _nested(ys, result)


@enable_grad()
def vjp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False) -> Any:
    """(func(inputs), v^T J): one backward pass."""
    xs = _variables("vjp", inputs, create_graph)
    result = func(*xs)
    ys = listed("vjp", result)
    pulled = pull_back(ys, xs, _vector("vjp", v, ys), create_graph)
    return _value(result, create_graph), _nested(pulled, inputs)


@enable_grad()
def jvp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False) -> Any:
    """(func(inputs), J v). u^T J is linear in u, and its own backward pass with v gives J v."""
    xs = _variables("jvp", inputs, create_graph)
    result = func(*xs)
    ys = listed("jvp", result)
    us = [zeros_like(y, requires_grad=True) for y in ys]
    pulled = pull_back(ys, xs, us, create_graph=True)
    pushed = pull_back(pulled, us, _vector("jvp", v, xs), create_graph)
    return _value(result, create_graph), _nested(pushed, result)


@enable_grad()
def hvp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False) -> Any:
    """(func(inputs), H v) for a function that returns one number, without ever making H."""
    xs = _variables("hvp", inputs, create_graph)
    y = func(*xs)
    slopes = _gradient("hvp", y, xs)
    product = pull_back(slopes, xs, _vector("hvp", v, xs), create_graph)  # H is symmetric
    return _value(y, create_graph), _nested(product, inputs)


def _gradient(name: str, y: Any, xs: Sequence[Tensor]) -> list[Tensor]:
    if not isinstance(y, Tensor) or y.numel() != 1:
        raise RuntimeError(f"{name}: the function must return a tensor with one element")
    return pull_back([y], xs, [ones_like(y)], create_graph=True)


@enable_grad()
def jacobian(func: Callable[..., Any], inputs: Any, create_graph: bool = False) -> Any:
    """J[i][j] has the shape of output i and then that of input j: one backward pass a row."""
    xs = _variables("jacobian", inputs, create_graph)
    result = func(*xs)
    blocks = []
    for y in listed("jacobian", result):
        by_input = _jacobians_of(y, xs, create_graph)
        blocks.append(_nested(by_input, inputs))
    return _nested(blocks, result)


def _jacobians_of(y: Tensor, xs: Sequence[Tensor], create_graph: bool) -> list[Tensor]:
    """One output's Jacobian for each input."""
    rows = []
    for unit in eye(y.numel(), dtype=y.dtype, device=y.device):
        rows.append(pull_back([y], xs, [unit.view(y.shape)], create_graph))
    matrices = [stack(each) for each in zip(*rows)]
    if not rows:  # y is empty
        matrices = [zeros(0).to(x) for x in xs]
    return [matrix.view(y.shape + x.shape) for matrix, x in zip(matrices, xs)]


def hessian(func: Callable[..., Any], inputs: Any, create_graph: bool = False) -> Any:
    """The Jacobian of the gradient of a function that returns one number."""

    def gradient(*xs: Tensor) -> Any:
        return _nested(_gradient("hessian", func(*xs), xs), inputs)

    return jacobian(gradient, inputs, create_graph)
