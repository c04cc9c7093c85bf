"""Operations that work on each element by itself. Each is declared once, in a table.

An entry gives the NumPy function and one gradient rule for each input. cl_kernels/elementwise.cl
has the same in C: `tanh_value(x)`, and `tanh_dx(g, out)` with the parameters of the rule. The C
derivative is the fast path, a single kernel. The rule is what it must agree with, and is the way
to second derivatives. The table begins below, and goes on in ops/elementary.py.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import dtypes, layout
from .array import Array, Operand, bounds_of
from .context import mode
from .device import Formula
from .dtypes import BOOLEAN, FLOATING, INTEGER, OF_PYTHON, DType
from .op import Operation, Primitive
from .tensor import Tensor, from_array, spare

# What an operation does with each kind of element.
ANY = "any"  # takes every kind, and keeps it
NUMBERS = "numbers"  # refuses booleans
REAL = "real"  # turns integers and booleans into floats
BITS = "bits"  # refuses floats
TEST = "test"  # gives booleans


class Elementwise(Primitive):
    bounds: Any = None  # gives those of an integer result from those of the inputs

    def __init__(
        self, name: str, numpy: Any, domain: str, /, is_method: bool = True, **rules: Any
    ) -> None:
        super().__init__(name, self._forward, **rules)
        self.domain, self.is_method = domain, is_method
        statement = f"y0 = {name}_value({', '.join(f'x{i}' for i in range(len(rules)))});"
        self.value = Formula(name, statement, numpy, "elementwise")

    def signature(self, values: Sequence[Operand]) -> tuple[DType, DType, layout.Shape]:
        """The type to compute in, and the type and shape of the result."""
        forms: list[Any] = []
        for x in values:  # in Python 3.11 a comprehension is a call, and this runs very often
            forms.append(x.form if type(x) is Array else type(x))
        return result_form(self, *forms)

    def _forward(self, *values: Operand, out: Array | None = None) -> Array:
        compute, dtype, shape = self.signature(values)
        for x in values if out is None else ():
            if type(x) is Array:
                out = Array(x.device, dtype, shape)
                break
        if out is None:
            raise TypeError(f"{self.name}: expected a Tensor, got only {list(values)}")
        known = None
        if dtype.kind == INTEGER and self.bounds and out.size == out.storage.size:
            known = self.bounds(*map(bounds_of, values))
        out.device.map(self.value, compute, (out,), values)
        return out.wrote(known)

    def backward(self, node: Operation, g: Tensor, needed: list[bool]) -> Sequence[Tensor | None]:
        upstream, (formula, computed, reads) = g._array, derivative(self, *needed)
        if computed and (mode.grad_enabled or not upstream.device.can_map(formula, 8, 0)):
            return super().backward(node, g, needed)
        grads = [g] * len(needed)
        outs: list[Array] = []
        for i in computed:
            # One gradient may be written over g, unless g itself goes on to an input, as in x - y.
            outs.append(upstream.new() if outs or len(computed) < sum(needed) else spare(upstream))
            grads[i] = from_array(outs[-1])
        if outs:
            g.device.map(formula, upstream.dtype, outs, (upstream, *map(node.saved.get, reads)))
        return grads


@layout.remembered
def derivative(op: Elementwise, *needed: bool) -> tuple[Formula, list[int], list[str]]:
    """One formula for the needed gradients; the inputs that they belong to; and what it reads."""
    computed = [i for i, wanted in enumerate(needed) if wanted and op.rules[i] is not same]
    reads, statements = list(op.keeps(needed)), []
    for y, i in enumerate(computed):
        args = "".join(f", x{1 + reads.index(name)}" for name in op.reads[i])
        statements.append(f"y{y} = {op.name}_d{op.inputs[i]}(x0{args});")
    name = f"{op.name}_d{''.join(op.inputs[i] for i in computed)}"
    return Formula(name, " ".join(statements), None, "elementwise"), computed, reads


@layout.remembered
def result_form(op: Elementwise, *forms: Any) -> tuple[DType, DType, layout.Shape]:
    """`signature`, from the form of each array and the Python type of each number."""
    if type(None) in forms:
        raise TypeError(f"{op.name}: expected a Tensor or a number, got None")
    shape = layout.broadcast(op.name, *(form.shape for form in forms if form not in OF_PYTHON))
    pairs = [(OF_PYTHON[f], -1) if f in OF_PYTHON else (f.dtype, len(f.shape)) for f in forms]
    dtype = dtypes.promote(pairs)
    if op.domain is REAL and dtype.kind != FLOATING:
        dtype = OF_PYTHON[float]
    if dtype.kind == {NUMBERS: BOOLEAN, BITS: FLOATING}.get(op.domain):
        raise RuntimeError(f"{op.name}: not defined for {dtype.name} tensors")
    return dtype, dtypes.boolean if op.domain is TEST else dtype, shape


def same(g: Tensor) -> Tensor:
    return g  # needs no kernel


def flat(g: Tensor) -> Tensor:
    return from_array(g._array.new().write(0))


add = Elementwise("add", np.add, ANY, a=same, b=same)
sub = Elementwise("sub", np.subtract, NUMBERS, a=same, b=lambda g: -g)
mul = Elementwise("mul", np.multiply, ANY, a=lambda g, b: g * b, b=lambda g, a: g * a)
div = Elementwise("div", np.divide, REAL, a=lambda g, b: g / b, b=lambda g, a, b: -g * (a / b / b))
neg = Elementwise("neg", np.negative, NUMBERS, x=lambda g: -g)
exp = Elementwise("exp", np.exp, REAL, x=lambda g, out: g * out)
log = Elementwise("log", np.log, REAL, x=lambda g, x: g / x)
tanh = Elementwise("tanh", np.tanh, REAL, x=lambda g, out: g * (1 - out * out))
relu = Elementwise("relu", lambda x: np.maximum(x, 0), NUMBERS, x=lambda g, out: gate(g, out))

# Lets `a` through where `b` is positive.
gate: Elementwise = Elementwise(
    "gate", lambda a, b: np.where(b <= 0, 0, a), NUMBERS, is_method=False,
    a=lambda g, b: gate(g, b), b=flat,
)  # fmt: skip
