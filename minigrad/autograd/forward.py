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
from ..core import Array, Elementwise, Op, Operation, Storage, Tensor, mode
from ..core.aliasing import part, paste
from ..core.sums import unreduce
from ..scopes import Observer, changed
from .function import Call

Tangents = list[Tensor | None]


class Level(Observer):
    """The tangents of one `jvp`. It computes through the level outside it, so levels nest."""

    def __init__(self) -> None:
        self.outer = mode.interceptor
        self.tangents: WeakKeyDictionary[Storage, Tensor] = WeakKeyDictionary()  # each is dense
        self.constants: WeakSet[Array] = WeakSet()  # what `detach` gave, and views of that

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        with self, changed(interceptor=self.apply):
            return function(*args)

    def varies(self, x: Any) -> bool:
        is_tensor = isinstance(x, Tensor)
        return is_tensor and x._array.storage in self.tangents and x._array not in self.constants

    def get(self, x: Any) -> Tensor | None:
        if not self.varies(x):
            return None
        whole, array = self.tangents[x._array.storage], x._array
        if array.shape == whole.shape and array.layout.is_contiguous:
            return whole
        once = tuple(min(n, 1) if step == 0 else n for n, step in zip(array.shape, array.strides))
        return part(whole, pick=_picker(array, once)).expand(array.shape)

    def put(self, x: Array, tangent: Tensor) -> None:
        tangent, old = tangent._cast(x.dtype), self.tangents.get(x.storage, 0)
        if x.shape == tangent.shape and x.size == x.storage.layout.size and x.layout.is_contiguous:
            self.tangents[x.storage] = tangent.contiguous()
        else:
            pick, shape = _picker(x, x.shape), getattr(old, "shape", (x.storage.layout.size,))
            self.tangents[x.storage] = paste(old, tangent, pick=pick, shape=shape)

    def apply(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        out, given = settings.get("out"), [x for x in operands if isinstance(x, Tensor)]
        if out is not None and isinstance(op, Elementwise):  # its rules may need what it overwrites
            shared = [isinstance(x, Tensor) and x._array.storage is out.storage for x in operands]
            operands = [x.clone() if is_lost else x for x, is_lost in zip(operands, shared)]
        with changed(interceptor=self.outer):
            result = op(*operands, **settings)
            results = result if isinstance(result, tuple) else (result,)
            if out is None and given and results[0]._array.storage is given[0]._array.storage:
                if given[0]._array in self.constants:
                    self.constants.update(y._array for y in results)
                return result  # views have their tangents already
            varies = any(map(self.varies, operands))
            if out in self.constants and varies:
                raise RuntimeError(f"jvp: {caller()[0]} writes into a detached tensor; clone() it")
            if varies and any(y.is_floating_point() for y in results):
                pushed = _pushed(op, operands, [*map(self.get, operands)], settings, results)
                for y, tangent in zip(results, pushed):
                    if tangent is not None and y.is_floating_point():
                        self.put(y._array, tangent)
            elif out is not None and out.storage in self.tangents and out not in self.constants:
                self.put(out, result.new_zeros(()))
        return result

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


def _picker(x: Array, shape: tuple[int, ...]) -> Callable[[Array], Array]:
    strides, skip = x.strides, x.offset - x.storage.start
    return lambda whole: whole.contiguous().view(shape, strides, skip)


def _pushed(op: Any, xs: Sequence[Any], ts: Tangents, settings: Any, ys: Sequence[Tensor]) -> Any:
    """The tangents of the results `ys`, from those of the operands `xs`."""
    if isinstance(op, Call):
        return op.tangents(xs, ts)
    settings = {name: x for name, x in settings.items() if name != "out"}
    if op.name == "assign":
        return ts
    if not hasattr(op, "rules"):  # joining, which is linear in all its pieces together
        return [op(*(_zero(x) if t is None else t for x, t in zip(xs, ts)), **settings)]
    known, y, terms = dict(zip(op.inputs, xs), out=ys[0], **settings), ys[0], []
    for name, t, rule, reads in zip(op.inputs, ts, op.rules, op.reads):
        if t is None or rule is None:
            continue
        if isinstance(op, Elementwise):
            terms.append(rule(t._cast(y.dtype), *map(known.get, reads)))
        elif "out" in reads:  # a maximum: the rule says what share each element has in it
            shares = rule(unreduce(y.new_ones(()), (), y.shape), *map(known.get, reads))
            terms.append((shares * t).sum(settings["dims"], settings["keepdim"]))
        else:  # linear in this input: its rule names the factors, and the rest is only added
            rest = [x if n in reads else _zero(x) for n, x in zip(op.inputs, xs)]
            terms.append(op(*(t if n == name else x for n, x in zip(op.inputs, rest)), **settings))
    return [sum(terms[1:], terms[0]) if terms else None]


def _zero(x: Any) -> Any:
    return x.new_zeros(()).expand(x.shape) if isinstance(x, Tensor) else x and 0
