"""Forward mode: beside each value travels its tangent, the rate at which it changes.

There is no second table of derivatives. An elementwise rule is its own transpose, so it takes a
tangent as it would a gradient. A linear operation is run again on the tangents. A fused operation
goes through its composite.

A tangent belongs to a storage, not to a tensor. So every view sees it, a write through one view
shows in the others, and what backward saved still has it, which is how Hessians come about.
"""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from ..caller import caller
from ..core import Array, Elementwise, Op, Operation, Shape, Storage, Tensor, mode
from ..core.aliasing import part, paste
from ..core.sums import unreduce
from ..scopes import Observer, changed
from .function import Call

Tangents = list[Tensor | None]


class Level(Observer):
    """The tangents of one `jvp`. It computes through the level outside it, so levels nest."""

    def __init__(self) -> None:
        self.outer = mode.interceptor
        self.tangents: WeakKeyDictionary[Storage, Tensor] = WeakKeyDictionary()  # contiguous
        self.constants: WeakSet[Array] = WeakSet()  # what `detach` gave, and views of that

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        with self, changed(interceptor=self.apply):
            return function(*args)

    def varies(self, x: Any) -> bool:
        if not isinstance(x, Tensor):
            return False
        return x._array.storage in self.tangents and x._array not in self.constants

    def get(self, x: Any) -> Tensor | None:
        """The tangent of `x`: the same view of its storage's tangent."""
        if not self.varies(x):
            return None
        array = x._array
        whole = self.tangents[array.storage]
        if array.shape == whole.shape and array.layout.is_contiguous:
            return whole
        sizes = zip(array.shape, array.strides)
        unexpanded = tuple(n if step else min(n, 1) for n, step in sizes)
        return part(whole, pick=_same_view(array, unexpanded)).expand(array.shape)

    def put(self, x: Array, tangent: Tensor) -> None:
        tangent = tangent._cast(x.dtype)
        is_whole = x.size == x.storage.layout.size and x.layout.is_contiguous
        if is_whole and x.shape == tangent.shape:
            self.tangents[x.storage] = tangent.contiguous()
            return
        old = self.tangents.get(x.storage, 0)
        shape = getattr(old, "shape", (x.storage.layout.size,))
        pick = _same_view(x, x.shape)
        self.tangents[x.storage] = paste(old, tangent, pick=pick, shape=shape)

    def apply(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        """Run an operation, and give its results their tangents."""
        out = settings.get("out")  # the array that it writes in place, if any
        if out is not None and isinstance(op, Elementwise):  # its rules may need what it overwrites
            operands = [_safe_from(out, x) for x in operands]
        with changed(interceptor=self.outer):
            result = op(*operands, **settings)
            results = result if isinstance(result, tuple) else (result,)
            if out is None and self.follow_views(operands, results):
                return result
            varies = any(map(self.varies, operands))
            if varies and out in self.constants:
                raise RuntimeError(f"jvp: {caller()[0]} writes into a detached tensor; clone() it")
            if varies and any(y.is_floating_point() for y in results):
                tangents = list(map(self.get, operands))
                pushed = _pushed(op, operands, tangents, settings, results)
                for y, tangent in zip(results, pushed):
                    if tangent is not None and y.is_floating_point():
                        self.put(y._array, tangent)
            elif out is not None and out.storage in self.tangents and out not in self.constants:
                self.put(out, result.new_zeros(()))  # a constant was written over it
        return result

    def follow_views(self, operands: Sequence[Any], results: Sequence[Tensor]) -> bool:
        """Whether the results are views of the first tensor. Then they have their tangents."""
        base = next((x._array for x in operands if isinstance(x, Tensor)), None)
        if base is None or results[0]._array.storage is not base.storage:
            return False
        if base in self.constants:
            self.constants.update(y._array for y in results)
        return True

    # What the library tells it.

    def detached(self, array: Array) -> None:
        self.constants.add(array)

    def escaped(self, array: Array, by: str) -> None:
        if mode.interceptor and array.storage in self.tangents and array not in self.constants:
            advice = "detach() it if it is only to be looked at, or write a Function with a jvp"
            raise RuntimeError(f"jvp: {caller()[0]} would lose a tensor's tangent; {advice}")

    def differentiated(self, node: Operation, grads: Any) -> None:
        if mode.interceptor and not mode.grad_enabled:
            raise RuntimeError("jvp: a backward pass in here needs create_graph=True, or func.grad")


def _safe_from(out: Array, x: Any) -> Any:
    """`x`, or a copy of it if a write to `out` would change it."""
    if isinstance(x, Tensor) and x._array.storage is out.storage:
        return x.clone()
    return x


def _same_view(x: Array, shape: Shape) -> Callable[[Array], Array]:
    """A function that views another array as `x` views its storage."""
    strides = x.strides
    skip = x.offset - x.storage.start
    return lambda whole: whole.contiguous().view(shape, strides, skip)


def _pushed(
    op: Any, xs: Sequence[Any], tangents: Tangents, settings: Any, ys: Sequence[Tensor]
) -> Tangents:
    """The Jacobian-vector product: the tangents of the results `ys`, from those of `xs`."""
    if isinstance(op, Call):
        return op.tangents(xs, tangents)
    if op.name == "assign":
        return tangents
    settings = {name: x for name, x in settings.items() if name != "out"}
    if not hasattr(op, "rules"):  # joining, which is linear in all its pieces together
        pieces = [_zero(x) if t is None else t for x, t in zip(xs, tangents)]
        return [op(*pieces, **settings)]
    terms = []
    for i, (tangent, rule) in enumerate(zip(tangents, op.rules)):
        if tangent is not None and rule is not None:
            terms.append(_term(op, i, tangent, xs, settings, ys[0]))
    if not terms:
        return [None]
    return [sum(terms[1:], terms[0])]


def _term(op: Any, i: int, tangent: Tensor, xs: Sequence[Any], settings: Any, y: Tensor) -> Tensor:
    """What the tangent of input `i` adds to that of the result `y`."""
    rule = op.rules[i]
    reads = op.reads[i]
    known = dict(zip(op.inputs, xs), out=y, **settings)
    arguments = map(known.get, reads)
    if isinstance(op, Elementwise):
        return rule(tangent._cast(y.dtype), *arguments)
    if "out" in reads:  # a maximum: the rule says what weight each element has in it
        ones = unreduce(y.new_ones(()), (), y.shape)
        weights = rule(ones, *arguments)
        return (weights * tangent).sum(settings["dims"], settings["keepdim"])
    # It is linear in this input. The rule names the other factors, and the rest is only added.
    operands = [x if name in reads else _zero(x) for name, x in zip(op.inputs, xs)]
    operands[i] = tangent
    return op(*operands, **settings)


def _zero(x: Any) -> Any:
    if isinstance(x, Tensor):
        return x.new_zeros(()).expand(x.shape)
    return None if x is None else 0
