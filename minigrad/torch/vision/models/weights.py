"""Published weights, and the functions such as `resnet18` that build a model and load them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property, partial
from importlib.resources import files
from typing import Any

from ....nn import Module
from ...hub import load_state_dict_from_url
from ...modules import lacking
from ..transforms import functional as TF

ADDRESS = "https://download.pytorch.org/models/"
CLASSES = 1000  # in ImageNet

BUILDERS: dict[str, Callable[..., Any]] = {}  # by the model's name
WEIGHTS: dict[str, Any] = {}


class ImageClassification(Module):
    """Prepares a picture, or a batch, as those were on which the weights were scored."""

    _shown = "crop_size", "resize_size", "mean", "std", "interpolation"

    def __init__(
        self, *, crop_size: int = 224, resize_size: int = 256,
        mean: Any = (0.485, 0.456, 0.406), std: Any = (0.229, 0.224, 0.225),  # of ImageNet's pixels
        interpolation: Any = TF.InterpolationMode.BILINEAR, antialias: bool | None = True,
    ) -> None:  # fmt: skip
        self.crop_size = [crop_size]
        self.resize_size = [resize_size]
        self.mean = list(mean)
        self.std = list(std)
        self.interpolation = interpolation
        self.antialias = antialias

    def forward(self, img: Any) -> Any:
        img = TF.resize(img, self.resize_size, self.interpolation, antialias=self.antialias)
        img = TF.center_crop(img, self.crop_size)
        floats = TF.convert_image_dtype(TF.to_image(img))
        return TF.normalize(floats, self.mean, self.std)


@cache
def _categories() -> list[str]:
    text = files(__package__).joinpath("imagenet_classes.txt").read_text("utf-8")
    return [line for line in text.splitlines() if not line.startswith("#")]


@dataclass
class Weights:
    """A file of weights that were trained on ImageNet."""

    url: str
    resize_size: int = 256
    crop_size: int = 224
    interpolation: Any = TF.InterpolationMode.BILINEAR

    @cached_property
    def meta(self) -> dict[str, Any]:
        return {"categories": _categories()}


def imagenet(file: str, resize_size: int = 256, **preparation: Any) -> Weights:
    return Weights(ADDRESS + file, resize_size, **preparation)


class WeightsEnum(Enum):
    """The weights that there are for one model. DEFAULT is the best of them."""

    @classmethod
    def verify(cls, obj: Any) -> Any:
        """A member, from itself or its name. None stays None."""
        if obj is None or isinstance(obj, cls):
            return obj
        if not isinstance(obj, str):
            raise TypeError(f"expected one of {cls.__name__}, got {obj!r}")
        name = obj.removeprefix(f"{cls.__name__}.")
        if name not in cls.__members__:
            raise KeyError(f"{cls.__name__} has {' and '.join(cls.__members__)}, but no {name}")
        return cls[name]

    @property
    def url(self) -> str:
        return self.value.url

    @property
    def meta(self) -> dict[str, Any]:
        """Under "categories", the name of each class."""
        return self.value.meta

    @property
    def transforms(self) -> Callable[..., ImageClassification]:
        names = "resize_size", "crop_size", "interpolation"
        return partial(ImageClassification, **{name: getattr(self.value, name) for name in names})

    def get_state_dict(self, *, check_hash: bool = True, **options: Any) -> Any:
        return load_state_dict_from_url(self.url, check_hash=check_hash, **options)

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


def builder(
    name: str, choices: Any, architecture: Callable[..., Module], **if_loading: Any
) -> Callable[..., Any]:
    """The function `name`. `if_loading` are settings of a model that is to be given weights."""

    def build(
        weights: Any = None, progress: bool = True, *, pretrained: Any = False, **settings: Any
    ) -> Any:
        if weights is None:
            weights = pretrained
        if isinstance(weights, int):  # a yes or no, from before there was a choice
            weights = choices.IMAGENET1K_V1 if weights else None
        weights = choices.verify(weights)
        if weights is None:
            return architecture(**settings)
        if settings.get("num_classes", CLASSES) != CLASSES:
            raise ValueError(
                f"{weights!r} has {CLASSES} classes: replace the last layer afterwards"
            )
        state = weights.get_state_dict(progress=progress)
        model = architecture(**settings | if_loading)
        model.load_state_dict(state)
        return model

    build.__name__ = build.__qualname__ = name
    build.__module__ = __package__
    build.__doc__ = f"A model with random weights, or with those of {choices.__name__}."
    BUILDERS[name] = build
    WEIGHTS[name] = choices
    return build


def list_models(module: Any = None) -> list[str]:
    return sorted(BUILDERS)


def get_model_builder(name: str) -> Callable[..., Any]:
    if name.lower() not in BUILDERS:
        raise ValueError(lacking(f"torchvision.models.{name}", BUILDERS))
    return BUILDERS[name.lower()]


def get_model(name: str, **config: Any) -> Any:
    return get_model_builder(name)(**config)


def get_model_weights(name: Any) -> Any:
    """The choices for a model, given by its name or its function."""
    build = name if callable(name) else get_model_builder(name)
    return WEIGHTS[build.__name__]


def get_weight(name: str) -> Any:
    """From a name such as "ResNet18_Weights.DEFAULT"."""
    return get_model_weights(name.partition("_Weights.")[0]).verify(name)
