"""Optimizers. A step is one kernel for each parameter."""

from . import lr_scheduler
from .optimizer import Optimizer
from .rules import SGD, Adam, AdamW

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "lr_scheduler"]
