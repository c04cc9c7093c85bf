"""minigrad does not use CUDA: its GPU is the OpenCL device "gpu".

This is here because PyTorch programs ask before they start. `minigrad.torch` has a `cuda` of its
own, in which "cuda" names that GPU.
"""

__all__ = ["is_available", "manual_seed_all"]


def is_available() -> bool:
    """False, since "cuda" is no device here. Under minigrad.torch, whether there is a GPU."""
    return False


def manual_seed_all(seed: int) -> None:
    """Does nothing: `minigrad.manual_seed` seeds every device."""
