"""minigrad does not use CUDA. This is here because PyTorch programs ask before they start."""

__all__ = ["is_available", "manual_seed_all"]


def is_available() -> bool:
    """False."""
    return False


def manual_seed_all(seed: int) -> None:
    """Seeds every CUDA device, of which there are none. `minigrad.manual_seed` covers ours."""
