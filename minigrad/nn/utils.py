"""Gradient clipping."""

from __future__ import annotations

from collections.abc import Iterable

from ..autograd.gradients import listed
from ..autograd.modes import no_grad
from ..core.tensor import Tensor
from ..ops.creation import tensor
from ..ops.joining import stack

__all__ = ["clip_grad_norm_"]


@no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor], max_norm: float, norm_type: float = 2.0
) -> Tensor:
    """Scale all the gradients down together until their joint norm is at most `max_norm`.

    Returns the norm that they had.
    """
    grads = [p.grad for p in listed("clip_grad_norm_", parameters) if p.grad is not None]
    if not grads:
        return tensor(0.0)
    total = stack([g.norm(float(norm_type)) for g in grads]).norm(float(norm_type))
    scale = (max_norm / (total + 1e-6)).clamp(max=1.0)
    for g in grads:
        g *= scale
    return total
