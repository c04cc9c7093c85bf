"""Derivatives of functions, as in `torch.func`. They nest: `jacfwd(jacrev(f))` is the Hessian.

Inputs and results may be tensors, or tuples, lists and dicts of them. A result has history only if
something outside the transform requires grad, so wrap `no_grad` around a model that is not being
trained.
"""

from collections.abc import Callable, Mapping
from typing import Any

from .autograd.forward import Level
from .autograd.gradients import listed, pull_back
from .autograd.trees import leaves, mapped, rebuilt
from .core import Leaf, Tensor, from_array, mode
from .core.engine import BackwardPass, tick
from .ops.bitstream import BitStream
from .ops.creation import eye, ones_like, zeros_like
from .ops.generator import default_generator
from .ops.joining import stack
from .repeating import not_captured
from .scopes import changed

__all__ = ["functional_call", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp"]
__all__ += ["vjp", "vmap"]

Function = Callable[..., Any]


def _floats(name: str, tree: Any, like: Any = None) -> list[Tensor]:
    found = listed(name, leaves(tree))
    if not all(x.is_floating_point() for x in found):
        raise RuntimeError(f"{name}: expected floating tensors, got {[x.dtype for x in found]}")
    if like is not None and (shapes := [x.shape for x in like]) != [x.shape for x in found]:
        raise RuntimeError(f"{name}: expected the shapes {shapes}, got {[x.shape for x in found]}")
    return found


def jvp(func: Function, primals: Any, tangents: Any, *, has_aux: bool = False) -> Any:
    """(func(*primals), J tangents), in one forward pass that keeps nothing."""
    if not isinstance(primals, tuple) or not isinstance(tangents, tuple):
        raise RuntimeError("jvp: primals and tangents must be tuples, as in jvp(f, (x,), (v,))")
    level, start = Level(), tick()
    xs = [x.clone() for x in _floats("jvp", primals)]  # so that each has a storage of its own
    for x, tangent in zip(xs, _floats("jvp", _ordered(tangents, primals), like=xs)):
        level.put(x._array, tangent.to(x.device).clone())
    result = level.run(func, *rebuilt(primals, xs))
    output, *aux = result if has_aux else [result]
    ys = listed("jvp", leaves(output))
    pushed = [zeros_like(y) if (t := level.get(y)) is None else t.clone() for y in ys]
    found = output, rebuilt(output, pushed), *aux
    return found if _leads_outside(found, start) else mapped(_bare, found)


def _leads_outside(tree: Any, start: int) -> bool:
    """Whether a graph is being recorded, and these tensors reach a leaf older than `start`."""
    roots = [node for y in leaves(tree) if isinstance(y, Tensor) and (node := y._history())]
    nodes = BackwardPass(roots).waiting if roots and mode.grad_enabled else ()
    return any(type(node) is Leaf and node.born < start for node in nodes)


def _ordered(tree: Any, like: Any) -> Any:
    """`tree`, with the keys of its dicts in the order that they have in `like`."""
    if isinstance(like, dict):
        return {key: _ordered(tree[key], like[key]) for key in like}
    is_alike = isinstance(tree, (tuple, list)) and isinstance(like, (tuple, list))
    return [*map(_ordered, tree, like), *tree[len(like) :]] if is_alike else tree


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> Any:
    """(func(*primals), a function that takes v to v^T J)."""
    start, xs = tick(), _floats("func: an input", primals)
    xs = [x.view(x.shape) for x in xs]  # stand-ins, so that each is a variable of its own
    xs = [x if x.requires_grad else _bare(x).requires_grad_() for x in xs]
    with changed(grad_enabled=True):
        result = func(*rebuilt(primals, xs))
    is_nested = _leads_outside(result, start)
    output, *aux = result if has_aux else [result]
    ys = listed("vjp", leaves(output))

    def pull(cotangents: Any) -> Any:
        vs = _floats("vjp", _ordered(cotangents, output), like=ys)
        keeps = mode.grad_enabled and (is_nested or any(v.requires_grad for v in vs))
        grads = pull_back(ys, xs, vs, create_graph=keeps or mode.interceptor is not None)
        return rebuilt(primals, grads if keeps else map(_bare, grads))

    shown, *aux = [output, *aux] if is_nested else mapped(_bare, [output, *aux])
    return shown, pull, *aux


def _bare(x: Any) -> Any:
    """Without history. Unlike `detach`, this leaves a tangent alone."""
    return from_array(x._array) if isinstance(x, Tensor) else x


def _partly(func: Function, args: Any, named: Any, argnums: Any) -> tuple[Function, Any]:
    """`func` as a function of one argument, which stands for those at `argnums`; and its value."""
    places = [range(len(args))[i] for i in leaves(argnums)]

    def call(chosen: Any) -> Any:
        new = dict(zip(places, [chosen] if isinstance(argnums, int) else chosen))
        return func(*(new.get(i, x) for i, x in enumerate(args)), **named)

    return call, mapped(args.__getitem__, argnums)


def grad_and_value(func: Function, argnums: Any = 0, has_aux: bool = False) -> Function:
    """A function that gives (the gradient of `func`, its value)."""

    def call(*args: Any, **named: Any) -> Any:
        value, pull, *aux = vjp(*_partly(func, args, named, argnums), has_aux=has_aux)
        if not isinstance(value, Tensor) or value.ndim:
            raise RuntimeError("grad: the function must return a 0-d tensor; else use jacrev")
        return pull(ones_like(value))[0], (value, *aux) if has_aux else value

    return call


def grad(func: Function, argnums: Any = 0, has_aux: bool = False) -> Function:
    """A function that gives the gradient of `func` for the arguments at `argnums`."""

    def call(*args: Any, **named: Any) -> Any:
        gradient, value = grad_and_value(func, argnums, has_aux)(*args, **named)
        return (gradient, value[1]) if has_aux else gradient

    return call


def _sweep(linear: Function, given: Any, gives: Any) -> list[list[Tensor]]:
    """[i][j]: what `linear` gives as leaf j, for each unit vector in leaf i of its argument."""
    xs, blocks = leaves(given), []
    for x in xs:
        units = eye(x.numel(), dtype=x.dtype, device=x.device).view(x.numel(), *x.shape)
        trees = ([unit if each is x else zeros_like(each) for each in xs] for unit in units)
        rows = [leaves(linear(rebuilt(given, tree))) for tree in trees]
        columns = [stack(each) for each in zip(*rows)] or [y.new_zeros(0) for y in leaves(gives)]
        blocks.append([each.view(x.shape + y.shape) for each, y in zip(columns, leaves(gives))])
    return blocks


def jacrev(func: Function, argnums: Any = 0, *, has_aux: bool = False) -> Function:
    """A function that gives the Jacobian, by one backward pass for each output element."""

    def call(*args: Any, **named: Any) -> Any:
        partial, x = _partly(func, args, named, argnums)
        y, pull, *aux = vjp(partial, x, has_aux=has_aux)
        jacobian = rebuilt(y, [rebuilt(x, row) for row in _sweep(pull, mapped(_bare, y), x)])
        return (jacobian, *aux) if has_aux else jacobian

    return call


def jacfwd(func: Function, argnums: Any = 0, has_aux: bool = False) -> Function:
    """A function that gives the Jacobian, by one forward pass for each input element."""

    def call(*args: Any, **named: Any) -> Any:
        partial, x = _partly(func, args, named, argnums)
        y, _, *aux = jvp(partial, (x,), (mapped(zeros_like, x),), has_aux=has_aux)
        blocks = _sweep(lambda v: jvp(partial, (x,), (v,), has_aux=has_aux)[1], mapped(_bare, x), y)
        turned = [
            [b.permute([*range(each.ndim, b.ndim), *range(each.ndim)]) for b in row]
            for each, row in zip(leaves(x), blocks)
        ]
        jacobian = rebuilt(y, [rebuilt(x, column) for column in zip(*turned)])
        return (jacobian, *aux) if has_aux else jacobian

    return call


def hessian(func: Function, argnums: Any = 0) -> Function:
    """A function that gives the second derivatives: forward mode over reverse."""
    return jacfwd(jacrev(func, argnums), argnums)


def vmap(
    func: Function, in_dims: Any = 0, out_dims: Any = 0, randomness: str = "error", *,
    chunk_size: Any = None,
) -> Function:  # fmt: skip
    """`func` for each slice along `in_dims`, with the results stacked. It is a plain loop."""
    if randomness not in (choices := ("error", "different", "same")):
        raise RuntimeError(f"vmap: randomness must be one of {choices}, got {randomness!r}")

    def call(*args: Any, **named: Any) -> Any:
        xs, dims = leaves(args), _each_leaf(in_dims, args)
        slices = [x if dim is None else x.unbind(dim) for x, dim in zip(xs, dims)]
        sizes = {len(each) for each, dim in zip(slices, dims) if dim is not None}
        if len(sizes) != 1 or 0 in sizes:
            raise ValueError(f"vmap: expected one size above 0 along in_dims, got {[*sizes]}")
        results = []
        first = default_generator._stream.to_bytes()
        for i in range(*sizes):
            if randomness == "same":
                not_captured("rewinds the random numbers")
                default_generator._stream = BitStream.from_bytes(first)
            row = [each if dim is None else each[i] for each, dim in zip(slices, dims)]
            results.append(func(*rebuilt(args, row), **named))
            if randomness == "error" and default_generator._stream.to_bytes() != first:
                raise RuntimeError("vmap: it drew random numbers; pass randomness='different'")
        columns = zip(zip(*map(leaves, results)), _each_leaf(out_dims, results[0]))
        return rebuilt(results[0], [ys[0] if d is None else stack(ys, d) for ys, d in columns])

    return call


def _each_leaf(dims: Any, tree: Any) -> list[Any]:
    """One dim for each leaf of `tree`. A single dim stands for a whole branch."""
    if dims is None or isinstance(dims, int):
        return [dims] * len(leaves(tree))
    if len(dims) != len(tree):
        raise ValueError(f"vmap: got the dims {dims} for {len(tree)} values")
    keys = tree if isinstance(tree, dict) else range(len(tree))
    return [dim for key in keys for dim in _each_leaf(dims[key], tree[key])]


def functional_call(
    module: Any, parameters: Any, args: Any = (), kwargs: Any = None, *, strict: bool = False
) -> Any:
    """Call `module` with other tensors by these names: a dict, or several. Ties are kept."""
    dicts = [parameters] if isinstance(parameters, Mapping) else parameters
    own = dict(module._tensors(lambda *_: True))
    if unknown := [name for each in dicts for name in each if name not in own]:
        raise RuntimeError(f"functional_call: the module has no tensors named {unknown}")
    new = {id(own[name]): x for each in dicts for name, x in each.items()}
    if strict and (missing := [name for name, x in own.items() if id(x) not in new]):
        raise RuntimeError(f"functional_call: no tensors were given for {missing}")
    before = [(vars(each), each._own(Tensor)) for each in module.modules()]
    try:
        for attributes, old in before:
            attributes.update({name: new[id(x)] for name, x in old.items() if id(x) in new})
        return module(*(args if isinstance(args, tuple) else [args]), **(kwargs or {}))
    finally:
        for attributes, old in before:
            attributes.update({name: x for name, x in old.items() if id(x) in new})
