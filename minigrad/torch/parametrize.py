"""`nn.utils.parametrize`: a tensor of a module that is computed from others whenever it is read.

The module gets a class of its own, in which the tensor's name is a property.
"""

from typing import Any

from ..autograd.modes import no_grad
from ..core import Tensor
from ..nn import Module, ModuleDict, ModuleList, Parameter
from ..nn.utils import reparametrizing as norms

__all__ = ["is_parametrized", "register_parametrization", "remove_parametrizations"]


class ParametrizationList(ModuleList):
    """The `original` tensor, or several, and the modules that turn it into the one that is read."""

    def __init__(self, first: Module, tensor: Parameter) -> None:
        super().__init__([first])
        parts = _undone(first, tensor.detach())
        if isinstance(parts, Tensor):
            tensor.data = parts  # an optimizer may have it already
            self.original = tensor
        else:
            for i, part in enumerate(parts):
                setattr(self, f"original{i}", Parameter(part, tensor.requires_grad))

    def originals(self) -> list[Tensor]:
        return list(self._own(Tensor).values())

    def forward(self) -> Tensor:
        values = self.originals()
        for step in self:
            values = [step(*values)]
        return values[0]

    @no_grad()
    def assign(self, value: Any) -> None:
        for step in reversed(list(self)):
            value = step.right_inverse(value)
        parts = [value] if isinstance(value, Tensor) else value
        for original, part in zip(self.originals(), parts):
            original.data = part


@no_grad()
def _undone(step: Any, value: Tensor) -> Any:
    return step.right_inverse(value) if hasattr(step, "right_inverse") else value


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    known = vars(module).get("parametrizations", ())
    return len(known) > 0 if tensor_name is None else tensor_name in known


def register_parametrization(
    module: Any, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Any:
    """From now on, the module's parameter is `parametrization(original)`."""
    parametrization.train(module.training)
    old = getattr(module, tensor_name)
    if is_parametrized(module, tensor_name):
        _check(tensor_name, old, old if unsafe else parametrization(old))
        module.parametrizations[tensor_name].append(parametrization)
        return module
    if not isinstance(old, Parameter):
        raise ValueError(f"register_parametrization: {tensor_name} is no parameter of {module!r}")
    steps = ParametrizationList(parametrization, old)
    _check(tensor_name, old, old if unsafe else steps())
    if not is_parametrized(module):
        kind = type(module)
        module.__class__ = type(f"Parametrized{kind.__name__}", (kind,), {"__module__": __name__})
        module.parametrizations = ModuleDict()
    delattr(module, tensor_name)
    module.parametrizations[tensor_name] = steps
    computed = property(
        lambda self: self.parametrizations[tensor_name](),
        lambda self, value: self.parametrizations[tensor_name].assign(value),
    )
    setattr(type(module), tensor_name, computed)
    return module


def _check(name: str, old: Tensor, new: Tensor) -> None:
    if (new.shape, new.dtype) != (old.shape, old.dtype):
        raise ValueError(f"the parametrization turns {name} of {old._array} into {new._array}")


@no_grad()
def remove_parametrizations(module: Any, tensor_name: str, leave_parametrized: bool = True) -> Any:
    """Make it a plain parameter again: with its computed value, or else with the original's."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{module!r} has no parametrization of {tensor_name}")
    steps = module.parametrizations[tensor_name]
    if leave_parametrized:
        value = steps()
        parameter = vars(steps).get("original", Parameter(value))
        parameter.data = value
    else:
        parameter = steps.original
    del module.parametrizations[tensor_name]
    (plain,) = type(module).__bases__
    others = {name: vars(type(module))[name] for name in module.parametrizations}
    if others:  # a new class, as copies of the module share the old one
        module.__class__ = type(type(module).__name__, (plain,), {"__module__": __name__} | others)
    else:
        module.__class__ = plain
        del module.parametrizations
    setattr(module, tensor_name, parameter)
    return module


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        self.dim = dim

    def forward(self, length: Tensor, direction: Tensor) -> Tensor:
        return direction * (length / norms.lengths(direction, self.dim))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return norms.lengths(weight, self.dim), weight


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Any:
    """`nn.utils.weight_norm` as a parametrization."""
    return register_parametrization(module, name, _WeightNorm(dim), unsafe=True)


class _SpectralNorm(Module):
    FIRST_STEPS = 15  # of the power iteration, as in PyTorch: the first forward is then about right
    _u: Tensor
    _v: Tensor

    def __init__(self, weight: Tensor, steps: int, dim: int, eps: float) -> None:
        self.n_power_iterations = steps
        self.dim = dim
        self.eps = eps
        matrix = norms.as_matrix(weight.detach(), dim)
        for name, direction in zip(("_u", "_v"), norms.random_directions(matrix, eps)):
            self.register_buffer(name, direction)
        self._iterate(matrix, self.FIRST_STEPS)

    def _iterate(self, matrix: Tensor, steps: int) -> None:
        norms.power_iteration(matrix.detach().T, self._v, self._u, steps, self.eps)  # u moves first

    def forward(self, weight: Tensor) -> Tensor:
        matrix = norms.as_matrix(weight, self.dim)
        if self.training:
            self._iterate(matrix, self.n_power_iterations)
        return weight / norms.largest_singular_value(matrix, self._u, self._v)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight


def spectral_norm(
    module: Module, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12,
    dim: int | None = None,
) -> Any:  # fmt: skip
    """`nn.utils.spectral_norm` as a parametrization."""
    dim = norms.outputs_dim(module) if dim is None else dim
    step = _SpectralNorm(getattr(module, name), n_power_iterations, dim, eps)
    return register_parametrization(module, name, step)
