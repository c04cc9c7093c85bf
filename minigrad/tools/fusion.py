"""`fuse`: a whole function of elementwise operations as one kernel forward and one backward.

The function is traced: it is run on symbols, which note each operation instead of doing it. The
steps become a list of calls to the C functions of cl_kernels/elementwise.cl, and that list reversed
is the chain rule. Tracing is cheap, so it is done on every call: numbers are kernel arguments,
never part of the source, and so cannot go stale.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

from ..caller import caller
from ..core import Array, Elementwise, Formula, Op, Shape, Tensor, as_number, mode
from ..core.dtypes import INTEGER, DType, boolean, float32, float64
from ..core.elementwise import add, signature
from ..core.kernels import map_source, read
from ..core.layout import layout_of, memoize
from ..ops.fused import Fused
from ..scopes import changed
from .formulas import Chain

MAX_TENSORS = 8  # with their gradients, about what fits the 1 KiB of arguments that OpenCL promises


class Step(NamedTuple):
    """`result = op(*operands)`. Inputs are called u0, u1, ... and results v0, v1, ..."""

    result: str
    op: Elementwise
    operands: tuple[str, ...]
    is_recorded: bool  # false for a comparison, or under no_grad


def fuse(function: Callable[..., Tensor]) -> Any:
    """Decorate a function of elementwise operations on tensors and numbers that returns a tensor.

    Backward keeps only the inputs. `f.source(*args)` gives the OpenCL C for those arguments.
    """

    @functools.wraps(function)
    def fused(*args: Any, **kwargs: Any) -> Tensor:
        if mode.interceptor is not None:  # such as another fused function: become part of it
            return function(*args, **kwargs)
        op, inputs, result = _Tracer(function).trace(args, kwargs)
        if op is None:  # the function returns its input
            return inputs[0]
        return op(*inputs, dtype=result.dtype, shape=result.shape)

    def show(*args: Any, **kwargs: Any) -> str:
        op, inputs, result = _Tracer(function).trace(args, kwargs)
        return op.source(inputs, result.dtype) if op else ""

    fused.source = show  # type: ignore[attr-defined]
    return fused


class _Symbol(Tensor):
    """Stands for a tensor. It has a shape and a dtype but no numbers."""

    def __init__(self, tracer: _Tracer, name: str, dtype: DType, shape: Shape) -> None:
        self.tracer = tracer
        self.name = name
        self.layout = layout_of(dtype, shape)

    dtype = property(lambda self: self.layout.dtype)
    shape = property(lambda self: self.layout.shape)
    ndim = property(lambda self: len(self.layout.shape))

    @property
    def _array(self) -> Array:  # type: ignore[override]
        why = f"`{caller()[1].strip('_')}` needs real numbers or is not elementwise"
        outside = "Reductions, matmul, views, casts, writes in place and `if` on a tensor"
        raise self.tracer.refusal(f"{why}. {outside} belong outside")

    def __repr__(self) -> str:
        return f"<{self.name} of fuse({self.tracer.name})>"


class _Tracer:
    """One run of a function on symbols."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", "function")
        self.inputs: dict[str, Any] = {}
        self.steps: list[Step] = []
        # The tensors among the inputs, by id: each one's name, array and version when first used.
        self.tensors: dict[int, tuple[str, Array, int]] = {}

    def refusal(self, why: str) -> TypeError:
        return TypeError(f"cannot fuse {self.name}: {why}")

    def trace(self, args: Any, kwargs: Any) -> tuple[_Fusion | None, list[Any], Tensor]:
        """Run the function on symbols. Returns the operation it amounts to, inputs and result."""
        named = {name: self.symbol(x) for name, x in kwargs.items()}
        with changed(interceptor=self.add, grad_enabled=True):
            result = self.function(*map(self.symbol, args), **named)
        if not isinstance(result, Tensor):
            raise self.refusal(f"it must return one tensor, not a {type(result).__name__}")
        result = self.symbol(result)
        steps, used = self.leading_to(result.name)
        inputs = {name: x for name, x in self.inputs.items() if name in used}
        self.check(inputs)
        op = _fusion(tuple(inputs), steps) if steps else None
        return op, list(inputs.values()), result

    def leading_to(self, result: str) -> tuple[tuple[Step, ...], set[str]]:
        """Dead code elimination: the steps that the result depends on, and the names they use."""
        used = {result}
        steps = []
        for step in reversed(self.steps):
            if step.result in used:
                used.update(step.operands)
                steps.append(step)
        return tuple(reversed(steps)), used

    def check(self, inputs: dict[str, Any]) -> None:
        count = 0
        for name, array, version in self.tensors.values():
            if name not in inputs:
                continue
            if inputs[name]._array is not array or array.storage.version != version:
                raise self.refusal("it writes in place to a tensor that it reads; do that outside")
            count += 1
        if count > MAX_TENSORS:
            raise self.refusal(f"it uses more than {MAX_TENSORS} tensors")

    def symbol(self, x: Any) -> Any:
        """A tensor, passed in or captured, becomes an input. Anything else is left as it is."""
        if not isinstance(x, Tensor) or (type(x) is _Symbol and x.tracer is self):
            return x
        array = x._array
        if id(x) not in self.tensors:
            self.tensors[id(x)] = self.input(x), array, array.storage.version
        name, _, _ = self.tensors[id(x)]
        return _Symbol(self, name, array.dtype, x.shape)

    def input(self, x: Any) -> str:
        name = f"u{len(self.inputs)}"
        self.inputs[name] = x
        return name

    def add(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        """Operations call this instead of running."""
        if settings or not isinstance(op, Elementwise):
            if _Symbol in map(type, operands):
                raise self.refusal(f"{op.name} is not elementwise; do it outside")
            with changed(interceptor=None):  # it has real tensors, or makes one
                return op(*operands, **settings)
        names = []
        kinds: list[Any] = []
        for x in operands:
            if isinstance(x, Tensor):
                symbol = self.symbol(x)
                names.append(symbol.name)
                kinds.append(symbol.layout)
            else:
                number = as_number(op.name, x)
                names.append(self.input(number))
                kinds.append(type(number))
        compute, dtype, shape = signature(op, *kinds)
        if compute.kind == INTEGER or (compute is boolean and op.name == "add"):
            raise self.refusal(f"{op.name} would compute in {compute.name}; pass floats")
        if dtype is boolean and compute.is_floating_point:  # 0.1 equals the half made of it
            for name, kind in zip(names, kinds):
                if kind in (int, float):
                    self.inputs[name] = compute.number(self.inputs[name])
        result = f"v{len(self.steps)}"
        is_recorded = mode.grad_enabled and dtype.is_floating_point
        self.steps.append(Step(result, op, tuple(names), is_recorded))
        return _Symbol(self, result, dtype, shape)


class _Fusion(Fused):
    """The operation that a list of steps amounts to. It is its own fast path."""

    adds_into = ()
    takes_narrow = True

    def __init__(self, inputs: tuple[str, ...], steps: tuple[Step, ...]) -> None:
        super().__init__("fused", register=False)
        self.inputs = inputs
        self.steps = steps
        self.last = steps[-1].result
        chain, variables = self.chained()
        self.value = chain.formula("fused", [variables[self.last]])

    def chained(self) -> tuple[Chain, dict[str, str]]:
        """The steps in C, and the variable that holds each input and result."""
        chain = Chain()
        variables = {name: f"x{i}" for i, name in enumerate(self.inputs)}
        for result, op, operands, _ in self.steps:
            arguments = [variables[x] for x in operands]
            (variables[result],) = chain.append(op.value, arguments)
        return chain, variables

    def varying(self, needed: tuple[bool, ...]) -> set[str]:
        """The inputs that need gradients, and the results that depend on them."""
        varies = set(compress(self.inputs, needed))
        for step in self.steps:
            if step.is_recorded and varies.intersection(step.operands):
                varies.add(step.result)
        return varies

    @memoize
    def derivative(self, needed: tuple[bool, ...]) -> tuple[Formula, list[int]]:
        """Forward again, then the chain rule. Also returns which inputs that reaches."""
        varies = self.varying(needed)
        chain, variables = self.chained()
        grads = {self.last: f"x{len(self.inputs)}"}  # g comes after the inputs
        for result, op, operands, _ in reversed(self.steps):
            if result not in grads or result not in varies:
                continue
            formula, computed, reads = op.derivative(*[x in varies for x in operands])
            meaning = dict(zip(op.inputs, operands), out=result)
            given = [grads[result], *(variables[meaning[name]] for name in reads)]
            found = dict(zip(computed, chain.append(formula, given)))
            for i, operand in enumerate(operands):
                if operand not in varies:
                    continue
                grad = found.get(i, grads[result])  # an identity passes the gradient on
                if operand in grads:
                    (grad,) = chain.append(add.value, [grads[operand], grad])
                grads[operand] = grad
        outputs = [i for i, name in enumerate(self.inputs) if name in grads]
        results = [grads[name] for name in self.inputs if name in grads]
        return chain.formula("fused_backward", results), outputs

    def composite(self, *inputs: Any, **settings: Any) -> Tensor:
        values = dict(zip(self.inputs, inputs))
        for result, op, operands, is_recorded in self.steps:
            with changed(grad_enabled=mode.grad_enabled and is_recorded):
                values[result] = op(*(values[name] for name in operands))
        return values[self.last]

    def fast_path(self, values: list[Any], settings: dict[str, Any]) -> Any:
        arrays = [x for x in values if type(x) is Array]
        pointers = 2 * len(arrays) + 1  # in backward: the inputs, their gradients, and g
        numbers = len(values) - len(arrays)
        fits = arrays[0].device.can_map(self.value, pointers, numbers)
        return self if fits else None

    def forward(self, *values: Any, dtype: DType, shape: Shape, **_: Any) -> Any:  # type: ignore[override]
        first = next(x for x in values if type(x) is Array)
        out = first.new(shape, dtype)
        out.device.map(self.value, _widest([*values, out]), [out], values)
        return (out,)

    def gradients(self, g: Array, needed: list[bool], *values: Any, **_: Any) -> list[Array | None]:
        formula, outputs = self.derivative(tuple(needed))
        grads: list[Any] = [None] * len(values)
        if not outputs:
            return grads
        outs = [g.reused_or_new()] + [g.new() for _ in outputs[1:]]
        operands = [*values, g]
        g.device.map(formula, _widest(operands), outs, operands)
        for i, out in zip(outputs, outs):
            grads[i] = out
        return grads

    def source(self, inputs: Sequence[Any], dtype: DType) -> str:
        types = [getattr(x, "dtype", None) for x in inputs]
        needed = tuple(bool(each and each.is_floating_point) for each in types)
        backward, outputs = self.derivative(needed)
        text = map_source(read("map"), self.value, [dtype], types)
        if outputs:
            text += map_source(read("map"), backward, [dtype] * len(outputs), [*types, dtype])
        kernels = re.findall(r"^kernel void.*?^}\n", text, re.DOTALL | re.MULTILINE)
        return "\n".join(kernels)


def _widest(values: Sequence[Any]) -> DType:
    """The type to compute in."""
    for x in values:
        if getattr(x, "dtype", None) is float64:
            return float64
    return float32


_fusion = memoize(_Fusion)
