"""The transforms that draw nothing, as functions."""

# ruff: noqa: F401, I001
from .colours import (
    adjust_brightness, adjust_contrast, adjust_gamma, adjust_hue, adjust_saturation,
    adjust_sharpness, autocontrast, equalize, gaussian_blur, invert, posterize, rgb_to_grayscale,
    solarize,
)  # fmt: skip
from .cropping import center_crop, crop, erase, five_crop, hflip, pad, ten_crop, vflip
from .pictures import (
    convert_image_dtype, get_dimensions, get_image_num_channels, get_image_size, get_size,
    normalize, pil_to_tensor, to_dtype, to_image, to_pil_image, to_tensor,
)  # fmt: skip
from .resizing import InterpolationMode, resize, resized_crop
from .warping import affine, perspective, rotate

to_grayscale = rgb_to_grayscale
