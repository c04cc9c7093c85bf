"""Weights that are computed from other parameters, by a hook before each forward."""

from typing import Any

from ...autograd.modes import no_grad
from ...core import Tensor
from .. import functional as F
from ..layers import ConvTranspose1d, ConvTranspose2d
from ..module import Module, Parameter


class Recomputed:
    """The hook. A subclass has `compute(module)`, and names the `parts` that it reads."""

    compute: Any
    parts: tuple[str, ...]

    def __init__(self, module: Module, name: str) -> None:
        if self.of(module, name) or not isinstance(getattr(module, name), Parameter):
            raise RuntimeError(f"{type(self).__name__}: {name} is no parameter of {module!r}")
        self.name = name
        self.handle = module.register_forward_pre_hook(self)

    def __call__(self, module: Module, args: Any = ()) -> None:
        setattr(module, self.name, self.compute(module))

    def read(self, module: Module) -> list[Tensor]:
        return [getattr(module, f"{self.name}_{part}") for part in self.parts]

    @classmethod
    def of(cls, module: Module, name: str) -> Any:
        hooks = module._hooks_before.values()
        return next((hook for hook in hooks if isinstance(hook, cls) and hook.name == name), None)

    @classmethod
    def remove(cls, module: Module, name: str) -> Any:
        """Make the weight a plain parameter again, with its present value."""
        hook = cls.of(module, name)
        if hook is None:
            raise ValueError(f"{module!r} has no {cls.__name__} of {name}")
        weight = hook.compute(module).detach()
        hook.handle.remove()
        for each in (name, *(f"{name}_{part}" for part in hook.parts)):
            delattr(module, each)
        setattr(module, name, Parameter(weight))
        return module


def lengths(weight: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along `dim`. None, and as in PyTorch -1, mean the whole."""
    if dim is None or dim == -1:
        return weight.norm()
    others = [d for d in range(weight.ndim) if d != dim % weight.ndim]
    return weight.norm(2, others, keepdim=True) if others else weight.abs()


class WeightNorm(Recomputed):
    parts = ("g", "v")
    dim: int | None

    def compute(self, module: Module) -> Tensor:
        length, direction = self.read(module)
        return direction * (length / lengths(direction, self.dim))


def weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """Learn a weight's length, `weight_g`, apart from its direction, `weight_v`."""
    weight = getattr(module, name).detach()
    length = lengths(weight, dim)
    hook = WeightNorm(module, name)
    hook.dim = dim
    delattr(module, name)
    setattr(module, f"{name}_g", Parameter(length))
    setattr(module, f"{name}_v", Parameter(weight))
    hook(module)
    return module


def remove_weight_norm(module: Any, name: str = "weight") -> Any:
    """Undo `weight_norm`, and keep the weight's value."""
    return WeightNorm.remove(module, name)


def outputs_dim(module: Module) -> int:
    """The dimension of a layer's weight that runs over its outputs."""
    return int(isinstance(module, (ConvTranspose1d, ConvTranspose2d)))


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.shape[dim], -1)


def random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    """First guesses at the singular vectors on the left and on the right."""
    return [F.normalize(matrix.new_zeros(n).normal_(), 2, 0, eps) for n in matrix.shape]


@no_grad()
def power_iteration(matrix: Tensor, u: Tensor, v: Tensor, steps: int, eps: float) -> None:
    """Turn u and v, in place, towards the singular vectors of the largest singular value."""
    for _ in range(steps):
        v.copy_(F.normalize(u @ matrix, 2, 0, eps))
        u.copy_(F.normalize(matrix @ v, 2, 0, eps))


def largest_singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """From copies of the vectors, as a second forward may move them before backward."""
    return u.clone() @ (matrix @ v.clone())


class SpectralNorm(Recomputed):
    parts = ("orig", "u", "v")
    dim: int
    steps: int
    eps: float

    def __call__(self, module: Module, args: Any = ()) -> None:
        if module.training:
            weight, u, v = self.read(module)
            power_iteration(as_matrix(weight.detach(), self.dim), u, v, self.steps, self.eps)
        super().__call__(module)

    def compute(self, module: Module) -> Tensor:
        weight, u, v = self.read(module)
        return weight / largest_singular_value(as_matrix(weight, self.dim), u, v)


def spectral_norm(
    module: Any, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12,
    dim: int | None = None,
) -> Any:  # fmt: skip
    """Divide a weight by its largest singular value, so that the layer stretches nothing."""
    if n_power_iterations < 1:
        raise ValueError(f"spectral_norm: expected 1 or more iterations, got {n_power_iterations}")
    weight = getattr(module, name)
    dim = outputs_dim(module) if dim is None else dim
    matrix = as_matrix(weight.detach(), dim)
    hook = SpectralNorm(module, name)
    hook.dim = dim
    hook.steps = n_power_iterations
    hook.eps = eps
    delattr(module, name)
    setattr(module, f"{name}_orig", weight)
    setattr(module, name, weight.detach())  # for `init` to write to, until the first forward
    for part, direction in zip("uv", random_directions(matrix, eps)):
        module.register_buffer(f"{name}_{part}", direction)
    return module


def remove_spectral_norm(module: Any, name: str = "weight") -> Any:
    """Undo `spectral_norm`, and keep the weight's value."""
    return SpectralNorm.remove(module, name)
