"""Operations import Tensor, so Tensor cannot import them. They become its methods here."""

from typing import Any

from . import elementwise, graph, inplace, matmul, sums, views
from .elementwise import Elementwise
from .tensor import Tensor


def bind(**methods: Any) -> None:
    for name, method in methods.items():
        setattr(Tensor, name, method)


def named(name: str, doc: str, method: Any) -> Any:
    method.__name__, method.__qualname__, method.__doc__ = name, name, doc
    method.__code__ = method.__code__.replace(co_name=name)  # for tracebacks and traces
    return method


def bind_elementwise(op: Elementwise, operator: str = "") -> None:
    """x.op(), in place x.op_(), and with an `operator` such as "add", x + y, y + x and x += y."""
    forms: dict[str, Any]
    if len(op.inputs) == 1:
        forms = {"": lambda x: op(x), "i": lambda x: inplace.apply(op, x, x)}
    else:
        forms = {
            "": lambda x, other: op(x, other),
            "r": lambda x, other: op(other, x),
            "i": lambda x, other: inplace.apply(op, x, x, other),
        }
    setattr(Tensor, op.name, named(op.name, f"`{op.name}`, element by element.", forms[""]))
    setattr(Tensor, f"{op.name}_", named(f"{op.name}_", f"`{op.name}`, in place.", forms["i"]))
    if operator:
        bind(**{f"__{prefix}{operator}__": form for prefix, form in forms.items()})


for name, operator in {"add": "add", "sub": "sub", "mul": "mul", "div": "truediv"}.items():
    bind_elementwise(getattr(elementwise, name), operator)
for name in ("neg", "exp", "log", "tanh", "relu"):
    bind_elementwise(getattr(elementwise, name))

bind(__neg__=Tensor.neg, __matmul__=matmul.matmul, matmul=matmul.matmul, backward=graph.backward)
bind(reshape=views.reshape, permute=views.permute, transpose=views.transpose, expand=views.expand)
bind(mT=property(lambda x: x.transpose(-2, -1), doc="A view with the last two dimensions swapped."))
bind(clone=views.clone, sum=sums.sum, mean=sums.mean)
bind(_cast=views.cast, _follow_base=views.follow_base, _sum_to=sums.sum_to)
