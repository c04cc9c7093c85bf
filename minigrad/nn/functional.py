"""What the layers compute, as functions. Arguments are checked here; the work is in ops/."""

from __future__ import annotations

import math
from typing import Any

from ..autograd.modes import no_grad
from ..core import elementwise
from ..core.arguments import integers, tensors
from ..core.matmul import linear
from ..core.tensor import Tensor
from ..ops import convolution, indexing, normalization, sampling, statistics
from ..ops import elementary as ew
from ..ops.arguments import floats, pair
from ..ops.creation import arange
from ..ops.softmax import log_softmax, softmax
from .losses import binary_cross_entropy_with_logits, cross_entropy, mse_loss

__all__ = [
    "batch_norm", "binary_cross_entropy_with_logits", "conv2d", "cross_entropy", "dropout",
    "embedding", "gelu", "layer_norm", "linear", "log_softmax", "max_pool2d", "mse_loss", "one_hot",
    "relu", "sigmoid", "softmax", "tanh",
]  # fmt: skip


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(input, 0)."""
    return input.relu_() if inplace else elementwise.relu(input)


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return elementwise.tanh(input)


def sigmoid(input: Tensor) -> Tensor:
    """1 / (1 + exp(-input))."""
    return ew.sigmoid(input)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x times the normal distribution function of x, exactly or in its "tanh" form."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"gelu: approximate must be 'none' or 'tanh', got {approximate!r}")
    return ew.gelu(input) if approximate == "none" else ew.gelu_tanh(input)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the others up to keep the mean."""
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: p must be between 0 and 1, got {p}")
    if not training or p == 0:
        return input
    floats("dropout", input)
    kept = sampling.coin_flips(input, p)
    return (input.mul_(kept) if inplace else input * kept).mul_(1 / (1 - p) if p < 1 else 0)


def embedding(input: Tensor, weight: Tensor) -> Tensor:
    """The rows of `weight` that `input` names."""
    tensors("embedding", input, weight)
    indexing.check_range("embedding", input, 0, len(weight))
    return indexing.take(weight, input.long(), lead=1)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A new last dimension that is 1 at each index and 0 elsewhere."""
    tensors("one_hot", tensor)
    count = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    indexing.check_range("one_hot", tensor, 0, count)
    return (tensor.unsqueeze(-1) == arange(count, device=tensor.device)).long()


def layer_norm(
    input: Tensor, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Tensor:
    """Shift and scale the last dimensions to mean 0 and variance 1, then apply weight and bias."""
    floats("layer_norm", input, weight, bias)
    shape = integers("layer_norm", normalized_shape)
    found = [input.shape[-len(shape) :], *(x.shape for x in (weight, bias) if x is not None)]
    if not shape or any(each != shape for each in found):
        raise RuntimeError(
            f"layer_norm: the input, weight and bias must end in {shape}, got {found}"
        )
    if len(shape) == 1:
        return normalization.layer_norm(input, weight, bias, eps=float(eps))
    rows = [x if x is None else x.flatten(-len(shape)) for x in (input, weight, bias)]
    return normalization.layer_norm(*rows, eps=float(eps)).view(input.shape)


def batch_norm(
    input: Tensor, running_mean: Any, running_var: Any, weight: Any = None, bias: Any = None,
    training: bool = False, momentum: float = 0.1, eps: float = 1e-5,
) -> Tensor:  # fmt: skip
    """Normalise each feature (dimension 1). Training also moves the running averages."""
    per_feature = [running_mean, running_var, weight, bias]
    floats("batch_norm", input, *per_feature)
    shapes = [x.shape for x in per_feature if x is not None]
    if input.ndim < 2 or any(shape != input.shape[1:2] for shape in shapes):
        raise RuntimeError(f"batch_norm: input {input.shape} does not fit features {shapes}")
    dims, across = (0, *range(2, input.ndim)), (-1, *[1] * (input.ndim - 2))
    mean, var = running_mean, running_var
    if training:
        n = math.prod(input.shape[d] for d in dims)
        if n < 2:
            raise ValueError(
                f"batch_norm: training needs 2 or more values a feature, got {input.shape}"
            )
        centred = statistics.centred(input, dims)
        var = (centred**2).mean(dims)
        with no_grad():
            if running_mean is not None:
                running_mean += momentum * (input.mean(dims) - running_mean)
            if running_var is not None:
                running_var += momentum * (var * (n / (n - 1)) - running_var)
    elif mean is None or var is None:
        raise RuntimeError("batch_norm: running_mean and running_var are needed unless training")
    else:
        centred = input - mean.view(across)
    scale = (var + eps).rsqrt() * (1 if weight is None else weight)
    out = centred * scale.view(across)
    return out if bias is None else out + bias.view(across)


def conv2d(
    input: Tensor, weight: Tensor, bias: Any = None, stride: Any = 1, padding: Any = 0
) -> Tensor:
    """Slide (out, in, height, width) filters over images. Padding may be "valid" or "same"."""
    floats("conv2d", input, weight, bias)
    if input.ndim == 3:
        return conv2d(input[None], weight, bias, stride, padding)[0]
    if not input.ndim == weight.ndim == 4 or input.shape[1] != weight.shape[1]:
        raise RuntimeError(f"conv2d: input {input.shape} does not fit weight {weight.shape}")
    if bias is not None and bias.shape != weight.shape[:1]:
        raise RuntimeError(f"conv2d: bias {bias.shape} does not fit weight {weight.shape}")
    window, stride = (
        pair("conv2d: the filter size", weight.shape[2:]),
        pair("conv2d: stride", stride),
    )
    if padding == "same":
        if stride != (1, 1) or not all(k % 2 for k in window):
            raise ValueError("conv2d: padding='same' needs stride 1 and a filter of odd size")
        padding = [k // 2 for k in window]
    padding = pair("conv2d: padding", 0 if padding == "valid" else padding, 0)
    _check_window("conv2d", input, window, padding)
    return convolution.conv2d(
        input, weight, bias, stride=stride, padding=padding, dilation=(1, 1), groups=1
    )


def max_pool2d(input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0) -> Tensor:
    """The largest element of each window. Without a `stride`, windows lie side by side."""
    floats("max_pool2d", input)
    if input.ndim == 3:
        return max_pool2d(input[None], kernel_size, stride, padding)[0]
    window, padding = (
        pair("max_pool2d: kernel_size", kernel_size),
        pair("max_pool2d: padding", padding, 0),
    )
    if any(2 * p > k for p, k in zip(padding, window)):
        raise RuntimeError(f"max_pool2d: padding {padding} is over half of the window {window}")
    _check_window("max_pool2d", input, window, padding)
    stride = pair("max_pool2d: stride", window if stride is None else stride)
    return convolution.max_pool2d(
        convolution.padded(input, padding, -math.inf), window=window, stride=stride
    )


def _check_window(name: str, x: Tensor, window: Any, padding: Any) -> None:
    if x.ndim != 4 or any(n + 2 * p < k for n, p, k in zip(x.shape[2:], padding, window)):
        raise RuntimeError(f"{name}: a {window} window does not fit {x.shape} padded by {padding}")
