"""Layers with parameters. Names, shapes and first values are PyTorch's, so weights carry over."""

import math
from typing import Any

from ..core import Tensor, integers
from ..ops.creation import full, zeros
from ..ops.sampling import randn
from . import functional as F
from .module import Module, Parameter


def uniform(fan_in: int, shape: tuple[int, ...], device: Any, dtype: Any) -> Parameter:
    """Draws within 1 / sqrt(fan_in), which keeps a layer's outputs about the size of its inputs."""
    parameter = Parameter(zeros(shape, device=device, dtype=dtype))
    redraw(fan_in, parameter)
    return parameter


def redraw(fan_in: int, *parameters: Tensor | None) -> None:
    """Fill those parameters that are present with `uniform` draws."""
    bound = 1 / math.sqrt(max(fan_in, 1))
    for parameter in parameters:
        if parameter is not None:
            parameter.detach().uniform_(-bound, bound)


class Linear(Module):
    """input @ weight.T + bias."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Any = None,
        dtype: Any = None,
    ) -> None:  # fmt: skip
        self.in_features = in_features
        self.out_features = out_features
        self.weight = uniform(in_features, (out_features, in_features), device, dtype)
        self.bias = uniform(in_features, (out_features,), device, dtype) if bias else None

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def reset_parameters(self) -> None:
        """Draw first values again."""
        redraw(self.in_features, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Embedding(Module):
    """A table with one learnt row for each index. The row `padding_idx` starts, and stays, zero.

    With `sparse` the gradient has the same values, and is still stored whole.
    """

    _shown = ("num_embeddings", "embedding_dim")
    padding_idx: int | None = None
    sparse = False

    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None, *,
        sparse: bool = False, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        self.num_embeddings = num_embeddings
        self.embedding_dim = embedding_dim
        self.sparse = sparse
        self.weight = Parameter(randn(num_embeddings, embedding_dim, device=device, dtype=dtype))
        if padding_idx is not None:
            self.weight.data[padding_idx] = 0
            self.padding_idx = padding_idx % num_embeddings

    @classmethod
    def from_pretrained(cls, embeddings: Any, freeze: bool = True, padding_idx: Any = None) -> Any:
        """A table with these rows."""
        table = cls(0, embeddings.shape[1])
        table.num_embeddings = len(embeddings)
        table.padding_idx = padding_idx
        table.weight = Parameter(embeddings, not freeze)
        return table

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx)

    def reset_parameters(self) -> None:
        """Draw first values again."""
        table = self.weight.detach().normal_()
        if self.padding_idx is not None:
            table[self.padding_idx] = 0


class PReLU(Module):
    """A leaky ReLU that learns its slope."""

    _shown = ("num_parameters",)

    def __init__(self, num_parameters: int = 1, init: float = 0.25) -> None:
        self.num_parameters = num_parameters
        self.weight = Parameter(full(num_parameters, float(init)))

    def forward(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)


class _Conv(Module):
    _shown = ("in_channels", "out_channels", "kernel_size", "stride", "padding")
    _dims = 2
    _function = staticmethod(F.conv2d)
    dilation: Any = (1, 1)
    groups = 1
    padding_mode = "zeros"

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Any, stride: Any = 1,
        padding: Any = 0, dilation: Any = 1, groups: int = 1, bias: bool = True,
        padding_mode: str = "zeros", device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(f"{type(self).__name__}: {groups} groups do not divide the channels")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.groups = groups
        self.kernel_size = self._each(kernel_size)
        self.stride = self._each(stride)
        self.padding = padding if isinstance(padding, str) else self._each(padding, 0)
        if padding_mode not in ("zeros", "reflect", "replicate", "circular"):
            raise ValueError(f"{type(self).__name__}: unknown padding_mode {padding_mode!r}")
        if padding == "same" and max(self.stride) > 1:
            raise ValueError(f"{type(self).__name__}: padding='same' needs stride 1")
        self.dilation = self._each(dilation)
        self.padding_mode = padding_mode
        shape = (out_channels, in_channels // groups, *self.kernel_size)
        if isinstance(self, ConvTranspose2d):
            shape = (in_channels, out_channels // groups, *self.kernel_size)
        self.weight = uniform(math.prod(shape[1:]), shape, device, dtype)
        self.bias = uniform(math.prod(shape[1:]), (out_channels,), device, dtype) if bias else None

    def reset_parameters(self) -> None:
        """Draw first values again."""
        redraw(math.prod(self.weight.shape[1:]), self.weight, self.bias)

    def _each(self, given: Any, least: int = 1) -> tuple[int, ...]:
        found = integers(name := type(self).__name__, given)
        if len(found) not in (1, self._dims) or min(found) < least:
            raise RuntimeError(f"{name}: expected 1 or {self._dims} sizes >= {least}, got {given}")
        return found * (self._dims // len(found))

    def forward(self, input: Tensor) -> Tensor:
        padding: Any = self.padding
        if self.padding_mode != "zeros" and padding != "valid":
            same = [d * (k - 1) for k, d in zip(self.kernel_size, self.dilation)]
            totals = same if padding == "same" else [2 * p for p in padding]
            sides = [side for n in reversed(totals) for side in (n // 2, n - n // 2)]
            input = F.pad(input, sides, self.padding_mode)
            padding = 0
        how = self.stride, padding, self.dilation, self.groups
        return self._function(input, self.weight, self.bias, *how)


class Conv2d(_Conv):
    """Slides `out_channels` learnt filters over (batch, channel, height, width) images."""


class Conv1d(_Conv):
    """Slides `out_channels` learnt filters along (batch, channel, length) signals."""

    _dims = 1
    _function = staticmethod(F.conv1d)


class ConvTranspose2d(_Conv):
    """The transpose of a convolution, which with a stride makes images larger."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Any, stride: Any = 1,
        padding: Any = 0, output_padding: Any = 0, groups: int = 1, bias: bool = True,
        dilation: Any = 1, *, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        sizes = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*sizes, bias, "zeros", device, dtype)
        self.output_padding = self._each(output_padding, 0)

    def forward(self, input: Tensor) -> Tensor:
        how = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return F.conv_transpose2d(input, self.weight, self.bias, *how)
