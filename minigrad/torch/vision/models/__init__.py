"""Well-known classifiers, with the layers' names that torchvision's published weights expect."""

# ruff: noqa: F401, F403
from .alexnet import *
from .mobilenet import *
from .resnet import *
from .squeezenet import *
from .vgg import *
from .weights import (
    Weights,
    WeightsEnum,
    get_model,
    get_model_builder,
    get_model_weights,
    get_weight,
    list_models,
)
