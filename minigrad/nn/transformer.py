"""Attention with several heads, and the Transformer that is built from it."""

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any

from ..core import Tensor
from ..ops import attention
from ..ops.creation import full, zeros
from . import functional as F
from . import init
from .containers import ModuleList
from .functional.layers import as_bias
from .layers import Linear
from .module import Module, Parameter
from .norms import LayerNorm
from .stateless import Dropout

Mask = Tensor | None  # true, or -inf, where a key may not be seen


class MultiheadAttention(Module):
    """Attention on `num_heads` slices of the features. Gives the output and the weights."""

    def __init__(
        self, embed_dim: int, num_heads: int, dropout: float = 0.0, bias: bool = True, *,
        kdim: int | None = None, vdim: int | None = None, batch_first: bool = False,
    ) -> None:  # fmt: skip
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise ValueError(f"MultiheadAttention: {num_heads} heads do not divide {embed_dim}")
        self.embed_dim = embed_dim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.batch_first = batch_first
        self.kdim = kdim or embed_dim
        self.vdim = vdim or embed_dim
        is_joined = self.kdim == self.vdim == embed_dim
        self.in_proj_weight = Parameter(zeros(3 * embed_dim, embed_dim)) if is_joined else None
        if not is_joined:
            self.q_proj_weight = Parameter(zeros(embed_dim, embed_dim))
            self.k_proj_weight = Parameter(zeros(embed_dim, self.kdim))
            self.v_proj_weight = Parameter(zeros(embed_dim, self.vdim))
        self.in_proj_bias = Parameter(zeros(3 * embed_dim)) if bias else None
        self.out_proj = Linear(embed_dim, embed_dim, bias)
        self._reset_parameters()  # last, which is the order of PyTorch's draws

    def _reset_parameters(self) -> None:
        for p in self.parameters(recurse=False):
            (init.xavier_uniform_ if p.ndim == 2 else init.zeros_)(p)
        if self.out_proj.bias is not None:
            init.zeros_(self.out_proj.bias)

    def _projected(self, query: Tensor, key: Tensor, value: Tensor) -> Iterable[Tensor]:
        weight = self.in_proj_weight
        bias = self.in_proj_bias
        if query is key is value and weight is not None:  # then one product gives all three
            return F.linear(query, weight, bias).chunk(3, -1)
        biases = [None] * 3 if bias is None else bias.chunk(3)
        if weight is None:
            weights: Any = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        else:
            weights = weight.chunk(3)
        return map(F.linear, (query, key, value), weights, biases)

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, key_padding_mask: Mask = None,
        need_weights: bool = True, attn_mask: Mask = None, average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:  # fmt: skip
        time = int(self.batch_first and query.ndim == 3)
        projected = self._projected(query, key, value)
        # Each becomes (batch, head, time, feature).
        q, k, v = (x.unflatten(-1, (self.num_heads, -1)).movedim(time, -2) for x in projected)
        _check_shapes(q, k, v, attn_mask, key_padding_mask)
        bias = _joint_bias(q, attn_mask, key_padding_mask)
        is_causal = bool(is_causal) and attn_mask is None
        rate = self.dropout * self.training
        weights = None
        if need_weights:
            scale = self.head_dim**-0.5
            weights = F.dropout(attention.weights(q, k, bias, scale, is_causal), rate)
            mixed = weights @ v
            if average_attn_weights:
                weights = weights.mean(-3)
        else:
            mixed = F.scaled_dot_product_attention(q, k, v, bias, rate, is_causal)
        return self.out_proj(mixed.movedim(-2, time).flatten(-2)), weights


def _joint_bias(q: Tensor, mask: Mask, padding: Mask) -> Tensor | None:
    """Both masks as one tensor to add to the scores, which are (batch, head, query, key)."""
    bias = as_bias(mask, True, q)
    padding = as_bias(padding, True, q)
    if bias is not None and bias.ndim == 3:
        bias = bias.unflatten(0, q.shape[:-2])
    if padding is None:
        return bias
    return padding[..., None, None, :] + (0 if bias is None else bias)


def _check_shapes(q: Tensor, k: Tensor, v: Tensor, mask: Mask, padding: Mask) -> None:
    """Broadcasting would hide a batch, or a mask, that lies the wrong way round."""
    *batch, heads, queries, _ = q.shape
    keys = k.shape[-2]
    if k.shape != v.shape or k.shape[:-2] != q.shape[:-2]:
        raise RuntimeError("MultiheadAttention: query, key and value differ in batch or in length")
    allowed = (queries, keys), (math.prod(batch) * heads, queries, keys)
    if mask is not None and mask.shape not in allowed:
        raise RuntimeError(f"attn_mask must have one of the shapes {allowed}, got {mask.shape}")
    if padding is not None and padding.shape != (*batch, keys):
        raise RuntimeError(f"key_padding_mask must have shape {(*batch, keys)}: {padding.shape}")


