"""A small torchvision, on Pillow: the datasets, transforms and grids that first courses use."""

from . import datasets, transforms, utils

__all__ = ["datasets", "transforms", "utils"]
