"""Averaging a model's weights as it trains: equally (stochastic weight averaging), or as an EMA."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

from ..autograd.modes import no_grad
from ..core import Tensor
from ..nn import BatchNorm1d, BatchNorm2d, Module
from ..ops.creation import tensor
from .lr_scheduler import LRScheduler, _between, _cosine, _for_each_group, _need
from .optimizer import Optimizer

__all__ = ["SWALR", "AveragedModel", "get_ema_avg_fn", "get_ema_multi_avg_fn", "update_bn"]


def get_ema_avg_fn(decay: float = 0.999) -> Callable[..., Tensor]:
    """An `avg_fn` for an exponential moving average."""
    if not 0 <= decay <= 1:
        raise ValueError(f"decay must be between 0 and 1, got {decay}")
    return lambda average, new, count: decay * average + (1 - decay) * new


def get_ema_multi_avg_fn(decay: float = 0.999) -> Callable[..., None]:
    """The same as a `multi_avg_fn`, which takes lists and writes in place."""
    return _for_lists(get_ema_avg_fn(decay))


def _running_mean(average: Tensor, new: Tensor, count: Tensor) -> Tensor:
    return average + (new - average) / (count + 1)


def _for_lists(avg_fn: Callable[..., Tensor]) -> Callable[..., None]:
    def update(averages: list[Tensor], news: list[Tensor], count: Tensor) -> None:
        for average, new in zip(averages, news):
            average.copy_(avg_fn(average, new, count))

    return update


class AveragedModel(Module):
    """A copy of `model`, whose weights are the average of those given to `update_parameters`."""

    n_averaged: Tensor

    def __init__(
        self, model: Module, device: Any = None, avg_fn: Any = None, multi_avg_fn: Any = None,
        use_buffers: bool = False,
    ) -> None:  # fmt: skip
        if avg_fn and multi_avg_fn:
            raise ValueError("AveragedModel: give avg_fn or multi_avg_fn, not both")
        self.module = copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", tensor(0, device=device))
        self.avg_fn = avg_fn
        self.multi_avg_fn = multi_avg_fn
        self.use_buffers = use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Take the model's weights into the average. Buffers are copied, unless `use_buffers`."""
        averaged: list[Any] = list(zip(self.module.parameters(), model.parameters(), strict=True))
        copied = list(zip(self.module.buffers(), model.buffers(), strict=True))
        if self.n_averaged == 0:
            copied += averaged
        else:
            if self.use_buffers:
                averaged += copied
                copied = []
            update = self.multi_avg_fn or _for_lists(self.avg_fn or _running_mean)
            news = [new.detach().to(average.device) for average, new in averaged]
            update([average.detach() for average, _ in averaged], news, self.n_averaged)
        for own, new in copied:
            own.copy_(new)
        self.n_averaged += 1


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Measure the batch norms' statistics afresh, for weights that never saw a batch."""
    norms = [m for m in model.modules() if isinstance(m, (BatchNorm1d, BatchNorm2d))]
    if not norms:
        return
    momenta = [norm.momentum for norm in norms]
    was_training = model.training
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None
    model.train()
    try:
        for batch in loader:
            inputs = batch[0] if isinstance(batch, (list, tuple)) else batch
            model(inputs if device is None else inputs.to(device))
    finally:
        for norm, momentum in zip(norms, momenta):
            norm.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Brings the rate to `swa_lr` over `anneal_epochs`, and keeps it there."""

    def __init__(
        self, optimizer: Optimizer, swa_lr: Any, anneal_epochs: int = 10,
        anneal_strategy: str = "cos", last_epoch: int = -1,
    ):  # fmt: skip
        _need(anneal_strategy in ("cos", "linear"), "an anneal_strategy of 'cos' or 'linear'")
        _need(anneal_epochs >= 0, f"anneal_epochs of at least 0, got {anneal_epochs}")
        targets = _for_each_group(optimizer, "swa_lr", swa_lr)
        for group, target in zip(optimizer.param_groups, targets):
            group["swa_lr"] = target
        self.anneal_epochs = anneal_epochs
        self._anneal_strategy = anneal_strategy
        super().__init__(optimizer, last_epoch)

    def _left(self, step: int) -> float:
        """The part of the way that is still to go after so many steps."""
        if step >= self.anneal_epochs:
            return 0
        progress = max(step, 0) / self.anneal_epochs
        return _cosine(progress) if self._anneal_strategy == "cos" else 1 - progress

    def get_lr(self) -> list[float]:
        step = self._step_count - 1
        now = self._left(step)
        shrink = now and now / self._left(step - 1)
        groups = self.optimizer.param_groups
        return [_between(group["swa_lr"], group["lr"], shrink) for group in groups]
