"""Linear maps, lookups, normalisation and attention."""

import math
from typing import Any

from ...core import Op, Tensor, dtypes, integer, integers, layout, tensors
from ...ops import attention, indexing, normalization
from ...ops.algebra import linear
from ...ops.arguments import floats
from ...ops.checks import check_between
from ...ops.creation import arange
from ...ops.dropout import DropoutMask
from ...ops.limits import finfo
from ...ops.widening import computed_wide, rounded_once
from .resizing import pad


def embedding(
    input: Tensor, weight: Tensor, padding_idx: int | None = None, max_norm: float | None = None,
    norm_type: float = 2.0,
) -> Tensor:  # fmt: skip
    """The rows of `weight` that `input` names. The row `padding_idx` gets no gradient.

    Those that are longer than `max_norm` are first shortened, in `weight` itself.
    """
    tensors("embedding", input, weight)
    if weight.ndim != 2:
        raise RuntimeError(f"embedding: the weight must be a matrix, got shape {weight.shape}")
    indexing.check_range("embedding", input, 0, len(weight))
    input = input.long()
    if max_norm is not None:
        table = weight.detach()
        table[input] = no_longer_than(table[input], max_norm, norm_type, -1)
    rows = indexing.take(weight, input, lead=1)
    if padding_idx is None:
        return rows
    return rows.where(input[..., None] != range(len(weight))[padding_idx], rows.detach())


def no_longer_than(x: Tensor, most: float, p: float, dims: Any) -> Tensor:
    lengths = x.norm(p, dims, keepdim=True)
    return x * (most / (lengths + 1e-7)).where(lengths > most, 1)


def embedding_bag(
    input: Tensor, weight: Tensor, offsets: Tensor | None = None, max_norm: float | None = None,
    norm_type: float = 2.0, *, mode: str = "mean", per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False, padding_idx: int | None = None,
) -> Tensor:  # fmt: skip
    """The "sum", "mean" or "max" of the embeddings in each bag. An empty bag gives zeros.

    A bag is a row of `input`; or if that is a vector, the stretch from one offset to the next.
    """
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"embedding_bag: mode is sum, mean or max, got {mode!r}")
    bag, count = _bags(input, offsets, include_last_offset)
    words = input.flatten()
    rows = embedding(words, weight, None, max_norm, norm_type)
    if per_sample_weights is not None:
        if mode != "sum" or per_sample_weights.shape != input.shape:
            raise ValueError("embedding_bag: per_sample_weights need mode='sum' and input's shape")
        rows = rows * per_sample_weights.reshape(-1, 1)
    if padding_idx is not None:
        bag = bag.where(words != range(len(weight))[padding_idx], count)
    sizes = bag.new_zeros(count + 1).index_add(0, bag, bag.new_ones(len(bag)))[:count, None]
    if mode == "max":
        is_member = (bag == arange(count, device=bag.device)[:, None]).unsqueeze(-1)
        return rows.where(is_member, -math.inf).max(1).values.where(sizes > 0, 0)
    sums = rows.new_zeros(count + 1, rows.shape[1]).index_add(0, bag, rows)[:count]
    return sums / sizes.clamp(min=1) if mode == "mean" else sums


def _bags(input: Tensor, offsets: Tensor | None, has_end: bool) -> tuple[Tensor, int]:
    """The bag that each word is in, and how many bags there are. That count means no bag."""
    if input.ndim == 2 and offsets is None:
        return arange(len(input), device=input.device).repeat_interleave(input.shape[1]), len(input)
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise ValueError("embedding_bag: expected a matrix, or a vector and a vector of offsets")
    indexing.check_range("embedding_bag: offsets", offsets, 0, len(input) + 1)
    check_between("embedding_bag: the first offset", offsets[:1], 0, 0)
    check_between("embedding_bag: a bag's size", offsets[1:] - offsets[:-1], 0, math.inf)
    starts = offsets.new_zeros(len(input) + 1).index_add(0, offsets, offsets.new_ones(len(offsets)))
    count = len(offsets) - has_end
    return (starts.cumsum(0)[:-1] - 1).clamp(0, count), count


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input1 @ weight[k] @ input2 + bias[k], for each output k."""
    if input1.shape[:-1] != input2.shape[:-1] or weight.shape[1:2] != input1.shape[-1:]:
        raise RuntimeError(f"bilinear: {input1.shape} and {input2.shape} do not fit {weight.shape}")
    pairs = input1.unsqueeze(-1) * input2.unsqueeze(-2)
    return linear(pairs.flatten(-2), weight.flatten(1), bias)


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


def instance_norm(
    input: Tensor, running_mean: Tensor | None = None, running_var: Tensor | None = None,
    weight: Tensor | None = None, bias: Tensor | None = None, use_input_stats: bool = True,
    momentum: float = 0.1, eps: float = 1e-5,
) -> Tensor:  # fmt: skip
    """Normalise each channel of each example by itself, or else by the running averages."""
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
    _check_features("instance_norm", input, running_mean, running_var)
    if math.prod(input.shape[2:]) == 1:
        raise ValueError(f"instance_norm: expected 2 or more values a channel: {input.shape}")
    out = group_norm(input, input.shape[1], weight, bias, eps)
    for running, moment in (running_mean, Tensor.mean), (running_var, Tensor.var):
        if running is not None:
            running.detach().lerp_(moment(input.detach().flatten(2), 2).mean(0), momentum)
    return out


@rounded_once
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """AlexNet's: divide by (k + alpha times the mean square of `size` nearby channels)^beta."""
    floats("local_response_norm", input)
    if input.ndim < 3:
        raise ValueError(f"local_response_norm: expected 3 or more dimensions: {input.shape}")
    squares = pad(input * input, [0, 0] * (input.ndim - 2) + [size // 2, (size - 1) // 2])
    total = sum(squares.narrow(1, start, input.shape[1]) for start in range(size))
    return input / (k + alpha / size * total) ** beta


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
