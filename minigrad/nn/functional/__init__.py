"""What the layers compute, as functions. Arguments are checked here; the work is in ops/."""

from . import activations, images, layers, losses
from .activations import *  # noqa: F403
from .images import *  # noqa: F403
from .layers import *  # noqa: F403
from .losses import *  # noqa: F403

__all__: list[str] = []
__all__ += activations.__all__
__all__ += images.__all__
__all__ += layers.__all__
__all__ += losses.__all__
