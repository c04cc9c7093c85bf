"""Steps that turn a picture into a network's input, and vary it so that training sees more.

Pillow transforms a PIL image on the host. A tensor, or a batch, is transformed where it lies, by
composing operations, so gradients flow through.

The work is done by plain functions: pictures.py, cropping.py, resizing.py, warping.py, colours.py.
chance.py and autoaugment.py draw their settings, and transforms.py makes a layer of each.
"""

# ruff: noqa: F401, F403
from . import functional, v2
from .autoaugment import *
from .functional import *
from .transforms import *
