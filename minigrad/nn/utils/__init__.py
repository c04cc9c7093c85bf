"""Helpers for all of a model's parameters, and for batches of sequences."""

# ruff: noqa: F401, I001
from . import rnn
from .parameters import clip_grad_norm_, clip_grad_value_
from .parameters import parameters_to_vector, vector_to_parameters
from .reparametrizing import remove_spectral_norm, remove_weight_norm, spectral_norm, weight_norm

__all__ = ["clip_grad_norm_", "clip_grad_value_", "parameters_to_vector", "rnn"]
__all__ += ["vector_to_parameters", "spectral_norm", "weight_norm"]
__all__ += ["remove_spectral_norm", "remove_weight_norm"]
