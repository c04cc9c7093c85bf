"""torchvision's second set of transforms. Most are those of the first, and a few draw otherwise.

Each also takes labels after the picture, and hands them back. Masks and boxes are refused.
"""

# ruff: noqa: E701, F401
from functools import partial
from typing import Any

import numpy as np

from ....core import Tensor
from ....nn import Module
from ....ops import variates
from ....ops.generator import stream
from ....ops.sampling import randn_like
from ...modules import module
from . import autoaugment, chance, colours, cropping, pictures, transforms, warping
from . import functional as first_functions
from .autoaugment import AutoAugmentPolicy
from .mixing import CutMix, MixUp
from .resizing import NEAREST, InterpolationMode


def _is_label(x: Any) -> bool:
    if isinstance(x, (Tensor, np.ndarray)):
        return x.ndim < 2
    return isinstance(x, (int, float, str, np.number))


class _WithLabels(Module):
    def __call__(self, img: Any, *labels: Any) -> Any:
        if not all(map(_is_label, labels)):
            raise NotImplementedError(
                f"v2.{type(self).__name__} takes one picture and its labels. For a mask too, "
                "draw with get_params, and give both to transforms.functional"
            )
        transformed = super().__call__(img)
        return (transformed, *labels) if labels else transformed


class _Container(transforms._Transform):
    """It hands the labels on to its transforms, which may change them."""

    def forward(self, img: Any, *labels: Any) -> Any:
        if not labels:
            return self._call(img)
        settings = {name: getattr(self, name) for name in self._settings}
        steps = [partial(_unpacked, step) for step in settings.pop("transforms")]
        return self._function((img, *labels), steps, **settings)


def _unpacked(step: Any, sample: tuple[Any, ...]) -> Any:
    return step(*sample)


def compose(img: Any, transforms: Any) -> Any:
    for transform in transforms:
        img = transform(img)
    return img


def random_crop(
    img: Any, size: Any, padding: Any = None, pad_if_needed: bool = False, fill: Any = 0,
    padding_mode: str = "constant",
) -> Any:  # fmt: skip
    """A direction with no room to spare takes no draw."""
    img = chance.padded_for_crop(img, size, padding, pad_if_needed, fill, padding_mode)
    top, left = [chance.below(n + 1) if n else 0 for n in cropping.room_to_spare(img, size)]
    return cropping.crop(img, top, left, *pictures.pair(size))


def random_choice(img: Any, transforms: Any, p: Any = None) -> Any:
    weights = np.ones(len(transforms)) if p is None else np.array(p)
    waits = variates.exponential(stream(None), len(transforms))
    return transforms[variates.first_to_arrive(weights[None], waits[None], 1).item()](img)


def random_order(img: Any, transforms: Any) -> Any:
    return compose(img, chance.shuffled(transforms))


def rotate(
    img: Any, angle: float, interpolation: Any = NEAREST, expand: bool = False, center: Any = None,
    fill: Any = None,
) -> Any:  # fmt: skip
    """With `expand`, a quarter turn of a tensor is exact, and gains no border."""
    if isinstance(img, Tensor) and expand and center is None and angle % 180 == 90:
        return img.mT.flip(-2 if angle % 360 == 90 else -1)
    return warping.rotate(img, angle, interpolation, expand, center, fill)


def random_rotation(
    img: Any, degrees: Any, interpolation: Any = NEAREST, expand: bool = False, center: Any = None,
    fill: Any = 0,
) -> Any:  # fmt: skip
    return rotate(img, chance.draw_angle(degrees), interpolation, expand, center, fill)


def rgb_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """Here a grey tensor too can be given three channels."""
    grey = colours.rgb_to_grayscale(img, num_output_channels)
    return colours.grayscale_to_rgb(grey) if num_output_channels == 3 else grey


def gaussian_noise(img: Tensor, mean: float = 0.0, sigma: float = 0.1, clip: bool = True) -> Tensor:
    """Adds noise to a tensor of floats."""
    if not isinstance(img, Tensor) or not img.is_floating_point():
        raise TypeError("GaussianNoise: expected a tensor of floats; put ToTensor() before it")
    noisy = img + (mean + sigma * randn_like(img))
    return noisy.clamp(0, 1) if clip else noisy


def unchanged(img: Any) -> Any:
    return img


class _Transform(_WithLabels, transforms._Transform): ...


class Compose(_Container, of=compose):
    transforms: Any

    def extra_repr(self) -> str:
        return transforms.one_to_a_line(self.transforms)


class _Conversion(_Transform):
    """A picture that is of the wanted kind already passes through."""

    _gives_tensor = True

    def forward(self, img: Any) -> Any:
        is_done = not isinstance(img, np.ndarray) and pictures.is_tensor(img) == self._gives_tensor
        return img if is_done else self._call(img)


class ToPILImage(_Conversion, of=pictures.to_pil_image):
    _gives_tensor = False


class RandomErasing(_Transform, of=chance.random_erasing):
    def forward(self, img: Any) -> Any:
        if pictures.is_tensor(img):
            return self._call(img)
        return pictures.to_pil_image(self._call(pictures.pil_to_tensor(img)), img.mode)


class _Policy(_WithLabels, autoaugment._Policy):
    _white_level = 1

    def _draw_sign(self) -> int:
        return -1 if chance.between(0, 1) <= 0.5 else 1


class AutoAugment(_Policy, autoaugment.AutoAugment):
    def forward(self, img: Any) -> Any:
        for name, p, level in self._draw_steps():
            if chance.between(0, 1) <= p:
                sign = self._draw_sign() if name in autoaugment.SIGNED else 1
                img = self._apply_one(img, name, level, sign)
        return img


# fmt: off
class RandomCrop(_Transform, transforms.RandomCrop, of=random_crop): ...
class RandomRotation(_Transform, transforms.RandomRotation, of=random_rotation): ...
class RandomApply(_Container, of=chance.random_apply): ...
class RandomChoice(_Container, of=random_choice): ...
class RandomOrder(_Container, of=random_order): ...
class ToTensor(_Conversion, of=pictures.to_tensor): ...
class PILToTensor(_Conversion, of=pictures.pil_to_tensor): ...
class Grayscale(_Transform, of=rgb_to_grayscale): ...
class RGB(_Transform, of=colours.grayscale_to_rgb): ...
class GaussianNoise(_Transform, of=gaussian_noise): ...
class Identity(_Transform, of=unchanged): ...
class ToPureTensor(_Transform, of=unchanged): ...
class RandAugment(_Policy, autoaugment.RandAugment): ...
class TrivialAugmentWide(_Policy, autoaugment.TrivialAugmentWide): ...
# fmt: on

# The other transforms differ only in taking labels.
for _name in set(transforms.__all__) - set(globals()):
    _bases = _WithLabels, getattr(transforms, _name)
    globals()[_name] = type(_name, _bases, {"__module__": __name__})

_functions = {name: x for name, x in vars(first_functions).items() if not name.startswith("_")}
_functions |= {
    "horizontal_flip": cropping.hflip,
    "vertical_flip": cropping.vflip,
    "rotate": rotate,
    "rgb_to_grayscale": rgb_to_grayscale,
    "grayscale_to_rgb": colours.grayscale_to_rgb,
    "gaussian_noise": gaussian_noise,
}
functional = module("vision.transforms.v2.functional", **_functions)
__path__: list[str] = []  # so that `import torchvision.transforms.v2.functional` looks inside