class _Block(Module):
    _attentions: tuple[str, ...]
    self_attn: MultiheadAttention
    multihead_attn: MultiheadAttention

    def __init__(
        self, d_model: int, nhead: int, dim_feedforward: int = 2048, dropout: float = 0.1,
        activation: Any = "relu", layer_norm_eps: float = 1e-5, batch_first: bool = False,
        norm_first: bool = False, bias: bool = True,
    ) -> None:  # fmt: skip
        for name in self._attentions:
            heads = MultiheadAttention(d_model, nhead, dropout, bias, batch_first=batch_first)
            self.add_module(name, heads)
        self.linear1 = Linear(d_model, dim_feedforward, bias)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias)
        self.norm_first = norm_first
        for n in range(1, len(self._attentions) + 2):
            self.add_module(f"norm{n}", LayerNorm(d_model, layer_norm_eps, bias=bias))
            self.add_module(f"dropout{n}", Dropout(dropout))
        if isinstance(activation, str) and activation not in ("relu", "gelu"):
            raise RuntimeError(f"activation must be 'relu', 'gelu' or a function: {activation!r}")
        self.activation = getattr(F, activation) if activation in ("relu", "gelu") else activation

    def _residual(self, n: int, x: Tensor, part: Callable[[Tensor], Tensor]) -> Tensor:
        """Part number `n` adds its result to x, and is normalised before or after."""
        norm = vars(self)[f"norm{n}"]
        drop = vars(self)[f"dropout{n}"]
        if self.norm_first:
            return x + drop(part(norm(x)))
        return norm(x + drop(part(x)))

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_Block):
    """Self-attention, and then a small network at each position."""

    _attentions = ("self_attn",)

    def forward(
        self, src: Tensor, src_mask: Mask = None, src_key_padding_mask: Mask = None,
        is_causal: bool = False,
    ) -> Tensor:  # fmt: skip
        how = src_key_padding_mask, False, src_mask, True, is_causal
        src = self._residual(1, src, lambda x: self.self_attn(x, x, x, *how)[0])
        return self._residual(2, src, self._feed_forward)


class TransformerDecoderLayer(_Block):
    """Self-attention, attention to the encoder's `memory`, and a small network at each position."""

    _attentions = ("self_attn", "multihead_attn")

    def forward(
        self, tgt: Tensor, memory: Tensor, tgt_mask: Mask = None, memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None, memory_key_padding_mask: Mask = None,
        tgt_is_causal: bool = False,
    ) -> Tensor:  # fmt: skip
        own = tgt_key_padding_mask, False, tgt_mask, True, tgt_is_causal
        across = memory, memory, memory_key_padding_mask, False, memory_mask
        tgt = self._residual(1, tgt, lambda x: self.self_attn(x, x, x, *own)[0])
        tgt = self._residual(2, tgt, lambda x: self.multihead_attn(x, *across)[0])
        return self._residual(3, tgt, self._feed_forward)


class _Copies(Module):
    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        self.num_layers = num_layers
        self.norm = norm

    def forward(self, tgt: Tensor, *args: Any, **named: Any) -> Tensor:
        for layer in self.layers:
            tgt = layer(tgt, *args, **named)
        return tgt if self.norm is None else self.norm(tgt)


class TransformerEncoder(_Copies):
    """Copies of one encoder layer, in a row."""

    def __init__(
        self, encoder_layer: Module, num_layers: int, norm: Module | None = None,
        enable_nested_tensor: bool = True,
    ) -> None:  # fmt: skip
        super().__init__(encoder_layer, num_layers, norm)

    def forward(
        self, src: Tensor, mask: Mask = None, src_key_padding_mask: Mask = None,
        is_causal: bool | None = None,
    ) -> Tensor:  # fmt: skip
        return super().forward(src, mask, src_key_padding_mask, is_causal)


class TransformerDecoder(_Copies):
    """Copies of one decoder layer, in a row. It takes the arguments that they take."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)


class Transformer(Module):
    """An encoder and a decoder. Further arguments are those of their layers."""

    def __init__(
        self, d_model: int = 512, nhead: int = 8, num_encoder_layers: int = 6,
        num_decoder_layers: int = 6, *args: Any, **named: Any,
    ) -> None:  # fmt: skip
        encoder = TransformerEncoderLayer(d_model, nhead, *args, **named)
        decoder = TransformerDecoderLayer(d_model, nhead, *args, **named)
        # The layers are only copied, so the originals' norms are free to be the final ones.
        self.encoder = TransformerEncoder(encoder, num_encoder_layers, vars(encoder)["norm1"])
        self.decoder = TransformerDecoder(decoder, num_decoder_layers, vars(decoder)["norm1"])
        self.d_model = d_model
        self.nhead = nhead
        for matrix in (p for p in self.parameters() if p.ndim > 1):
            init.xavier_uniform_(matrix)

    def forward(
        self, src: Tensor, tgt: Tensor, src_mask: Mask = None, tgt_mask: Mask = None,
        memory_mask: Mask = None, src_key_padding_mask: Mask = None, *args: Any, **named: Any,
    ) -> Tensor:  # fmt: skip
        memory = self.encoder(src, src_mask, src_key_padding_mask, named.pop("src_is_causal", None))
        return self.decoder(tgt, memory, tgt_mask, memory_mask, *args, **named)

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Tensor:
        """The mask that hides from each position all those after it."""
        return full((sz, sz), -math.inf, device=device, dtype=dtype).triu(1)
