"""Ways to fill a parameter with its first values. Each writes in place, outside the graph."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from ..core import Tensor
from ..ops.generator import Rng
from ..ops.sampling import rand_like, randn

# With less of the probability between its limits, trunc_normal_ proposes uniform draws.
LEAST_PROBABILITY = 0.3
TAIL = 10  # so many standard deviations further out, no draw will ever fall


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with `val`."""
    tensor.detach().fill_(val)
    return tensor


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with 0."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return constant_(tensor, 1)


def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with 1 on its diagonal, and 0 elsewhere."""
    if tensor.ndim != 2:
        raise ValueError(f"eye_: expected a matrix, got shape {tensor.shape}")
    zeros_(tensor).detach().diagonal().fill_(1)
    return tensor


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Rng = None) -> Tensor:
    """Fill with draws from [a, b)."""
    tensor.detach().uniform_(a, b, generator=generator)
    return tensor


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Rng = None) -> Tensor:
    """Fill with draws from a normal distribution."""
    tensor.detach().normal_(mean, std, generator=generator)
    return tensor


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0,
    generator: Rng = None,
) -> Tensor:  # fmt: skip
    """Fill with draws from the part of a normal distribution that lies between `a` and `b`."""
    if not (a <= b and std > 0):
        raise ValueError(f"trunc_normal_: expected a <= b and std > 0, got {a}, {b} and {std}")
    bell = NormalDist(mean, std)
    peak = min(max(mean, a), b)
    low = a if math.isfinite(a) else peak - TAIL * std
    high = b if math.isfinite(b) else peak + TAIL * std

    def from_bell(draws: Tensor) -> Tensor:
        draws.normal_(mean, std, generator=generator)
        return (draws < a) | (draws > b)

    def from_range(draws: Tensor) -> Tensor:
        draws.uniform_(low, high, generator=generator)
        log_density = ((peak - mean) ** 2 - (draws - mean) ** 2) / (2 * std**2)  # 0 at the peak
        return rand_like(draws, generator=generator).log() > log_density

    is_wide = bell.cdf(b) - bell.cdf(a) > LEAST_PROBABILITY
    _rejection_sample(tensor.detach(), from_bell if is_wide else from_range)
    return tensor


def _rejection_sample(out: Tensor, propose: Callable[[Tensor], Tensor]) -> None:
    """`propose` fills a tensor, and says which draws it rejects. Those are drawn again."""
    rejected = propose(out)
    while rejected.any():
        draws = out.new_zeros(out.shape)
        rejected_again = propose(draws)
        out.copy_(draws.where(rejected, out))
        rejected = rejected & rejected_again


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Rng = None) -> Tensor:
    """Fill with rows, or if there are more of those then columns, that are orthonormal."""
    columns = _fan(tensor, "fan_in")
    if not tensor.numel():
        return tensor
    draws = randn(len(tensor), columns, generator=generator, dtype=tensor.dtype, device="numpy")
    matrix = draws.double().numpy()
    is_wide = len(tensor) < columns
    q, r = np.linalg.qr(matrix.T if is_wide else matrix)
    q = gain * q * np.sign(r.diagonal())
    values = q.T if is_wide else q
    tensor.detach().copy_(tensor.new_tensor(values.reshape(tensor.shape)))
    return tensor


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """How much larger weights must be to make up for what a nonlinearity squashes."""
    leaky = math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    gains = dict.fromkeys(["linear", "conv1d", "conv2d", "sigmoid"], 1.0)
    gains.update(conv_transpose1d=1.0, conv_transpose2d=1.0)
    gains.update(selu=3 / 4, tanh=5 / 3, relu=math.sqrt(2), leaky_relu=leaky)
    if nonlinearity not in gains:
        raise ValueError(f"calculate_gain: expected one of {list(gains)}, got {nonlinearity!r}")
    return gains[nonlinearity]


def _fan(tensor: Tensor, mode: str) -> int:
    """How many inputs feed one output ("fan_in"), or outputs one input feeds ("fan_out")."""
    if tensor.ndim < 2 or mode not in ("fan_in", "fan_out"):
        raise ValueError(f"init: cannot find {mode!r} of a tensor of shape {tensor.shape}")
    return max(1, tensor.shape[1 if mode == "fan_in" else 0] * math.prod(tensor.shape[2:]))


def _xavier(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / (_fan(tensor, "fan_in") + _fan(tensor, "fan_out")))


def _uniform_with_std(tensor: Tensor, std: float, generator: Rng) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Rng = None) -> Tensor:
    """Variance 2 gain^2 / (fan_in + fan_out)."""
    return normal_(tensor, 0, _xavier(tensor, gain), generator)


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Rng = None) -> Tensor:
    """Variance 2 gain^2 / (fan_in + fan_out)."""
    return _uniform_with_std(tensor, _xavier(tensor, gain), generator)


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu",
    generator: Rng = None,
) -> Tensor:  # fmt: skip
    """Variance gain^2 / fan."""
    std = calculate_gain(nonlinearity, a) / _fan(tensor, mode) ** 0.5
    return normal_(tensor, 0, std, generator)


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu",
    generator: Rng = None,
) -> Tensor:  # fmt: skip
    """Variance gain^2 / fan."""
    std = calculate_gain(nonlinearity, a) / _fan(tensor, mode) ** 0.5
    return _uniform_with_std(tensor, std, generator)


__all__ = ["calculate_gain", *(name for name in dir() if name.endswith("_") and name[0] != "_")]
