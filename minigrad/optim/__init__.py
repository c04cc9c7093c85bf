"""Optimizers. A step is one kernel for each parameter."""

from . import lr_scheduler, swa_utils
from .lbfgs import LBFGS
from .optimizer import Optimizer
from .rules import SGD, Adadelta, Adagrad, Adam, AdamW, RMSprop
from .variants import Adamax, NAdam, RAdam

__all__ = ["SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "lr_scheduler"]
__all__ += ["LBFGS", "Adamax", "NAdam", "RAdam", "swa_utils"]
