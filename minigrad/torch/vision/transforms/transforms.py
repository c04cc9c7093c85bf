"""The transforms as layers. Each keeps a function's settings: `Pad(2)(img)` is `pad(img, 2)`."""

# ruff: noqa: E701

from typing import Any

import numpy as np

from ....core import Tensor
from ....nn import Module
from ....nn.stateless import _Applies
from ....ops.creation import tensor
from . import chance, colours, cropping, pictures, resizing


class _Transform(_Applies):
    def _check(self) -> None:
        for name, value in self._own(Tensor).items():  # a setting stays out of the state dict
            self.register_buffer(name, value, persistent=False)

    def forward(self, img: Any) -> Any:
        return self._call(img)


class _Cutting(_Transform):
    """It keeps its `size` as (height, width)."""

    size: Any

    def _check(self) -> None:
        self.size = tuple(int(n) for n in pictures.pair(self.size))


class Compose(Module):
    """Applies `transforms` in order."""

    def __init__(self, transforms: Any) -> None:
        self.transforms = transforms

    def forward(self, img: Any) -> Any:
        steps = list(self.transforms)
        while steps:
            if [*map(type, steps[:2])] == [ToTensor, Normalize]:
                img = _normalized_on_the_way(img, steps[1])
                del steps[:2]
            else:
                img = steps.pop(0)(img)
        return img

    def extra_repr(self) -> str:
        return one_to_a_line(self.transforms)


def one_to_a_line(steps: Any) -> str:
    return "\n" + "".join(f"    {step!r}\n" for step in steps)


def _normalized_on_the_way(img: Any, normalize: Any) -> Tensor:
    """ToTensor and then Normalize. While the pixels are on the host, they need no kernel."""
    planes = pictures.scaled_planes(img)
    settings = [pictures.per_channel(normalize.mean), pictures.per_channel(normalize.std)]
    fit = [isinstance(x, np.ndarray) and len(x) in (1, len(planes)) for x in settings]
    if planes.dtype != np.float32 or not all(fit) or not settings[1].all():
        return normalize(tensor(planes))
    mean, std = (x.astype(np.float32) for x in settings)
    return tensor((planes - mean) / std)


def apply(img: Any, lambd: Any) -> Any:
    """Applies a function."""
    return lambd(img)


def middle(img: Any, size: Any) -> Any:
    """`center_crop`, whose setting has another name in the class."""
    return cropping.center_crop(img, size)


# fmt: off
class Lambda(_Transform, of=apply): ...
class ToTensor(_Transform, of=pictures.to_tensor): ...
class PILToTensor(_Transform, of=pictures.pil_to_tensor): ...
class ToImage(_Transform, of=pictures.to_image): ...
class ToPILImage(_Transform, of=pictures.to_pil_image): ...
class ConvertImageDtype(_Transform, of=pictures.convert_image_dtype): ...
class ToDtype(_Transform, of=pictures.to_dtype): ...
class Normalize(_Transform, of=pictures.normalize, shown="mean std"): ...

class Resize(_Transform, of=resizing.resize): ...
class Pad(_Transform, of=cropping.pad): ...
class CenterCrop(_Cutting, of=middle): ...
class FiveCrop(_Cutting, of=cropping.five_crop): ...
class TenCrop(_Cutting, of=cropping.ten_crop): ...
class Grayscale(_Transform, of=colours.rgb_to_grayscale): ...

class RandomApply(_Transform, of=chance.random_apply): ...
class RandomChoice(_Transform, of=chance.random_choice): ...
class RandomOrder(_Transform, of=chance.random_order): ...
class RandomHorizontalFlip(_Transform, of=chance.random_horizontal_flip): ...
class RandomVerticalFlip(_Transform, of=chance.random_vertical_flip): ...
class RandomGrayscale(_Transform, of=chance.random_grayscale): ...
class RandomInvert(_Transform, of=chance.random_invert): ...
class RandomPosterize(_Transform, of=chance.random_posterize): ...
class RandomSolarize(_Transform, of=chance.random_solarize): ...
class RandomAdjustSharpness(_Transform, of=chance.random_adjust_sharpness): ...
class RandomAutocontrast(_Transform, of=chance.random_autocontrast): ...
class RandomEqualize(_Transform, of=chance.random_equalize): ...
class RandomErasing(_Transform, of=chance.random_erasing): ...
class GaussianBlur(_Transform, of=chance.random_blur): ...
# fmt: on

# These hand out their draws, so that a picture and its mask can be given the same.


class RandomCrop(_Cutting, of=chance.random_crop):
    get_params = staticmethod(chance.draw_crop)


class RandomResizedCrop(_Cutting, of=chance.random_resized_crop):
    get_params = staticmethod(chance.draw_resized_crop)


class RandomRotation(_Transform, of=chance.random_rotation):
    get_params = staticmethod(chance.draw_angle)


class RandomAffine(_Transform, of=chance.random_affine):
    get_params = staticmethod(chance.draw_affine)


class RandomPerspective(_Transform, of=chance.random_perspective):
    get_params = staticmethod(chance.draw_perspective)


class ColorJitter(_Transform, of=chance.color_jitter):
    get_params = staticmethod(chance.draw_jitter)


__all__ = [name for name, x in vars().items() if name[0].isupper() and x.__module__ == __name__]
