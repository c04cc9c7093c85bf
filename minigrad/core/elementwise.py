"""Operations that work on each element by itself. Each has two halves:

    C functions in cl_kernels/elementwise.cl    `tanh_value(x)`, and `tanh_dx(g, out)` for input x
    an entry in the table below                 the same in NumPy, and a gradient rule for x

The rule's parameters say what is saved, and the C derivative must have the same ones in the same
order. An ordinary backward runs the C derivative, as a single kernel, and not the rule's body. The
body runs, always on tensors, under create_graph=True, in forward mode and on the NumPy device. So
to test both, check second derivatives too. The table goes on in minigrad/ops/elementary.py.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import dtypes
from .array import Array, Operand
from .context import mode
from .device import Formula
from .dtypes import BOOLEAN, FLOATING, OF_PYTHON, DType
from .graph import Operation
from .layout import Shape, broadcast, memoize
from .op import Primitive
from .tensor import Tensor, from_array

# An operation's domain says what it does with each kind of element.
ANY = "any"  # takes every kind, and keeps it
NUMBERS = "numbers"  # refuses booleans
REAL = "real"  # turns integers and booleans into floats
BITS = "bits"  # refuses floats
TEST = "test"  # gives booleans


class Signature(NamedTuple):
    compute: Any  # the DType to compute in
    dtype: DType  # of the result
    shape: Shape


class Elementwise(Primitive):
    def __init__(
        self, name: str, numpy: Any, domain: str, /, is_method: bool = True, **rules: Any
    ) -> None:
        super().__init__(name, self.compute, **rules)
        self.domain = domain
        self.is_method = is_method  # whether the library gives Tensor a method of this name
        inputs = ", ".join(f"x{i}" for i in range(len(rules)))
        self.value = Formula(name, f"y0 = {name}_value({inputs});", numpy, "elementwise")

    def compute(self, *values: Operand, out: Any = None) -> Array:
        """The forward: make room for the result, and queue one kernel."""
        compute, dtype, shape = self.signature(values)
        if compute.wide is not compute:  # for the library: minigrad/narrow_dtypes.py
            values = compute.operands(values, is_compared=self.domain is TEST)
            compute = compute.wide
        for x in values:
            if out is None and type(x) is Array:
                out = Array.empty(x.device, dtype, shape)
        out.device.map(self.value, compute, [out], values)
        return out

    def backward(self, node: Operation, g: Tensor, needed: list[bool]) -> Sequence[Any]:
        upstream = g._array
        if mode.grad_enabled or upstream.device.type != "opencl":
            return self.apply_rules(node, g, needed, node.tensor)
        formula, computed, reads = self.derivative(*needed)
        grads = [upstream] * len(needed)
        may_reuse = len(computed) == sum(needed)  # else g itself goes on to an input, as in x - y
        for i in computed:
            grads[i] = upstream.reused_or_new() if may_reuse else upstream.new()
            may_reuse = False
        if computed:
            outs = [grads[i] for i in computed]
            inputs = [upstream, *map(node.array, reads)]
            upstream.device.map(formula, upstream.dtype.wide, outs, inputs)
        return grads

    @memoize
    def derivative(self, *needed: bool) -> tuple[Formula, list[int], Sequence[str]]:
        """One formula for the needed gradients; the inputs that they belong to; and what it reads.

        For `x * y` it is "y0 = mul_da(x0, x2); y1 = mul_db(x0, x1);", where x0 is g.
        """
        reads = self.saves(needed)
        name = f"{self.name}_d"
        computed: list[int] = []
        statements = []
        for i, input in enumerate(self.inputs):
            if needed[i] and self.rules[i] is not identity:
                args = "".join(f", x{1 + reads.index(each)}" for each in self.reads[i])
                statements.append(f"y{len(computed)} = {self.name}_d{input}(x0{args});")
                computed.append(i)
                name += input
        return Formula(name, " ".join(statements), None, "elementwise"), computed, reads

    def signature(self, values: Sequence[Any]) -> Signature:
        kinds: Any = [x.layout if type(x) is Array else type(x) for x in values]
        return signature(self, *kinds)


@memoize
def signature(op: Elementwise, *operands: Any) -> Signature:
    """Type promotion and broadcasting, from each array's layout and each number's Python type."""
    if type(None) in operands:
        raise TypeError(f"{op.name}: expected a Tensor or a number, got None")
    layouts = [x for x in operands if x not in OF_PYTHON]
    if not layouts:
        raise TypeError(f"{op.name}: expected a Tensor, got only numbers")
    shape = broadcast(op.name, *(x.shape for x in layouts))
    arrays = [(x.dtype, len(x.shape)) for x in layouts]
    numbers = [(OF_PYTHON[x], -1) for x in operands if x in OF_PYTHON]
    dtype = dtypes.promote(arrays + numbers)
    if op.domain is REAL and dtype.kind != FLOATING:
        dtype = OF_PYTHON[float]
    if (op.domain, dtype.kind) in [(NUMBERS, BOOLEAN), (BITS, FLOATING)]:
        raise RuntimeError(f"{op.name}: not defined for {dtype.name} tensors")
    if op.domain is TEST:
        return Signature(dtype, dtypes.boolean, shape)
    return Signature(dtype, dtype, shape)


def identity(g: Tensor) -> Tensor:
    """The gradient goes on as it is. That needs no kernel, so this rule has no twin in C."""
    return g


def zero(g: Tensor) -> Tensor:
    return from_array(g._array.new().write(0))


add = Elementwise(
    "add",
    np.add,
    ANY,
    a=identity,
    b=identity,
)
sub = Elementwise(
    "sub",
    np.subtract,
    NUMBERS,
    a=identity,
    b=lambda g: -g,
)
mul = Elementwise(
    "mul",
    np.multiply,
    ANY,
    a=lambda g, b: g * b,
    b=lambda g, a: g * a,
)
div = Elementwise(
    "div",
    np.divide,
    REAL,
    a=lambda g, b: g / b,
    b=lambda g, a, b: -g * (a / b / b),
)
neg = Elementwise(
    "neg",
    np.negative,
    NUMBERS,
    x=lambda g: -g,
)
exp = Elementwise(
    "exp",
    np.exp,
    REAL,
    x=lambda g, out: g * out,
)
log = Elementwise(
    "log",
    np.log,
    REAL,
    x=lambda g, x: g / x,
)
tanh = Elementwise(
    "tanh",
    np.tanh,
    REAL,
    x=lambda g, out: g * (1 - out * out),
)
relu = Elementwise(
    "relu",
    lambda x: np.maximum(x, 0),
    NUMBERS,
    x=lambda g, out: gate(g, out),
)
gate: Elementwise = Elementwise(  # relu's gradient: `a` where `b` is positive, else 0
    "gate",
    lambda a, b: np.where(b <= 0, 0, a),
    NUMBERS,
    is_method=False,
    a=lambda g, b: gate(g, b),
    b=zero,
)
