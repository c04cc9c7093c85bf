"""A small call of each function, for `explain` to run when it is given no inputs."""

import inspect
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from .. import nn
from ..core import REGISTRY, Elementwise, Tensor
from ..core.elementwise import BITS
from ..nn import functional as F
from ..ops.algebra import cdist
from ..ops.creation import arange, eye, full
from ..ops.joining import cat, stack
from ..ops.sampling import rand, randint

N = 32  # the side of a matrix: enough for whole vectors and tiles

Example = tuple[Callable[..., Any], tuple[Any, ...]]


def _floats(*shape: int) -> Tensor:
    return rand(*shape or (N, N), requires_grad=True)


def _indices(*shape: int) -> Tensor:
    return randint(N, shape or (N,))


def _images() -> Tensor:
    return _floats(2, 4, 8, 8)


def _recurrent(layer: Any, *shape: int) -> Example:
    return layer(N, N), (_floats(*shape),)


def _with_a_row_replaced(x: Tensor, row: Tensor) -> Tensor:
    x = x.clone()
    x[0] = row
    return x


def _with_rows_replaced(x: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    x = x.clone()
    x[rows] = values
    return x


# The operations that no public function is named after, and the functions that need special inputs.
EXAMPLES: dict[str, Callable[[], Example]] = {
    "arange": lambda: (arange, (N,)),
    "assign": lambda: (_with_a_row_replaced, (_floats(), _floats(N))),
    "attention": lambda: (F.scaled_dot_product_attention, (_images(), _images(), _images())),
    "batch_norm": lambda: (nn.BatchNorm2d(4), (_images(),)),
    "cat": lambda: (lambda *xs: cat(xs), (_floats(), _floats())),
    "conv1d": lambda: (F.conv1d, (_floats(2, 4, 8), _floats(4, 4, 3))),
    "conv2d": lambda: (F.conv2d, (_images(), _floats(4, 4, 3, 3))),
    "conv_transpose2d": lambda: (F.conv_transpose2d, (_images(), _floats(4, 4, 3, 3))),
    "copy": lambda: (Tensor.clone, (_floats(),)),
    "cross_entropy": lambda: (F.cross_entropy, (_floats(), _indices())),
    "distances": lambda: (cdist, (_floats(), _floats())),
    "embedding": lambda: (F.embedding, (_indices(), _floats())),
    "expand": lambda: (Tensor.expand, (_floats(1, N), N, N)),
    "eye": lambda: (eye, (N,)),
    "first_extreme": lambda: (lambda x: x.argmax(1), (_floats(),)),
    "full": lambda: (full, ((N, N), 1.0)),
    "group_norm": lambda: (nn.GroupNorm(2, 4), (_images(),)),
    "gru": lambda: _recurrent(nn.GRU, 4, 2, N),
    "gru_cell": lambda: _recurrent(nn.GRUCell, 2, N),
    "layer_norm": lambda: (nn.LayerNorm(N), (_floats(),)),
    "lstm": lambda: _recurrent(nn.LSTM, 4, 2, N),
    "lstm_cell": lambda: _recurrent(nn.LSTMCell, 2, N),
    "move": lambda: (lambda x: x.to("numpy"), (_floats(),)),
    "nll_loss": lambda: (F.nll_loss, (_floats(), _indices())),
    "paste": lambda: (_with_a_row_replaced, (_floats(), _floats(N))),
    "permute": lambda: (Tensor.permute, (_floats(), 1, 0)),
    "put": lambda: (_with_rows_replaced, (_floats(), arange(2), _floats(2, N))),
    "rms_norm": lambda: (nn.RMSNorm(N), (_floats(),)),
    "rnn": lambda: _recurrent(nn.RNN, 4, 2, N),
    "rnn_cell": lambda: _recurrent(nn.RNNCell, 2, N),
    "scaled_dot_product_attention": lambda: EXAMPLES["attention"](),
    "slice": lambda: (lambda x: x[1:], (_floats(),)),
    "split": lambda: (lambda x: x.split(N // 2), (_floats(),)),
    "stack": lambda: (lambda *xs: stack(xs), (_floats(), _floats())),
    "take": lambda: (lambda x, rows: x[rows], (_floats(), _indices())),
    "variance": lambda: (lambda x: x.var(1), (_floats(),)),
}

# For the others, a value for each parameter by its name. Any other parameter gets a matrix.
ARGUMENTS: dict[str, Callable[[], Any]] = {
    "dim": lambda: 1,
    "dim0": lambda: 0,
    "dim1": lambda: 1,
    "dims": lambda: 1,
    "index": partial(_indices, N, N),
    "k": lambda: 2,
    "kernel_size": lambda: 2,
    "mask": lambda: rand(N, N) < 0.5,
    "output_size": lambda: 2,
    "pad": lambda: (1, 1),
    "shape": lambda: -1,
    "value": lambda: 0.0,
}


def public_functions() -> dict[str, Any]:
    """Tensor's methods, and the functions of `nn.functional` and of minigrad itself."""
    library = import_module("minigrad")
    found = {name: getattr(Tensor, name) for name in dir(Tensor) if not name.startswith("_")}
    found |= {name: getattr(F, name) for name in F.__all__}
    found |= {
        name: getattr(library, name) for name in library.functions.__all__ if name not in found
    }
    return {name: x for name, x in found.items() if callable(x)}


def example(name: str, function: Any) -> Example:
    if name in EXAMPLES:
        return EXAMPLES[name]()
    op = REGISTRY.get(name)
    if isinstance(op, Elementwise):
        if op.domain is BITS:
            return op, tuple(_indices(N, N) for _ in op.inputs)
        return op, tuple(_floats().requires_grad_(bool(rule)) for rule in op.rules)
    inputs = []
    for p in inspect.signature(function).parameters.values():
        is_positional = p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        if is_positional and p.default is p.empty:
            inputs.append(ARGUMENTS.get(p.name, _images if "2d" in name else _floats)())
    return function, tuple(inputs)
