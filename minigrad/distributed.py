"""Training on several processes or machines, through MPI.

Every rank holds the whole model and works on its own part of each batch. They start from the
same weights and step along the same averaged gradient, so they stay the same. Start them with

    mpiexec -n 2 python -m mpi4py train.py

Without `-m mpi4py`, an exception on one rank leaves the others waiting for ever.
"""

import weakref
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .autograd.graph import register_multi_grad_hook
from .core import Tensor
from .nn import Module
from .ops.creation import tensor, zeros_like
from .ops.joining import cat
from .tools.extras import require

__all__ = ["DataParallel"]


class DataParallel(Module):
    """Wraps `module`. After each backward pass, every rank's `grad`s hold the mean over ranks.

    With equal shares of a batch and a mean loss, that is the gradient of the whole batch.
    `rank` and `world_size` say which share is yours. Buffers are made equal only at the start.
    """

    def __init__(self, module: Module, comm: Any = None) -> None:
        comm = require("mpi4py.MPI", "mpi").COMM_WORLD if comm is None else comm
        self.module, self.rank, self.world_size = module, comm.Get_rank(), comm.Get_size()
        trained = [p for p in module.parameters() if p.requires_grad]
        state = module.state_dict()
        outline = [(name, x.shape, x.dtype.name) for name, x in state.items()], len(trained)
        if any(other != outline for other in comm.allgather(outline)):
            raise RuntimeError("DataParallel: the ranks have built different models")
        for x in state.values():
            values = x._download()
            comm.Bcast(values, root=0)
            x.copy_(tensor(values, device=x.device))
        # The parameters' nodes hold the hook, so it must not hold the parameters in turn.
        register_multi_grad_hook(trained, partial(_average, comm, [*map(weakref.ref, trained)]))

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)


def _average(comm: Any, weak: Sequence[Any], arrived: Sequence[Tensor | None]) -> None:
    """One message for all the gradients. A parameter that no rank used keeps grad = None."""
    parameters = [p for ref in weak if (p := ref()) is not None]
    grads = [zeros_like(p) if p.grad is None else p.grad for p in parameters]
    flat = cat([g.flatten() for g in grads])
    mine = np.append(flat._download(), [p.grad is not None for p in parameters])
    total = np.empty_like(mine)
    comm.Allreduce(mine, total)
    sums, users = np.split(total, [len(flat)])
    means = tensor(sums / comm.Get_size(), device=flat.device).split([g.numel() for g in grads])
    for p, grad, mean, is_used in zip(parameters, grads, means, users):
        if is_used:
            p.grad = grad.copy_(mean.view(p.shape))
