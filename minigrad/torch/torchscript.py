"""`torch.jit`. Nothing is compiled: a scripted or traced module runs its own Python.

PyTorch's trace replays the operations of one call, whatever Python would do on another. So a traced
module here refuses a call on which its Python takes another path.
"""

import copy
import functools
from typing import Any

from ..autograd.modes import no_grad
from ..caller import frames
from ..core import Op, Tensor
from ..nn import Module
from ..nn.norms import _BatchNorm
from ..ops.generator import default_generator, fork_rng
from ..scopes import Observer
from . import files
from .hints import compile as ignore
from .hints import no

__all__ = ["ScriptModule", "export", "ignore", "is_scripting", "is_tracing", "load", "save"]
__all__ += ["script", "script_if_tracing", "trace", "unused"]


def export(function: Any) -> Any:
    return function


is_scripting = is_tracing = no
unused = script_if_tracing = export


def save(m: Module, f: Any) -> None:
    """As `torch.save` of the whole module. To load it, a program needs its classes."""
    files.save(m, f)


def load(f: Any, map_location: Any = None) -> Any:
    """Open a file of `save`. That runs the file's code, so it must be one that you trust."""
    return files.load(f, map_location, weights_only=False)


def _twin(module: Module) -> Any:
    twin = copy.copy(module)
    for name, child in module._own(Module).items():
        setattr(twin, name, _twin(child))
    return twin


def script(obj: Any, *args: Any, **named: Any) -> Any:
    """A scripted module shares its tensors with the original, but has its own mode and settings."""
    if not isinstance(obj, Module):
        return obj
    twin = _twin(obj)
    twin.save = functools.partial(save, twin)
    return twin


class _Path(Observer):
    """The places in the traced code that ran operations, in order."""

    def __init__(self) -> None:
        self.places: list[tuple[str, int]] = []
        self.has_read_values = False

    def follow(self, function: Any, inputs: tuple[Any, ...]) -> Any:
        with self:
            return function(*inputs)

    def ran(self, op: Op, results: Any, node: Any) -> None:
        *library, user = frames()
        is_ours = any(frame.f_code is _Path.follow.__code__ for frame in library)
        place = user.f_code.co_name, user.f_lasti
        if not is_ours and op.name != "copy" and place not in self.places[-1:]:
            self.places.append(place)  # copies are left out, as they come and go with shapes

    def escaped(self, array: Any, by: Any) -> None:
        self.has_read_values = True


class ScriptModule(Module):
    """What `trace` gives. It has the tensors of what was traced, and stays in that one's mode."""

    def __init__(self, function: Any, inputs: tuple[Any, ...]) -> None:
        if isinstance(function, Module):
            function = _twin(function)
            vars(self).update(function._own(Tensor) | function._own(Module))
            vars(self)["_buffers"] = dict(function._buffer_names())
        path = _Path()
        before = default_generator.get_state()
        with fork_rng(), no_grad():
            path.follow(function, inputs)
            has_drawn = not default_generator.get_state().equal(before)
        if path.has_read_values or has_drawn:
            raise NotImplementedError(
                "jit.trace: minigrad cannot trace code that reads a tensor's values in Python, or "
                "draws random numbers as dropout does. Call eval() first, or use jit.script"
            )
        self._traced = [function]  # in a list, so that it is no submodule
        self._shapes = _shapes(inputs)
        self._places = path.places

    def forward(self, *inputs: Any) -> Any:
        (function,) = self._traced
        if _shapes(inputs) == self._shapes:
            return function(*inputs)
        path = _Path()
        output = path.follow(function, inputs)
        if path.places != self._places:
            raise NotImplementedError(
                f"jit.trace: for shapes {_shapes(inputs)} the code takes another path than it did "
                f"for {self._shapes}, and PyTorch would replay the old one. Use jit.script"
            )
        return output

    def train(self, mode: bool = True) -> "ScriptModule":
        self.training = mode
        return self

    save = save


def _shapes(x: Any) -> Any:
    if isinstance(x, (tuple, list)):
        return [_shapes(each) for each in x]
    return tuple(x.shape) if isinstance(x, Tensor) else None


def trace(func: Any, example_inputs: Any, *, check_trace: bool = True, strict: bool = True) -> Any:
    """A module that computes what `func` does, after trying that on the example."""
    layers = func.modules() if isinstance(func, Module) else ()
    if any(isinstance(layer, _BatchNorm) and layer.training for layer in layers):
        raise NotImplementedError("jit.trace: batch norm is training; call eval() first")
    is_several = isinstance(example_inputs, (tuple, list))
    return ScriptModule(func, tuple(example_inputs) if is_several else (example_inputs,))
