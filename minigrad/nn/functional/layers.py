"""Linear maps, lookups, normalisation and attention."""

import math
from typing import Any

from ...core import Op, Tensor, dtypes, integer, integers, layout, tensors
from ...ops import attention, indexing, normalization
from ...ops.arguments import floats
from ...ops.creation import arange
from ...ops.dropout import DropoutMask
from ...ops.limits import finfo
from ...ops.widening import computed_wide, rounded_once


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` that `input` names. The row `padding_idx` gets no gradient."""
    tensors("embedding", input, weight)
    if weight.ndim != 2:
        raise RuntimeError(f"embedding: the weight must be a matrix, got shape {weight.shape}")
    indexing.check_range("embedding", input, 0, len(weight))
    input = input.long()
    rows = indexing.take(weight, input, lead=1)
    if padding_idx is None:
        return rows
    return rows.where(input[..., None] != range(len(weight))[padding_idx], rows.detach())


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A new last dimension that is 1 at each index and 0 elsewhere."""
    tensors("one_hot", tensor)
    count = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    indexing.check_range("one_hot", tensor, 0, count)
    return (tensor.unsqueeze(-1) == arange(count, device=tensor.device)).long()


@rounded_once
def normalize(input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    """Scale to length 1 along `dim`."""
    return input / input.norm(p, dim, keepdim=True).clamp(min=eps)


@rounded_once
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `dim`."""
    shape = layout.broadcast("cosine_similarity", x1.shape, x2.shape)
    x1 = x1.expand(shape)
    x2 = x2.expand(shape)
    return (normalize(x1, 2, dim, eps) * normalize(x2, 2, dim, eps)).sum(dim)


def _check_dtypes(name: str, x: Tensor, *parameters: Tensor | None) -> None:
    """The parameters have the dtype of the input, or stay float32 beside 16-bit floats."""
    floats(name, x)
    for each in parameters:
        if each is not None and not (isinstance(each, Tensor) and each.dtype is x.dtype.wide):
            floats(name, x, *parameters)


def _over_last_dims(op: Op, x: Tensor, shape: Any, *parameters: Tensor | None, eps: Any) -> Tensor:
    """The input and the parameters must end in `shape`, which `op` sees as one dimension."""
    _check_dtypes(op.name, x, *parameters)
    shape = integers(op.name, shape)
    eps = float(finfo(x.dtype.wide).eps if eps is None else eps)
    found = [x.shape[-len(shape) :], *[p._array.shape for p in parameters if p is not None]]
    if not shape or any(each != shape for each in found):
        raise RuntimeError(f"{op.name}: input, weight and bias must end in {shape}, got {found}")
    if len(shape) == 1:
        return op(x, *parameters, eps=eps)
    rows = [each if each is None else each.flatten(-len(shape)) for each in (x, *parameters)]
    return op(*rows, eps=eps).view(x.shape)


def layer_norm(
    input: Tensor, normalized_shape: Any, weight: Tensor | None = None, bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:  # fmt: skip
    """Shift and scale the last dimensions to mean 0 and variance 1, then apply weight and bias."""
    return _over_last_dims(normalization.layer_norm, input, normalized_shape, weight, bias, eps=eps)


def rms_norm(
    input: Tensor, normalized_shape: Any, weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """Scale the last dimensions to a mean square of 1, then apply the weight."""
    return _over_last_dims(normalization.rms_norm, input, normalized_shape, weight, None, eps=eps)


def _check_features(name: str, x: Tensor, *per_feature: Tensor | None) -> None:
    _check_dtypes(name, x, *per_feature)
    shapes = [each.shape for each in per_feature if each is not None]
    if x.ndim < 2 or any(shape != x.shape[1:2] for shape in shapes):
        raise RuntimeError(f"{name}: input {x.shape} does not fit features {shapes}")


def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:  # fmt: skip
    """Normalise each example's channels, in `num_groups` groups."""
    _check_features("group_norm", input, weight, bias)
    groups = integer("group_norm", num_groups)
    if groups < 1 or input.shape[1] % groups:
        raise RuntimeError(f"group_norm: {groups} groups do not divide the channels: {input.shape}")
    return normalization.group_norm(input, weight, bias, groups=groups, eps=float(eps))


def batch_norm(
    input: Tensor, running_mean: Tensor | None, running_var: Tensor | None,
    weight: Tensor | None = None, bias: Tensor | None = None, training: bool = False,
    momentum: float = 0.1, eps: float = 1e-5,
) -> Tensor:  # fmt: skip
    """Normalise each feature (dimension 1). Training also moves the running averages."""
    _check_features("batch_norm", input, running_mean, running_var, weight, bias)
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"batch_norm: eps must be positive, got {eps}")
    if not training:
        if running_mean is None or running_var is None:
            raise RuntimeError("batch_norm: evaluating needs running_mean and running_var")
        return computed_wide(_with_moments, input, running_mean, running_var, weight, bias, eps)
    if len(input) * math.prod(input.shape[2:]) < 2:
        raise ValueError(f"batch_norm: training needs 2 or more values a feature: {input.shape}")
    wide = input._cast(input.dtype.wide)  # so that the moments are not rounded
    weight, bias = (each if each is None else each._cast(wide.dtype) for each in (weight, bias))
    out, moments = normalization.batch_norm(wide, weight, bias, eps=float(eps))
    moments = moments.detach()
    if running_mean is not None:
        running_mean.detach().lerp_(moments[0], momentum)
    if running_var is not None:
        running_var.detach().lerp_(moments[1], momentum)
    return out._cast(input.dtype)


def _with_moments(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor | None, bias: Tensor | None,
    eps: float,
) -> Tensor:  # fmt: skip
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    if scale.requires_grad:  # then both are kept, and either may be written before backward
        x = x.clone()
        mean = mean.clone()
    return normalization.affine(x, mean, scale, bias)


def as_bias(mask: Tensor | None, hidden: bool, like: Tensor) -> Tensor | None:
    """What to add to attention's scores: a boolean mask gives -inf where it equals `hidden`."""
    if mask is None or mask.dtype is not dtypes.boolean:
        return mask
    return like.new_zeros(()).masked_fill(mask == hidden, -math.inf)


def scaled_dot_product_attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None,
    dropout_p: float = 0.0, is_causal: bool = False, *, scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:  # fmt: skip
    """softmax(query key^T scale + mask) value. A boolean mask is true where a key may be seen."""
    bias = as_bias(attn_mask, False, query)
    floats("attention", query, key, value)
    _check_dtypes("attention", query, bias)
    q = query.shape
    k = key.shape
    v = value.shape
    if min(map(len, (q, k, v))) < 2 or k[-2:] != (v[-2], q[-1]):
        raise RuntimeError(f"attention: shapes {q}, {k} and {v} do not fit")
    if enable_gqa:  # several heads of the query share one of the key and value
        key = key.repeat_interleave(q[-3] // k[-3], -3)
        value = value.repeat_interleave(q[-3] // v[-3], -3)
    scale = query.shape[-1] ** -0.5 if scale is None else float(scale)
    how = {"scale": scale, "is_causal": bool(is_causal)}
    dropout_mask = DropoutMask(dropout_p).draw_seed() if dropout_p else None
    return attention.attention(query, key, value, bias, dropout_mask=dropout_mask, **how)
