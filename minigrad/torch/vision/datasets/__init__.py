"""Labelled pictures, read from the archives and folders in which torchvision keeps them.

Pixels stay on the host as bytes. An item is a PIL image and a class number, until `transform` and
`target_transform` make something else of them.
"""

# ruff: noqa: F401
from .celeba import CelebA
from .cifar import CIFAR10, CIFAR100
from .fakedata import FakeData
from .folder import DatasetFolder, ImageFolder
from .mnist import KMNIST, MNIST, FashionMNIST
from .svhn import SVHN
from .vision import VisionDataset
