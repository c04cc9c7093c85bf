"""Layers with parameters. Names, shapes and first values are PyTorch's, so weights carry over."""

from __future__ import annotations

import math
from typing import Any

from ..core.arguments import integers
from ..core.tensor import Tensor
from ..ops import recurrent
from ..ops.arguments import floats, pair
from ..ops.creation import ones, tensor, zeros
from ..ops.sampling import randn
from . import functional as F
from .module import Module, Parameter


def _uniform(fan_in: int, shape: tuple[int, ...], **where: Any) -> Parameter:
    """Draws within 1 / sqrt(fan_in), which keeps a layer's outputs about the size of its inputs."""
    bound = 1 / math.sqrt(max(fan_in, 1))
    return Parameter(zeros(shape, **where).uniform_(-bound, bound))


class Linear(Module):
    """input @ weight.T + bias."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        where = {"device": device, "dtype": dtype}
        self.weight = _uniform(in_features, (out_features, in_features), **where)
        self.bias = _uniform(in_features, (out_features,), **where) if bias else None

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Embedding(Module):
    """A table with one learnt row for each index."""

    _shown = ("num_embeddings", "embedding_dim")

    def __init__(
        self, num_embeddings: int, embedding_dim: int, *, device: Any = None, dtype: Any = None
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.weight = Parameter(randn(num_embeddings, embedding_dim, device=device, dtype=dtype))

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(input, self.weight)


class Conv2d(Module):
    """Slides `out_channels` learnt filters over (batch, channel, height, width) images."""

    _shown = ("in_channels", "out_channels", "kernel_size", "stride", "padding")

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Any, stride: Any = 1,
        padding: Any = 0, *, bias: bool = True, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = pair("Conv2d: kernel_size", kernel_size)
        self.stride = pair("Conv2d: stride", stride)
        self.padding = padding if isinstance(padding, str) else pair("Conv2d: padding", padding, 0)
        fan_in, where = (
            in_channels * math.prod(self.kernel_size),
            {"device": device, "dtype": dtype},
        )
        self.weight = _uniform(fan_in, (out_channels, in_channels, *self.kernel_size), **where)
        self.bias = _uniform(fan_in, (out_channels,), **where) if bias else None

    def forward(self, input: Tensor) -> Tensor:
        return F.conv2d(input, self.weight, self.bias, self.stride, self.padding)


class LayerNorm(Module):
    """Normalises each example over its last dimensions, then scales and shifts it."""

    _shown = ("normalized_shape", "eps")

    def __init__(
        self, normalized_shape: Any, eps: float = 1e-5, elementwise_affine: bool = True,
        bias: bool = True, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        self.normalized_shape, self.eps = integers("LayerNorm", normalized_shape), eps
        one = ones(self.normalized_shape, device=device, dtype=dtype)
        self.weight = Parameter(one) if elementwise_affine else None
        self.bias = Parameter(one * 0) if elementwise_affine and bias else None

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class BatchNorm1d(Module):
    """Normalises each feature over the batch. After `eval()` it uses running averages instead."""

    _shown = ("num_features", "eps", "momentum")
    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float | None = 0.1,
        affine: bool = True, *, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        one = ones(num_features, device=device, dtype=dtype)
        self.weight = Parameter(one * 1) if affine else None
        self.bias = Parameter(one * 0) if affine else None
        self.register_buffer("running_mean", one * 0)
        self.register_buffer("running_var", one)
        self.register_buffer("num_batches_tracked", tensor(0, device=device))

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in (2, 3):
            raise ValueError(f"BatchNorm1d: expected 2 or 3 dimensions, got shape {input.shape}")
        rate = 1 / (int(self.num_batches_tracked) + 1) if self.momentum is None else self.momentum
        statistics = self.running_mean, self.running_var
        out = F.batch_norm(
            input, *statistics, self.weight, self.bias, self.training, rate, self.eps
        )
        if self.training:
            self.num_batches_tracked += 1
        return out


class _Cell(Module):
    _shown = ("input_size", "hidden_size")
    _gates: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.input_size, self.hidden_size = input_size, hidden_size
        rows, where = self._gates * hidden_size, {"device": device, "dtype": dtype}
        self.weight_ih = _uniform(hidden_size, (rows, input_size), **where)
        self.weight_hh = _uniform(hidden_size, (rows, hidden_size), **where)
        self.bias_ih = _uniform(hidden_size, (rows,), **where) if bias else None
        self.bias_hh = _uniform(hidden_size, (rows,), **where) if bias else None

    def _operands(self, x: Tensor, states: Any) -> list[Any]:
        """x, h, the weights and any further state, as a batch. A missing state is zeros."""
        name, weights = type(self).__name__, [getattr(self, each) for each in recurrent.WEIGHTS]
        floats(name, x, *states, *weights)
        shape = (*x.shape[:-1], self.hidden_size)
        states = [zeros(shape, dtype=x.dtype, device=x.device) if s is None else s for s in states]
        if (
            x.ndim not in (1, 2)
            or x.shape[-1] != self.input_size
            or any(s.shape != shape for s in states)
        ):
            found = " and ".join(str(each.shape) for each in (x, *states))
            raise RuntimeError(f"{self!r}: the input and state do not fit, got shapes {found}")
        rows = self._gates * self.hidden_size
        expected = [(rows, self.input_size), (rows, self.hidden_size), (rows,), (rows,)]
        if any(w is not None and w.shape != shape for w, shape in zip(weights, expected)):
            raise RuntimeError(f"{self!r}: the parameters must have the shapes {expected}")
        x, h, *more = (x, *states) if x.ndim == 2 else [each[None] for each in (x, *states)]
        return [x, h, *weights, *more]


class GRUCell(_Cell):
    """One step of a gated recurrent unit: `h = cell(x, h)`."""

    _gates = 3

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        h = recurrent.gru_cell(*self._operands(input, [hx]))
        return h if input.ndim == 2 else h[0]


class LSTMCell(_Cell):
    """One step of a long short-term memory: `h, c = cell(x, (h, c))`."""

    _gates = 4

    def forward(self, input: Tensor, hx: Any = None) -> tuple[Tensor, Tensor]:
        if hx is not None and (isinstance(hx, Tensor) or len(hx) != 2):
            raise TypeError("LSTMCell: the state must be a pair (h, c)")
        h, c = recurrent.lstm_cell(*self._operands(input, hx or [None, None]))
        return (h, c) if input.ndim == 2 else (h[0], c[0])
