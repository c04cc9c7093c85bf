"""Layers with parameters. Names, shapes and first values are PyTorch's, so weights carry over."""

import math
from typing import Any
from weakref import WeakKeyDictionary

from ..core import Tensor, integers
from ..ops.creation import full, zeros
from . import functional as F
from .module import Module, Parameter

# By the leaf of a sparse table: SparseAdam's function, which backward tells of each look-up.
ROW_WATCHERS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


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


class Bilinear(Module):
    """input1 @ weight[k] @ input2 + bias[k], for each output k."""

    _shown = ("in1_features", "in2_features", "out_features")

    def __init__(
        self, in1_features: int, in2_features: int, out_features: int, bias: bool = True,
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        self.in1_features = in1_features
        self.in2_features = in2_features
        self.out_features = out_features
        shape = (out_features, in1_features, in2_features)
        self.weight = uniform(in1_features, shape, device, dtype)
        self.bias = uniform(in1_features, (out_features,), device, dtype) if bias else None

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)

    def reset_parameters(self) -> None:
        """Draw first values again."""
        redraw(self.in1_features, self.weight, self.bias)


class _Table(Module):
    _shown: tuple[str, ...] = ("num_embeddings", "embedding_dim")
    padding_idx: int | None = None
    max_norm: float | None = None
    norm_type = 2.0
    sparse = False

    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None,
        max_norm: float | None = None, norm_type: float = 2.0, *, sparse: bool = False,
        _weight: Tensor | None = None, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        self.num_embeddings = num_embeddings
        self.embedding_dim = embedding_dim
        self.max_norm = max_norm
        self.norm_type = norm_type
        self.sparse = sparse
        if padding_idx is not None:
            self.padding_idx = range(num_embeddings)[padding_idx]
        shape = (num_embeddings, embedding_dim)
        if _weight is None:
            self.weight = Parameter(zeros(shape, device=device, dtype=dtype))
            _Table.reset_parameters(self)
        elif _weight.shape == shape:
            self.weight = Parameter(_weight)
        else:
            raise ValueError(f"{type(self).__name__}: weight {_weight.shape} is not {shape}")

    @classmethod
    def from_pretrained(
        cls, embeddings: Any, freeze: bool = True, padding_idx: Any = None, **settings: Any
    ) -> Any:
        """A table with these rows."""
        rows, columns = embeddings.shape
        table = cls(rows, columns, padding_idx=padding_idx, _weight=embeddings, **settings)
        return table.requires_grad_(not freeze)

    def _reported(self, indices: Tensor, output: Tensor) -> Tensor:
        """Have backward name the rows that a sparse gradient would hold, if anyone wants them."""
        watcher = self.weight._leaf and ROW_WATCHERS.get(self.weight._leaf)
        if watcher and output.requires_grad:
            padding = self.padding_idx
            output.register_hook(lambda _: watcher(indices, padding))
        return output

    def reset_parameters(self) -> None:
        """Draw first values again."""
        table = self.weight.detach().normal_()
        if self.padding_idx is not None:
            table[self.padding_idx] = 0


class Embedding(_Table):
    """A table with one learnt row for each index. The row `padding_idx` starts, and stays, zero.

    With `sparse` the gradient has the same values, and is still stored whole.
    """

    def forward(self, input: Tensor) -> Tensor:
        rows = F.embedding(input, self.weight, self.padding_idx, self.max_norm, self.norm_type)
        return self._reported(input, rows) if self.sparse else rows


class EmbeddingBag(_Table):
    """An `Embedding` that gives one row for each bag of indices: see `embedding_bag`."""

    _shown = (*_Table._shown, "mode")

    def __init__(
        self, num_embeddings: int, embedding_dim: int, max_norm: float | None = None, *,
        mode: str = "mean", include_last_offset: bool = False, padding_idx: int | None = None,
        **settings: Any,
    ) -> None:  # fmt: skip
        super().__init__(num_embeddings, embedding_dim, padding_idx, max_norm, **settings)
        self.mode = mode
        self.include_last_offset = include_last_offset

    def forward(self, input: Tensor, offsets: Any = None, per_sample_weights: Any = None) -> Tensor:
        bags = F.embedding_bag(
            input, self.weight, offsets, self.max_norm, self.norm_type, mode=self.mode,
            per_sample_weights=per_sample_weights, include_last_offset=self.include_last_offset,
            padding_idx=self.padding_idx,
        )  # fmt: skip
        return self._reported(input, bags) if self.sparse else bags


class PReLU(Module):
    """A leaky ReLU that learns its slope."""

    _shown = ("num_parameters",)
    init = 0.25

    def __init__(self, num_parameters: int = 1, init: float = 0.25) -> None:
        self.num_parameters = num_parameters
        self.init = init
        self.weight = Parameter(full(num_parameters, float(init)))

    def forward(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)

    def reset_parameters(self) -> None:
        """Go back to the first slope."""
        self.weight.detach().fill_(self.init)


class _Conv(Module):
    _shown = ("in_channels", "out_channels", "kernel_size", "stride", "padding")
    _dims = 2
    _function: Any = staticmethod(F.conv2d)
    dilation: Any = (1, 1)
    groups = 1
    transposed = False
    output_padding: Any = (0, 0)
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
        if self.transposed:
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


class _ConvTranspose(_Conv):
    transposed = True

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Any, stride: Any = 1,
        padding: Any = 0, output_padding: Any = 0, groups: int = 1, bias: bool = True,
        dilation: Any = 1, padding_mode: str = "zeros", device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        if padding_mode != "zeros":
            raise ValueError(f"{type(self).__name__}: it pads only with zeros: {padding_mode!r}")
        sizes = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*sizes, bias, "zeros", device, dtype)
        self.output_padding = self._each(output_padding, 0)

    def forward(self, input: Tensor, output_size: Any = None) -> Tensor:
        extra = self.output_padding
        if output_size is not None:
            wanted = output_size[-self._dims :]
            extra = tuple(n - least for n, least in zip(wanted, self._least_size(input)))
        how = self.stride, self.padding, extra, self.groups, self.dilation
        return self._function(input, self.weight, self.bias, *how)

    def _least_size(self, x: Tensor) -> list[int]:
        settings = self.kernel_size, self.stride, self.padding, self.dilation
        sides: Any = zip(x.shape[-self._dims :], *settings)
        return [(n - 1) * s - 2 * p + d * (k - 1) + 1 for n, k, s, p, d in sides]


class ConvTranspose2d(_ConvTranspose):
    """The transpose of a convolution, which with a stride makes images larger."""

    _function = staticmethod(F.conv_transpose2d)


class ConvTranspose1d(_ConvTranspose):
    """ConvTranspose2d for signals."""

    _dims = 1
    _function = staticmethod(F.conv_transpose1d)
