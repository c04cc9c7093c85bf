"""All of a model's parameters at once: clipping their gradients, and seeing them as one vector."""

from collections.abc import Iterable

from ...autograd.gradients import listed
from ...autograd.modes import no_grad
from ...core import Tensor, dtypes, from_array, mode
from ...ops.creation import tensor
from ...ops.joining import cat, stack

Tensors = Tensor | Iterable[Tensor]


def _joint_norm(xs: list[Tensor], p: float) -> Tensor:
    arrays = [x._array for x in xs]
    path = xs[0].device.fast_path("sum_of_squares", *arrays)
    if path and p == 2 and not mode.interceptor:
        return from_array(path.forward(*arrays)).sqrt()
    return stack([x.to(x.dtype.wide).norm(p) for x in xs]).norm(p)


@no_grad()
def clip_grad_norm_(
    parameters: Tensors, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Tensor:
    """Scale all the gradients down together until their joint norm is at most `max_norm`.

    Returns the norm that they had.
    """
    grads = [p.grad for p in listed("clip_grad_norm_", parameters) if p.grad is not None]
    if not grads:
        return tensor(0.0)
    total = _joint_norm(grads, float(norm_type))
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"clip_grad_norm_: the norm of the gradients is non-finite: {total}")
    scale = (max_norm / (total + 1e-6)).clamp(max=1.0)
    for g in grads:
        g *= scale
    return total.to(dtypes.promote({(g.dtype, 1) for g in grads}))


@no_grad()
def clip_grad_value_(parameters: Tensors, clip_value: float) -> None:
    """Clamp every element of the gradients to within `clip_value` of zero."""
    for p in listed("clip_grad_value_", parameters):
        if p.grad is not None:
            p.grad.clamp_(-clip_value, clip_value)


def parameters_to_vector(parameters: Tensors) -> Tensor:
    """The elements of all the parameters, end to end."""
    return cat([p.flatten() for p in listed("parameters_to_vector", parameters)])


@no_grad()
def vector_to_parameters(vec: Tensor, parameters: Tensors) -> None:
    """Make the parameters views of the pieces of `vec`."""
    targets = listed("vector_to_parameters", parameters)
    if vec.shape != (total := sum(p.numel() for p in targets),):
        raise RuntimeError(f"vector_to_parameters: expected shape ({total},), got {vec.shape}")
    for p, piece in zip(targets, vec.split([p.numel() for p in targets])):
        p.data = piece.view(p.shape)
