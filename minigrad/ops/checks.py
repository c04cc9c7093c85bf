"""Refusing a tensor for its values, such as a probability of 255.

The host has to see them, so a check waits for the device. A captured step checks in every replay.
"""

from ..core import Array, Tensor
from ..repeating import repeated
from .joining import stack

READ_WHOLE = 4096  # so many elements are downloaded sooner than two reductions are launched


def check_between(
    what: str, x: Tensor, low: float, high: float, error: type[Exception] = RuntimeError
) -> None:
    """Raise unless low <= x <= high everywhere. NaN is outside every range."""
    if x._array.size > READ_WHOLE:
        x = x.detach()
        x = stack([x.amin(), x.amax()])
    _check(what, x._array, low, high, error)


@repeated
def _check(what: str, x: Array, low: float, high: float, error: type[Exception]) -> None:
    values = x.numpy()
    inside = (low <= values) & (values <= high)
    if not inside.all():
        raise error(f"{what} must be between {low:g} and {high:g}, got {values[~inside][0]}")
