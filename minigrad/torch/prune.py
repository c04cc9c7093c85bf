"""`nn.utils.prune`: a weight becomes `weight_orig * weight_mask`, worked out before each forward.

An `amount` is a count of elements or channels, or a fraction, of those that are still there.
"""

from collections.abc import Callable, Iterable
from typing import Any

from ..core import Tensor
from ..nn import Module
from ..nn.utils.reparametrizing import Recomputed
from ..ops.creation import ones_like
from ..ops.joining import cat
from ..ops.sampling import rand_like

__all__ = ["L1Unstructured", "RandomUnstructured", "custom_from_mask", "global_unstructured"]
__all__ += ["is_pruned", "l1_unstructured", "ln_structured", "random_unstructured", "remove"]


class Pruning(Recomputed):
    parts = ("orig", "mask")

    def compute(self, module: Module) -> Tensor:
        weight, mask = self.read(module)
        return weight * mask


def L1Unstructured(weights: Tensor) -> Tensor:
    """The worth of each weight, for `global_unstructured`: its size."""
    return weights.abs()


def RandomUnstructured(weights: Tensor) -> Tensor:
    """Or a random number."""
    return -rand_like(weights)


def _mask(module: Module, name: str) -> Tensor:
    return getattr(module, f"{name}_mask", ones_like(getattr(module, name)))


def _thinned(mask: Tensor, values: Tensor, worth: Callable[..., Tensor], amount: float) -> Tensor:
    """The mask, with `amount` more zeros: where `worth(values)` is least."""
    left = mask.flatten().nonzero()[:, 0]
    count = amount if isinstance(amount, int) else round(amount * len(left))
    if not 0 <= count <= len(left):
        raise ValueError(f"prune: cannot take {amount} of the {len(left)} that are left")
    if not count:
        return mask
    least = worth(values.detach().flatten()[left]).topk(count, largest=False).indices
    thinned = mask.flatten().clone()
    thinned[left[least]] = 0
    return thinned.view(mask.shape)


def custom_from_mask(module: Any, name: str, mask: Tensor) -> Any:
    """Prune where `mask` is 0."""
    weight = getattr(module, name)
    combined = _mask(module, name) * mask.expand_as(weight).to(weight)
    hook = Pruning.of(module, name)
    if hook is None:
        hook = Pruning(module, name)
        delattr(module, name)
        setattr(module, f"{name}_orig", weight)
    module.register_buffer(f"{name}_mask", combined)
    hook(module)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]], pruning_method: Any, *, amount: float
) -> None:
    """Prune the least worthy elements of all these (module, name) pairs together."""
    pairs = list(parameters)
    weights = [getattr(*pair) for pair in pairs]
    masks = cat([_mask(*pair).flatten() for pair in pairs])
    masks = _thinned(masks, cat([x.flatten() for x in weights]), pruning_method, amount)
    for pair, weight, mask in zip(pairs, weights, masks.split([x.numel() for x in weights])):
        custom_from_mask(*pair, mask.view(weight.shape))


def l1_unstructured(module: Module, name: str, amount: float) -> Module:
    """Prune the elements that are nearest to zero."""
    global_unstructured([(module, name)], L1Unstructured, amount=amount)
    return module


def random_unstructured(module: Module, name: str, amount: float) -> Module:
    """Prune elements at random."""
    global_unstructured([(module, name)], RandomUnstructured, amount=amount)
    return module


def ln_structured(module: Module, name: str, amount: float, n: float, dim: int) -> Module:
    """Prune the whole channels along `dim` that have the least n-norm."""
    weight = getattr(module, name)
    others = [d for d in range(weight.ndim) if d != dim % weight.ndim]
    if not others:
        raise ValueError(f"ln_structured: {name} has no channels in shape {weight.shape}")
    channels = _mask(module, name).amax(others, keepdim=True)
    lengths = weight.norm(n, others)
    return custom_from_mask(module, name, _thinned(channels, lengths, L1Unstructured, amount))


def remove(module: Module, name: str) -> Module:
    """Make the pruning permanent: the weight is a plain parameter again, with its zeros."""
    return Pruning.remove(module, name)


def is_pruned(module: Module) -> bool:
    hooks = [hook for each in module.modules() for hook in each._hooks_before.values()]
    return any(isinstance(hook, Pruning) for hook in hooks)
