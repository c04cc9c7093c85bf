"""Datasets that are a folder of files for each class."""

import os
from pathlib import Path
from typing import Any

from ..io import open_picture
from .vision import VisionDataset

IMG_EXTENSIONS = ".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp"


def pil_loader(path: Any) -> Any:
    """A picture in three channels, as it is stored: alpha is dropped, and EXIF turns ignored."""
    with open_picture(path) as image:
        return image.convert("RGB")


default_loader = pil_loader


def has_file_allowed_extension(filename: str, extensions: Any) -> bool:
    endings = extensions if isinstance(extensions, str) else tuple(extensions)
    return filename.lower().endswith(endings)


def is_image_file(filename: str) -> bool:
    return has_file_allowed_extension(filename, IMG_EXTENSIONS)


def find_classes(directory: Any) -> tuple[list[str], dict[str, int]]:
    """The folders in `directory` in alphabetical order, and the number of each."""
    classes = sorted(path.name for path in Path(directory).expanduser().iterdir() if path.is_dir())
    if not classes:
        raise FileNotFoundError(f"{directory} needs a folder for each class, and has no folder")
    return classes, {name: i for i, name in enumerate(classes)}


def make_dataset(
    directory: Any, class_to_idx: Any = None, extensions: Any = None, is_valid_file: Any = None,
    allow_empty: bool = False,
) -> list[tuple[str, int]]:  # fmt: skip
    """The path and the class of each file that has one of the `extensions`, or `is_valid_file`."""
    if (extensions is None) == (is_valid_file is None):
        raise ValueError("give either extensions or is_valid_file")
    is_wanted = is_valid_file or (lambda path: has_file_allowed_extension(path, extensions))
    samples = []
    for name, target in sorted((class_to_idx or find_classes(directory)[1]).items()):
        folder = os.path.join(os.path.expanduser(directory), name)
        paths = list(filter(is_wanted, _files_under(folder)))
        if not paths and not allow_empty:
            raise FileNotFoundError(
                f"{folder} counts as a class, so it must be a folder with images or other samples, "
                f"and it has no file that fits {extensions or 'is_valid_file'}"
            )
        samples += [(path, target) for path in paths]
    return samples


def _files_under(top: str) -> list[str]:
    """In torchvision's order: by folder, and then by name. Links are followed."""
    found = []
    for folder, _, names in os.walk(top, followlinks=True):
        if os.path.islink(folder) and any(map(Path(folder).samefile, Path(folder).parents)):
            raise RuntimeError(f"ImageFolder: the link {folder} leads to a folder that it is in")
        found += [(folder, name) for name in names]
    return [os.path.join(folder, name) for folder, name in sorted(found)]


class DatasetFolder(VisionDataset):
    """The files under `root`, each read by `loader` when it is asked for."""

    loader: Any = staticmethod(default_loader)
    find_classes = staticmethod(find_classes)  # a subclass may choose otherwise
    make_dataset = staticmethod(make_dataset)

    def __init__(
        self, root: Any, loader: Any, extensions: Any = None, transform: Any = None,
        target_transform: Any = None, is_valid_file: Any = None, allow_empty: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.loader = loader
        self.extensions = extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples = self.make_dataset(
            self.root, self.class_to_idx, extensions, is_valid_file, allow_empty
        )
        self.targets = [target for _, target in self.samples]

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        path, target = self.samples[int(index)]
        return self._transformed(self.loader(path), target)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(DatasetFolder):
    """The pictures under `root`, which holds a folder for each class."""

    def __init__(
        self, root: Any, transform: Any = None, target_transform: Any = None,
        loader: Any = default_loader, is_valid_file: Any = None, allow_empty: bool = False,
    ) -> None:  # fmt: skip
        extensions = None if is_valid_file else IMG_EXTENSIONS
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples
