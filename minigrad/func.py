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

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "vjp",
    "vmap",
]

Function = Callable[..., Any]
RANDOMNESS = ("error", "different", "same")


def _floats(name: str, tree: Any, like: Any = None) -> list[Tensor]:
    found = listed(name, leaves(tree))
    if not all(x.is_floating_point() for x in found):
        raise RuntimeError(f"{name}: expected floating tensors, got {[x.dtype for x in found]}")
    if like is not None:
        expected = [x.shape for x in like]
        got = [x.shape for x in found]
        if got != expected:
            raise RuntimeError(f"{name}: expected the shapes {expected}, got {got}")
    return found


def jvp(func: Function, primals: Any, tangents: Any, *, has_aux: bool = False) -> Any:
    """(func(*primals), J tangents), in one forward pass that keeps nothing."""
    if not isinstance(primals, tuple) or not isinstance(tangents, tuple):
        raise RuntimeError("jvp: primals and tangents must be tuples, as in jvp(f, (x,), (v,))")
    level = Level()
    start = tick()
    xs = [x.clone() for x in _floats("jvp", primals)]  # so that each has a storage of its own
    vs = _floats("jvp", _ordered(tangents, primals), like=xs)
    for x, tangent in zip(xs, vs):
        level.put(x._array, tangent.to(x.device).clone())
    result = level.run(func, *rebuilt(primals, xs))
    output, *aux = result if has_aux else [result]
    pushed = []
    for y in listed("jvp", leaves(output)):
        t = level.get(y)
        pushed.append(zeros_like(y) if t is None else t.clone())
    found = output, rebuilt(output, pushed), *aux
    if _leads_outside(found, start):
        return found
    return mapped(_without_history, found)


def _leads_outside(tree: Any, start: int) -> bool:
    """Whether a graph is being recorded, and these tensors reach a leaf older than `start`."""
    tensors = [y for y in leaves(tree) if isinstance(y, Tensor)]
    roots: list[Any] = [y._history() for y in tensors if y.requires_grad]
    if not roots or not mode.grad_enabled:
        return False
    nodes = BackwardPass(roots).waiting
    return any(isinstance(node, Leaf) and node.born < start for node in nodes)


def _ordered(tree: Any, like: Any) -> Any:
    """`tree`, with the keys of its dicts in the order that they have in `like`."""
    if isinstance(like, dict):
        return {key: _ordered(tree[key], like[key]) for key in like}
    if isinstance(tree, (tuple, list)) and isinstance(like, (tuple, list)):
        extra = tree[len(like) :]  # kept, so that the caller sees that there are too many
        return [*map(_ordered, tree, like), *extra]
    return tree


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> Any:
    """(func(*primals), a function that takes v to v^T J)."""
    start = tick()
    xs = [_variable(x) for x in _floats("func: an input", primals)]
    with changed(grad_enabled=True):
        result = func(*rebuilt(primals, xs))
    is_nested = _leads_outside(result, start)
    output, *aux = result if has_aux else [result]
    ys = listed("vjp", leaves(output))

    def pull(cotangents: Any) -> Any:
        vs = _floats("vjp", _ordered(cotangents, output), like=ys)
        keeps_history = mode.grad_enabled and (is_nested or any(v.requires_grad for v in vs))
        in_forward_mode = mode.interceptor is not None
        grads = pull_back(ys, xs, vs, create_graph=keeps_history or in_forward_mode)
        if not keeps_history:
            grads = [_without_history(each) for each in grads]
        return rebuilt(primals, grads)

    shown = [output, *aux]
    if not is_nested:
        shown = mapped(_without_history, shown)
    return shown[0], pull, *shown[1:]


def _variable(x: Tensor) -> Tensor:
    """A stand-in for an input, so that each is a variable of its own."""
    x = x.view(x.shape)
    if x.requires_grad:
        return x
    return _without_history(x).requires_grad_()


def _without_history(x: Any) -> Any:
    """Unlike `detach`, this leaves a tangent alone."""
    return from_array(x._array) if isinstance(x, Tensor) else x


def _partial(func: Function, args: Any, named: Any, argnums: Any) -> tuple[Function, Any]:
    """`func` as a function of one argument, which stands for those at `argnums`; and its value."""
    places = [range(len(args))[i] for i in leaves(argnums)]

    def call(chosen: Any) -> Any:
        if isinstance(argnums, int):
            chosen = [chosen]
        replaced = list(args)
        for i, x in zip(places, chosen):
            replaced[i] = x
        return func(*replaced, **named)

    return call, mapped(args.__getitem__, argnums)


def grad_and_value(func: Function, argnums: Any = 0, has_aux: bool = False) -> Function:
    """A function that gives (the gradient of `func`, its value)."""

    def call(*args: Any, **named: Any) -> Any:
        partial, x = _partial(func, args, named, argnums)
        value, pull, *aux = vjp(partial, x, has_aux=has_aux)
        if not isinstance(value, Tensor) or value.ndim:
            raise RuntimeError("grad: the function must return a 0-d tensor; else use jacrev")
        (gradient,) = pull(ones_like(value))
        if has_aux:
            return gradient, (value, *aux)
        return gradient, value

    return call


def grad(func: Function, argnums: Any = 0, has_aux: bool = False) -> Function:
    """A function that gives the gradient of `func` for the arguments at `argnums`."""

    def call(*args: Any, **named: Any) -> Any:
        gradient, value = grad_and_value(func, argnums, has_aux)(*args, **named)
        return (gradient, value[1]) if has_aux else gradient

    return call


def _matrix_of(linear: Function, argument: Any, result: Any) -> list[list[Tensor]]:
    """[i][j]: what `linear` gives as leaf j, for each unit vector in leaf i of its argument."""
    xs = leaves(argument)
    ys = leaves(result)
    blocks = []
    for x in xs:
        n = x.numel()
        units = eye(n, dtype=x.dtype, device=x.device).view(n, *x.shape)
        rows = []
        for unit in units:
            vector = [unit if each is x else zeros_like(each) for each in xs]
            rows.append(leaves(linear(rebuilt(argument, vector))))
        matrices = [stack(each) for each in zip(*rows)]
        if not rows:  # x is empty
            matrices = [y.new_zeros(0) for y in ys]
        blocks.append([matrix.view(x.shape + y.shape) for matrix, y in zip(matrices, ys)])
    return blocks


def jacrev(func: Function, argnums: Any = 0, *, has_aux: bool = False) -> Function:
    """A function that gives the Jacobian, by one backward pass for each output element."""

    def call(*args: Any, **named: Any) -> Any:
        partial, x = _partial(func, args, named, argnums)
        y, pull, *aux = vjp(partial, x, has_aux=has_aux)
        blocks = _matrix_of(pull, mapped(_without_history, y), x)
        jacobian = rebuilt(y, [rebuilt(x, row) for row in blocks])
        return (jacobian, *aux) if has_aux else jacobian

    return call


def jacfwd(func: Function, argnums: Any = 0, has_aux: bool = False) -> Function:
    """A function that gives the Jacobian, by one forward pass for each input element."""

    def call(*args: Any, **named: Any) -> Any:
        partial, x = _partial(func, args, named, argnums)
        y, _, *aux = jvp(partial, (x,), (mapped(zeros_like, x),), has_aux=has_aux)

        def push(v: Any) -> Any:
            return jvp(partial, (x,), (v,), has_aux=has_aux)[1]

        blocks = _matrix_of(push, mapped(_without_history, x), y)
        transposed = []
        for each, row in zip(leaves(x), blocks):
            transposed.append([_moved_to_the_end(block, each.ndim) for block in row])
        jacobian = rebuilt(y, [rebuilt(x, column) for column in zip(*transposed)])
        return (jacobian, *aux) if has_aux else jacobian

    return call


def _moved_to_the_end(x: Tensor, count: int) -> Tensor:
    """`x` with its first `count` dimensions last."""
    dims = list(range(x.ndim))
    return x.permute(dims[count:] + dims[:count])


def hessian(func: Function, argnums: Any = 0) -> Function:
    """A function that gives the second derivatives: forward mode over reverse."""
    return jacfwd(jacrev(func, argnums), argnums)


def vmap(
    func: Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: Any = None,
) -> Function:
    """`func` for each slice along `in_dims`, with the results stacked. It is a plain loop."""
    if randomness not in RANDOMNESS:
        raise RuntimeError(f"vmap: randomness must be one of {RANDOMNESS}, got {randomness!r}")

    def call(*args: Any, **named: Any) -> Any:
        xs = leaves(args)
        dims = _each_leaf(in_dims, args)
        slices = [x if dim is None else x.unbind(dim) for x, dim in zip(xs, dims)]
        sizes = {len(each) for each, dim in zip(slices, dims) if dim is not None}
        if len(sizes) != 1 or 0 in sizes:
            raise ValueError(f"vmap: expected one size above 0 along in_dims, got {[*sizes]}")
        (size,) = sizes
        first = default_generator._stream.to_bytes()
        results = []
        for i in range(size):
            if randomness == "same":
                not_captured("rewinds the random numbers")
                default_generator._stream = BitStream.from_bytes(first)
            row = [each if dim is None else each[i] for each, dim in zip(slices, dims)]
            results.append(func(*rebuilt(args, row), **named))
            if randomness == "error" and default_generator._stream.to_bytes() != first:
                raise RuntimeError("vmap: it drew random numbers; pass randomness='different'")
        return _stacked(results, out_dims)

    return call


def _stacked(trees: list[Any], dims: Any) -> Any:
    """Trees of one form as a single one, stacked leaf by leaf. A dim of None takes the first."""
    columns = zip(*map(leaves, trees))
    stacks = []
    for column, dim in zip(columns, _each_leaf(dims, trees[0])):
        stacks.append(column[0] if dim is None else stack(column, dim))
    return rebuilt(trees[0], stacks)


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
    given = [pair for each in dicts for pair in each.items()]
    unknown = [name for name, _ in given if name not in own]
    if unknown:
        raise RuntimeError(f"functional_call: the module has no tensors named {unknown}")
    replacements = {id(own[name]): x for name, x in given}
    missing = [name for name, x in own.items() if id(x) not in replacements]
    if strict and missing:
        raise RuntimeError(f"functional_call: no tensors were given for {missing}")
    if not isinstance(args, tuple):
        args = (args,)

    places = []  # every attribute that holds one of the tensors to replace
    for each in module.modules():
        for name, old in each._own(Tensor).items():
            if id(old) in replacements:
                places.append((vars(each), name, old))
    try:
        for attributes, name, old in places:
            attributes[name] = replacements[id(old)]
        return module(*args, **(kwargs or {}))
    finally:
        for attributes, name, old in places:
            attributes[name] = old
