"""`explain`: an operation's gradient, what it saves, and its kernels.

Which kernel runs depends on the device, and on dtypes and sizes. So `explain` does not guess: it
runs an example under a trace, and shows what was launched.
"""

import difflib
import textwrap
from collections.abc import Callable
from typing import Any

from ..autograd.gradients import grad
from ..autograd.trees import leaves
from ..core import REGISTRY, Leaf, Op, Tensor
from ..core.engine import BackwardPass
from ..devices import get_device
from ..ops.creation import ones_like
from ..ops.generator import fork_rng
from ..scopes import Observer, changed
from . import examples, excerpts, rules
from .tracing.launches import Launches
from .tracing.peeking import form_of
from .tracing.record import Record
from .tracing.recorder import Recorder


class _Text(str):
    """Shows its lines as they are at the prompt and in a notebook, without needing print()."""

    __repr__ = str.__str__


class _Operations(Observer):
    """Lists those that a function is composed from."""

    def __init__(self) -> None:
        self.seen: dict[str, Op] = {}

    def ran(self, op: Op, results: Any, node: Any) -> None:
        self.seen.setdefault(op.name, op)


def explain(name: Any, *inputs: Any, **settings: Any) -> str:
    """How an operation such as "tanh" or "mse_loss" works: its gradient, and the kernels that run.

    It tries the operation on a small example, or on copies of your `inputs`. With those, `name`
    may also be any function of tensors.
    """
    function = name if callable(name) else _function(name, is_given_inputs=bool(inputs))
    title = getattr(name, "__name__", type(name).__name__) if callable(name) else name
    is_our_example = not (inputs or callable(name))
    try:
        with fork_rng(), changed(grad_enabled=True):
            if is_our_example:
                function, inputs = examples.example(title, function)
            else:
                inputs = tuple(map(_copy, inputs))
            record, operations = _try(function, inputs, settings)
    except (TypeError, ValueError, IndexError, RuntimeError, AttributeError) as error:
        if not is_our_example:
            raise
        advice = f"pass its arguments, as in explain({title!r}, x, ...)"
        raise ValueError(f"explain: there is no example of {title}; {advice}") from error
    sections = _gradients(title, operations) | _kernels(record, inputs)
    parts = [f"{heading}:\n{textwrap.indent(text, '    ')}" for heading, text in sections.items()]
    return _Text("\n\n".join([title, *parts]))


def _function(name: str, is_given_inputs: bool) -> Any:
    functions = examples.public_functions()
    if name in functions or (name in REGISTRY and not is_given_inputs):
        return functions.get(name) or REGISTRY[name]
    close = difflib.get_close_matches(str(name), {*REGISTRY, *functions} - {name}, 3)
    hint = f"; did you mean {' or '.join(close)}?" if close else ""
    raise ValueError(f"explain: minigrad has no function {name!r}{hint}")


def _copy(x: Any) -> Any:
    """So that the user's tensor is not written to, and its `grad` stays as it is."""
    if not isinstance(x, Tensor):
        return x
    dense = x.detach().clone()
    order = sorted(range(x.ndim), key=lambda d: -x._array.strides[d])
    if (
        not x._array.layout.is_contiguous and 0 not in x._array.strides
    ):  # strides choose kernels too
        dense = dense.permute(order).clone().permute([order.index(d) for d in range(x.ndim)])
    return dense.requires_grad_(x.requires_grad)


def _try(function: Callable[..., Any], inputs: Any, settings: Any) -> tuple[Record, list[Op]]:
    devices = [x.device for x in inputs if isinstance(x, Tensor)]
    record = Record()
    recorder = Recorder(record, get_device(*devices[:1]))
    recorder.add(Launches(recorder))
    with recorder.recording():
        with _Operations() as operations:
            results = leaves(function(*inputs, **settings))
        results = [x for x in results if isinstance(x, Tensor) and x.grad_fn]
        forward = len(record.launches)
        seeds = [ones_like(x) for x in results]
        del record.launches[forward:]  # which only made the seeds
        wanted = _leaves_behind(results)
        if wanted:
            grad(results, wanted, seeds, allow_unused=True)
    return record, list(operations.seen.values())


def _leaves_behind(results: list[Any]) -> list[Any]:
    """Those among the inputs, and the parameters of a module."""
    nodes = BackwardPass([x._node for x in results]).waiting if results else ()
    tensors = [node.tensor() for node in nodes if isinstance(node, Leaf)]
    return [x for x in tensors if x is not None]


def _gradients(name: str, operations: list[Op]) -> dict[str, str]:
    op = REGISTRY.get(name)
    if op is not None:
        return {
            "The gradient, given the gradient g of the result `out`": rules.derivatives(op),
            "Saved for backward": rules.saved(op),
        }
    if not operations:
        return {}
    names = ", ".join(op.name for op in operations)
    derivatives = [f"{op.name}:\n{textwrap.indent(rules.rule_of(op), '    ')}" for op in operations]
    return {
        "It is composed from": names,
        "Their gradients, given the gradient g of the result `out`": "\n".join(derivatives),
        "Saved for backward": "\n".join(f"{op.name}: {rules.saved(op)}" for op in operations),
    }


def _kernels(record: Record, inputs: Any) -> dict[str, str]:
    """The launches in order, and then each one's source. No function is shown twice."""
    given = [form_of(x._array) if isinstance(x, Tensor) else repr(x) for x in inputs]
    launches = [f"{each.phase}: {each.function or each.kernel}" for each in record.launches]
    heading = f"For {' and '.join(given)}" if given else "Here"
    sections = {f"{heading}, {record.device} ran": "\n".join(launches) or "no kernel"}
    shown = set()
    for launch in record.launches:
        if not launch.source:
            continue
        spans = excerpts.excerpt(launch._written, launch.function)
        texts = [excerpts.text_of(launch._written, span) for span in spans]
        new = [text for text in texts if text not in shown]
        shown.update(new)
        if new:
            heading = f"The OpenCL C of {launch.function}, as it was compiled"
            sections[heading] = "\n\n".join(filter(None, [sections.get(heading), *new]))
    return sections
