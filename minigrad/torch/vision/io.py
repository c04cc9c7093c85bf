"""Picture files as tensors of bytes, and back. Pillow decodes and encodes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ...core import Tensor
from ...narrow_dtypes import uint8
from ...ops.creation import tensor
from ...tools.files.paths import replacing
from .transforms.pictures import pillow, planes, to_pil_image


class ImageReadMode(Enum):
    """The channels to decode a picture into."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = RGBA = 4


PILLOW_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # by the number of channels
PNG_GREY = np.array([9794, 19234, 3740]) / 2**15  # the shares of red, green and blue


@contextmanager
def open_picture(source: Any) -> Iterator[Any]:
    """Pillow reads the pixels late, and does not say which file failed."""
    name = "the data" if isinstance(source, BytesIO) else source
    try:
        with pillow().open(source) as image:
            yield image
    except (OSError, SyntaxError) as error:
        if getattr(error, "errno", None):  # such as a missing file, which is named already
            raise
        cause = str(error)
        if Path(str(name)).name.startswith("._"):
            cause = "it is macOS's notes on another file, and can be deleted"
        kind = type(error) if isinstance(error, OSError) else OSError
        raise kind(f"cannot read {name} as a picture: {cause}") from error


def decode_image(
    input: Any, mode: Any = "UNCHANGED", apply_exif_orientation: bool = False
) -> Tensor:
    """A file, or a tensor of its bytes, as a uint8 tensor of shape (channels, height, width)."""
    mode = ImageReadMode[mode.upper()] if isinstance(mode, str) else ImageReadMode(mode)
    if isinstance(input, Tensor):
        if input.dtype is not uint8 or input.ndim != 1:
            raise RuntimeError(f"decode_image: expected a row of uint8, got {input.dtype.name}")
        input = BytesIO(input._download().tobytes())
    with open_picture(input) as image:
        if image.format == "GIF":
            return tensor(_frames(image))
        if image.mode in ("I", "F") or ";16" in image.mode + str(image.tile):
            raise RuntimeError(f"{input} has more than 8 bits a channel, and minigrad no uint16")
        if image.format in ("JPEG", "MPO") and mode is ImageReadMode.GRAY:
            image.draft("L", None)  # a JPEG stores the brightness itself
        upright = pillow("ImageOps").exif_transpose(image) if apply_exif_orientation else image
        return tensor(_channels(upright, mode.value, image.format))


def _frames(gif: Any) -> np.ndarray:
    """Always in colour. An animation has a first dimension more."""
    frames = [planes(frame.convert("RGB")) for frame in pillow("ImageSequence").Iterator(gif)]
    return frames[0] if len(frames) == 1 else np.stack(frames)


def _channels(image: Any, count: int, file_format: str) -> np.ndarray:
    """A `count` of 0 keeps what is stored, such as a palette's indices, which a mask needs."""
    if not count:
        stored = planes(image.convert("L") if image.mode == "1" else image)
        return 255 - stored if image.mode == "CMYK" else stored  # Pillow has inverted those
    if image.mode != "P":  # only a palette's transparent colours count
        image.info.pop("transparency", None)
    channels = planes(image.convert(PILLOW_MODES[count])).copy()
    if file_format == "PNG" and count < 3:  # libpng rounds down, unlike Pillow
        channels[0] = np.asarray(image.convert("RGBA"))[..., :3] @ PNG_GREY
    return channels


def read_image(path: Any, mode: Any = "UNCHANGED", apply_exif_orientation: bool = False) -> Tensor:
    return decode_image(path, mode, apply_exif_orientation)


def read_file(path: Any) -> Tensor:
    return tensor(np.fromfile(path, np.uint8))


def _write(input: Tensor, filename: Any, file_format: str, **options: Any) -> None:
    if input.dtype is not uint8 or input.ndim != 3 or len(input) not in (1, 3):
        found = f"{input.dtype.name} of shape {input.shape}"
        raise RuntimeError(f"expected a uint8 picture of 1 or 3 channels, got {found}")
    with replacing(filename) as file:
        to_pil_image(input).save(file, file_format, **options)


def write_png(input: Tensor, filename: Any, compression_level: int = 6) -> None:
    _write(input, filename, "PNG", compress_level=compression_level)


def write_jpeg(input: Tensor, filename: Any, quality: int = 75) -> None:
    _write(input, filename, "JPEG", quality=quality)


decode_jpeg = decode_png = decode_image
