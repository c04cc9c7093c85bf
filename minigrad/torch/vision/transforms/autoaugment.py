"""Augmentation by policy: a few operations are picked from a list, each with a strength.

An operation's strength is one of a number of evenly spaced bins, from none to the policy's most.
"""

import math
from enum import Enum
from typing import Any

import numpy as np

from ....nn import Module
from . import colours
from .chance import below, between
from .pictures import get_size, white
from .policies import POLICIES
from .resizing import NEAREST
from .warping import affine, rotate

__all__ = ["AutoAugment", "AutoAugmentPolicy", "RandAugment", "TrivialAugmentWide"]

WARPS = ["ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate"]
BLENDS = {
    "Brightness": colours.adjust_brightness,
    "Color": colours.adjust_saturation,
    "Contrast": colours.adjust_contrast,
    "Sharpness": colours.adjust_sharpness,
}
WITHOUT_STRENGTH = {
    "Identity": lambda img: img,
    "AutoContrast": colours.autocontrast,
    "Equalize": colours.equalize,
    "Invert": colours.invert,
}
SIGNED = [*WARPS, *BLENDS]
OPERATIONS = ["Identity", *SIGNED, "Posterize", "Solarize", "AutoContrast", "Equalize"]


def _bin(first: float, last: float, level: int, bins: int) -> float:
    """linspace(first, last, bins)[level], rounded as there, since a pixel may hang on it."""
    start, end = np.array([first, last], np.float32).tolist()
    step = float(np.float32(end - start) / np.float32(bins - 1))
    value = start + step * level if level < bins // 2 else end - step * (bins - 1 - level)
    return float(np.float32(value))


class _Policy(Module):
    _shown: tuple[str, ...] = ("interpolation", "fill")
    _white_level = 255  # the scale on which Solarize's bins are laid out
    _bits_dropped = 4  # by Posterize, at the most

    def __init__(self, bins: int, interpolation: Any, fill: Any) -> None:
        self.num_magnitude_bins = bins
        self.interpolation = interpolation
        self.fill = fill

    def _most(self, name: str, img: Any) -> float:
        """The greatest strength of a signed operation: a slope, pixels, degrees or a factor."""
        height, width = get_size(img)
        share = 150 / 331  # AutoAugment's authors moved pictures of 331 pixels by up to 150
        warps = [0.3, 0.3, share * width, share * height, 30]
        return dict(zip(WARPS, warps)).get(name, 0.9)

    def _draw_sign(self) -> int:
        return -1 if below(2) else 1

    def _apply_one(self, img: Any, name: str, level: int, sign: int) -> Any:
        bins = self.num_magnitude_bins
        if not 0 <= level < bins:
            raise ValueError(f"{type(self).__name__}: there is no magnitude {level} in {bins} bins")
        if name in WITHOUT_STRENGTH:
            return WITHOUT_STRENGTH[name](img)
        if name == "Posterize":
            return colours.posterize(img, 8 - round(level * self._bits_dropped / (bins - 1)))
        if name == "Solarize":
            threshold = _bin(self._white_level, 0, level, bins)
            return colours.solarize(img, threshold * white(img) / self._white_level)
        strength = sign * _bin(0, self._most(name, img), level, bins)
        if name in BLENDS:
            return BLENDS[name](img, 1 + strength)
        how = {"interpolation": self.interpolation, "fill": self.fill}
        if name == "Rotate":
            return rotate(img, strength, **how)
        axis = np.array([1, 0] if name.endswith("X") else [0, 1])
        if name.startswith("Translate"):
            return affine(img, 0, axis * int(strength), 1, 0, **how)
        degrees = math.degrees(math.atan(strength))
        return affine(img, 0, [0, 0], 1, axis * degrees, center=[0, 0], **how)


class RandAugment(_Policy):
    """`num_ops` operations, all at one strength (Cubuk and others, 2019)."""

    _shown = ("num_ops", "magnitude", "num_magnitude_bins", *_Policy._shown)

    def __init__(
        self, num_ops: int = 2, magnitude: int = 9, num_magnitude_bins: int = 31,
        interpolation: Any = NEAREST, fill: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(num_magnitude_bins, interpolation, fill)
        self.num_ops = num_ops
        self.magnitude = magnitude

    def forward(self, img: Any) -> Any:
        for _ in range(self.num_ops):
            name = OPERATIONS[below(len(OPERATIONS))]
            sign = self._draw_sign() if name in SIGNED else 1
            img = self._apply_one(img, name, self.magnitude, sign)
        return img


class TrivialAugmentWide(_Policy):
    """One operation, at any strength in a wide range (Müller and Hutter, 2021)."""

    _shown = ("num_magnitude_bins", *_Policy._shown)
    _bits_dropped = 6

    def __init__(
        self, num_magnitude_bins: int = 31, interpolation: Any = NEAREST, fill: Any = None
    ) -> None:
        super().__init__(num_magnitude_bins, interpolation, fill)

    def _most(self, name: str, img: Any) -> float:
        return {"TranslateX": 32, "TranslateY": 32, "Rotate": 135}.get(name, 0.99)

    def forward(self, img: Any) -> Any:
        name = OPERATIONS[below(len(OPERATIONS))]
        level = 0 if name in WITHOUT_STRENGTH else below(self.num_magnitude_bins)
        sign = self._draw_sign() if name in SIGNED else 1
        return self._apply_one(img, name, level, sign)


class AutoAugmentPolicy(Enum):
    """The dataset on which a policy was found."""

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


class AutoAugment(_Policy):
    """One of the pairs of operations that a search found to suit a dataset."""

    _shown = ("policy", *_Policy._shown)

    def __init__(
        self, policy: Any = AutoAugmentPolicy.IMAGENET, interpolation: Any = NEAREST,
        fill: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(10, interpolation, fill)
        self.policy = AutoAugmentPolicy(policy)

    def _draw_steps(self) -> list[tuple[str, float, int]]:
        pairs = POLICIES[self.policy.value].split(";")
        steps = map(str.split, pairs[below(len(pairs))].split(","))
        return [(name, float(p), int(level)) for name, p, level in steps]

    def forward(self, img: Any) -> Any:
        steps = self._draw_steps()
        draws = [between(0, 1) for _ in steps]
        signs = [-self._draw_sign() for _ in steps]
        for (name, p, level), drawn, sign in zip(steps, draws, signs):
            if drawn <= p:
                img = self._apply_one(img, name, level, sign)
        return img
