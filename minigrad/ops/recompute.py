"""Not keeping what is cheaper to compute again.

A layer saves its input for its weight's gradient. Often that input is the result of an activation,
and the activation's is that of a normalisation, which has saved its own input anyway. Then each
saves what the one before it saved, and backward runs the cheap operations once more. So a stack of
convolution, batch norm and ReLU keeps one array a layer, where it would keep two.
"""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from ..core import Array, Op, Operation, Tensor, elementwise, from_array, inplace, matmul, mode
from ..core.op import Output
from ..core.views import base_of

NORMS = {"batch_norm", "group_norm", "layer_norm", "rms_norm"}
ACTIVATIONS = {"elu", "gelu", "gelu_tanh", "hardtanh", "relu", "silu"}
LAYERS = {"conv2d", "conv_transpose2d", "linear"}
CHEAP = NORMS | ACTIVATIONS
# For each operation, those whose results it makes again.
REPEATS = dict.fromkeys(ACTIVATIONS, NORMS) | dict.fromkeys(LAYERS, CHEAP)
WORTHWHILE = 1 << 14  # elements. For fewer, the Python would cost more than the memory is worth

Saved = dict[str, Any]


def _maker(x: Any, among: Collection[str]) -> Operation | None:
    """The node of the operation whose whole result `x` still shows, if it is one of these."""
    # Under forward mode, what was made again would have no tangent.
    if not isinstance(x, Tensor) or x._array.size < WORTHWHILE or mode.interceptor:
        return None
    base, storage = base_of(x), x._array.storage
    node = base._node.edges[0] if type(base._node) is Output else base._node
    if type(node) is not Operation or node.name not in among or not node.saved:
        return None
    is_whole = base._array.form.is_dense and x._array.size == math.prod(node.shape) == storage.size
    return node if is_whole and storage.version == node.versions["out"] else None


def release_relu(x: Tensor) -> None:
    """For a layer that keeps nothing of `x`. A ReLU that made it needs only to know its zeros."""
    node = _maker(x, ["relu"])
    if node and node.op is elementwise.relu and (path := x.device.fast_path("zeros", x._array)):
        stand_in = _Zeros(path)
        node.save("out", stand_in(from_array(node.saved["out"]))._array)
        node.op = stand_in


class _Zeros(Op):
    """Packs a ReLU's result into a bit for each element, and then stands in for the ReLU."""

    def __init__(self, path: Any) -> None:
        super().__init__("relu", register=False)
        self.forward, self.gradients = path.forward, path.gradients

    def backward(self, node: Operation, g: Any, needed: list[bool]) -> Sequence[Tensor | None]:
        upstream = g._array.new().write(1) if mode.grad_enabled else g._array
        passed = from_array(*self.gradients(upstream, node.saved["out"]))
        return [elementwise.gate(g, passed) if mode.grad_enabled else passed]


def sparing(op: Callable[..., Tensor], x: Tensor, *others: Any, **settings: Any) -> Tensor:
    """op(x, ...). If `x` can be made again, neither it nor the result is saved."""
    maker = _maker(x, CHEAP) if mode.grad_enabled else None
    result = op(x, *others, **settings)
    if maker and "out" not in maker.saved and type(node := result._node) is Operation:
        missing = "out" if "out" in node.saved else "x"
        if missing in node.saved and maker.name in REPEATS.get(node.name, ()):
            del node.saved[missing]
            node.saved |= {f"{maker.name}'s {name}": each for name, each in maker.saved.items()}
            node.versions |= {f"{maker.name}'s {name}": n for name, n in maker.versions.items()}
            node.op = _Sparing(node.op, missing, maker, x._array)
    return result


class _Sparing(Op):
    """Stands in for the operation of a node that has given up the array called `missing`."""

    def __init__(self, op: Op, missing: str, maker: Operation, x: Array) -> None:
        super().__init__(op.name, register=False)
        self.op, self.inputs, self.missing = op, op.inputs, missing
        self.maker, self.settings = maker.op, maker.settings
        self.view = x.shape, x.strides, x.offset - x.storage.start
        self.ready: Saved | None = None  # restored for the next layer, whose backward comes first

    def restored(self, saved: Saved) -> Saved:
        """What the node would have saved."""
        prefix = f"{self.maker.name}'s "
        own = {key: x for key, x in saved.items() if not key.startswith(prefix)}
        theirs = {key.removeprefix(prefix): x for key, x in saved.items() if key not in own}
        x = _result(self.maker, theirs, self.settings).view(*self.view)
        if self.missing == "out":
            x = self.op.forward(x, out=x if x.form.is_dense else None)
        return {self.missing: x, **own}

    def backward(self, node: Operation, g: Any, needed: list[bool]) -> Sequence[Tensor | None]:
        kept = node.saved
        try:
            node.saved, self.ready = self.ready or self.restored(kept), None
            return self.op.backward(node, g, needed)
        finally:
            node.saved = kept


def _result(op: Op, saved: Saved, settings: dict[str, Any]) -> Array:
    """The result of a cheap operation, from what its node saved."""
    if isinstance(op, _Sparing):
        saved = op.ready = op.ready or op.restored(saved)
        op = op.op
    result = saved.get("out") or op.forward(*map(saved.get, op.inputs), **settings)
    return result[0] if type(result) is tuple else result


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias, in one kernel."""
    return sparing(matmul.linear, input, weight, bias)


def relu(x: Tensor) -> Tensor:
    """`relu`, element by element."""
    return sparing(elementwise.relu, x)


def relu_(x: Tensor) -> Tensor:
    """`relu`, in place."""
    return sparing(partial(inplace.apply, elementwise.relu, x), x)
