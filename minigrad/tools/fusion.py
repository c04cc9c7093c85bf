"""`fuse`: a whole function of elementwise operations as one kernel forward and one backward.

The function is run on symbols, which note each operation instead of doing it. The notes become a
list of calls to the C functions of cl_kernels/elementwise.cl, and that list reversed is the chain
rule. Noting is cheap, so it is done on every call: numbers are kernel arguments, never part of
the source, and so cannot go stale.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..caller import caller
from ..core import Array, Elementwise, Formula, Op, Tensor, as_number, layout, mode
from ..core.dtypes import INTEGER, DType, boolean, float32, float64
from ..core.elementwise import add, signature
from ..core.kernels import map_source, read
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
        op, inputs, result = _Notes(function).take(args, kwargs)
        return op(*inputs, dtype=result.dtype, shape=result.shape) if op else inputs[0]

    def show(*args: Any, **kwargs: Any) -> str:
        op, inputs, result = _Notes(function).take(args, kwargs)
        return op.source(inputs, result.dtype) if op else ""

    fused.source = show  # type: ignore[attr-defined]
    return fused


class _Symbol(Tensor):
    """Stands for a tensor. It has a shape and a dtype but no numbers."""

    def __init__(self, notes: _Notes, name: str, dtype: DType, shape: layout.Shape) -> None:
        self.notes, self.name, self.layout = notes, name, layout.layout_of(dtype, shape)

    dtype = property(lambda self: self.layout.dtype)
    shape = property(lambda self: self.layout.shape)
    ndim = property(lambda self: len(self.layout.shape))

    @property
    def _array(self) -> Array:  # type: ignore[override]
        why = f"`{caller()[1].strip('_')}` needs real numbers or is not elementwise"
        outside = "Reductions, matmul, views, casts, writes in place and `if` on a tensor"
        raise self.notes.refusal(f"{why}. {outside} belong outside")

    def __repr__(self) -> str:
        return f"<{self.name} of fuse({self.notes.name})>"


class _Notes:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.name = function, getattr(function, "__name__", "function")
        self.inputs: dict[str, Any] = {}
        self.steps: list[Step] = []
        # The tensors among the inputs, by id: each one's name, array and version when first used.
        self.tensors: dict[int, tuple[str, Array, int]] = {}

    def refusal(self, why: str) -> TypeError:
        return TypeError(f"cannot fuse {self.name}: {why}")

    def take(self, args: Any, kwargs: Any) -> tuple[_Fusion | None, list[Any], Tensor]:
        """Run the function on symbols. Returns the operation it amounts to, inputs and result."""
        named = {name: self.symbol(x) for name, x in kwargs.items()}
        with changed(interceptor=self.add, grad_enabled=True):
            result = self.function(*map(self.symbol, args), **named)
        if not isinstance(result, Tensor):
            raise self.refusal(f"it must return one tensor, not a {type(result).__name__}")
        result = self.symbol(result)
        used, steps = {result.name}, []
        for step in reversed(self.steps):  # leave out what the result does not depend on
            if step.result in used:
                used.update(step.operands)
                steps.append(step)
        inputs = {name: x for name, x in self.inputs.items() if name in used}
        for name, array, version in self.tensors.values():
            if name in used and (inputs[name]._array, array.storage.version) != (array, version):
                raise self.refusal("it writes in place to a tensor that it reads; do that outside")
        if sum(isinstance(x, Tensor) for x in inputs.values()) > MAX_TENSORS:
            raise self.refusal(f"it uses more than {MAX_TENSORS} tensors")
        op = _fusion(tuple(inputs), tuple(reversed(steps))) if steps else None
        return op, list(inputs.values()), result

    def symbol(self, x: Any) -> Any:
        """A tensor, passed in or captured, becomes an input. Anything else is left as it is."""
        if not isinstance(x, Tensor) or (type(x) is _Symbol and x.notes is self):
            return x
        if id(x) not in self.tensors:
            self.tensors[id(x)] = self.input(x), x._array, x._array.storage.version
        return _Symbol(self, self.tensors[id(x)][0], x._array.dtype, x.shape)

    def input(self, x: Any) -> str:
        self.inputs[name := f"u{len(self.inputs)}"] = x
        return name

    def add(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        """Operations call this instead of running."""
        if settings or not isinstance(op, Elementwise):
            if _Symbol in map(type, operands):
                raise self.refusal(f"{op.name} is not elementwise; do it outside")
            with changed(interceptor=None):  # it has real tensors, or makes one
                return op(*operands, **settings)
        xs = [self.symbol(x) if isinstance(x, Tensor) else as_number(op.name, x) for x in operands]
        forms: list[Any] = [x.layout if type(x) is _Symbol else type(x) for x in xs]
        compute, dtype, shape = signature(op, *forms)
        if compute.kind == INTEGER or (compute is boolean and op.name == "add"):
            raise self.refusal(f"{op.name} would compute in {compute.name}; pass floats")
        names = tuple([x.name if type(x) is _Symbol else self.input(x) for x in xs])
        is_recorded = mode.grad_enabled and dtype.is_floating_point
        self.steps.append(Step(f"v{len(self.steps)}", op, names, is_recorded))
        return _Symbol(self, self.steps[-1].result, dtype, shape)


class _Fusion(Fused):
    """The operation that a list of steps amounts to. It is its own fast path."""

    adds_into = ()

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
            (variables[result],) = chain.append(op.value, [variables[x] for x in operands])
        return chain, variables

    @layout.memoize
    def derivative(self, needed: tuple[bool, ...]) -> tuple[Formula, list[int]]:
        """Forward again, then the chain rule. Also returns which inputs that reaches."""
        varies = {name for name, wanted in zip(self.inputs, needed) if wanted}
        for step in self.steps:
            if step.is_recorded and varies.intersection(step.operands):
                varies.add(step.result)
        chain, variables = self.chained()
        grads = {self.last: f"x{len(self.inputs)}"}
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
        return chain.formula("fused_backward", [grads[self.inputs[i]] for i in outputs]), outputs

    def composite(self, *inputs: Any, **form: Any) -> Tensor:
        values = dict(zip(self.inputs, inputs))
        for result, op, operands, is_recorded in self.steps:
            with changed(grad_enabled=mode.grad_enabled and is_recorded):
                values[result] = op(*(values[name] for name in operands))
        return values[self.last]

    def fast_path(self, values: list[Any], settings: dict[str, Any]) -> Any:
        arrays = [x for x in values if type(x) is Array]
        fits = arrays[0].device.can_map(self.value, 2 * len(arrays) + 1, len(values) - len(arrays))
        return self if fits else None

    def forward(self, *values: Any, dtype: DType, shape: layout.Shape, **_: Any) -> Any:  # type: ignore[override]
        out = next(x for x in values if type(x) is Array).new(shape, dtype)
        out.device.map(self.value, _widest([*values, out]), [out], values)
        return (out,)

    def gradients(self, g: Array, needed: list[bool], *values: Any, **_: Any) -> list[Array | None]:
        formula, outputs = self.derivative(tuple(needed))
        grads = {i: g.reused_or_new() if i == outputs[0] else g.new() for i in outputs}
        if grads:
            g.device.map(formula, _widest([*values, g]), list(grads.values()), [*values, g])
        return [grads.get(i) for i in range(len(values))]

    def source(self, inputs: Sequence[Any], dtype: DType) -> str:
        types = [getattr(x, "dtype", None) for x in inputs]
        backward, outputs = self.derivative(tuple(bool(t and t.is_floating_point) for t in types))
        text = map_source(read("map"), self.value, [dtype], types)
        if outputs:
            text += map_source(read("map"), backward, [dtype] * len(outputs), [*types, dtype])
        return "\n".join(re.findall(r"^kernel void.*?^}\n", text, re.DOTALL | re.MULTILINE))


def _widest(values: Sequence[Any]) -> DType:
    return float64 if any(getattr(x, "dtype", None) is float64 for x in values) else float32


_fusion = layout.memoize(_Fusion)
