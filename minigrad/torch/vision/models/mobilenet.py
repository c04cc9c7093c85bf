"""MobileNet V2 and V3, and EfficientNet: three families that are made of inverted residuals.

Such a block widens its input with a 1 x 1 convolution, filters each channel by itself, and narrows
it again. Where the shape stays, the input is added to that (Sandler et al., 2018).
"""

import math
from functools import partial
from typing import Any

from .... import nn
from ....core import Tensor
from ..ops import Conv2dNormActivation, SqueezeExcitation, StochasticDepth
from ..transforms.functional import InterpolationMode
from .weights import WeightsEnum, builder, imagenet

__all__ = ["EfficientNet", "MobileNetV2", "MobileNetV3"]
__all__ += ["EfficientNet_B0_Weights", "EfficientNet_B2_Weights", "MobileNet_V2_Weights"]
__all__ += ["MobileNet_V3_Large_Weights", "MobileNet_V3_Small_Weights"]
__all__ += ["efficientnet_b0", "efficientnet_b2", "mobilenet_v2"]
__all__ += ["mobilenet_v3_large", "mobilenet_v3_small"]

# The papers' tables. A stage is (widening, kernel size, first stride, outputs, blocks).
V2_STAGES = [
    (1, 3, 1, 16, 1), (6, 3, 2, 24, 2), (6, 3, 2, 32, 3), (6, 3, 2, 64, 4), (6, 3, 1, 96, 3),
    (6, 3, 2, 160, 3), (6, 3, 1, 320, 1),
]  # fmt: skip
EFFICIENT_STAGES = [
    (1, 3, 1, 16, 1), (6, 3, 2, 24, 2), (6, 5, 2, 40, 2), (6, 3, 2, 80, 3), (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4), (6, 3, 1, 320, 1),
]  # fmt: skip
# A block is (width, kernel size, stride, outputs, whether it has a gate, activation).
RE = nn.ReLU
HS = nn.Hardswish
V3_SMALL = [
    (16, 3, 2, 16, True, RE), (72, 3, 2, 24, False, RE), (88, 3, 1, 24, False, RE),
    (96, 5, 2, 40, True, HS), (240, 5, 1, 40, True, HS), (240, 5, 1, 40, True, HS),
    (120, 5, 1, 48, True, HS), (144, 5, 1, 48, True, HS), (288, 5, 2, 96, True, HS),
    (576, 5, 1, 96, True, HS), (576, 5, 1, 96, True, HS),
]  # fmt: skip
V3_LARGE = [
    (16, 3, 1, 16, False, RE), (64, 3, 2, 24, False, RE), (72, 3, 1, 24, False, RE),
    (72, 5, 2, 40, True, RE), (120, 5, 1, 40, True, RE), (120, 5, 1, 40, True, RE),
    (240, 3, 2, 80, False, HS), (200, 3, 1, 80, False, HS), (184, 3, 1, 80, False, HS),
    (184, 3, 1, 80, False, HS), (480, 3, 1, 112, True, HS), (672, 3, 1, 112, True, HS),
    (672, 5, 2, 160, True, HS), (960, 5, 1, 160, True, HS), (960, 5, 1, 160, True, HS),
]  # fmt: skip


def _in_eights(channels: float) -> int:
    """The nearest multiple of 8, or the next one if that would lose over a tenth."""
    nearest = max(int(channels + 4) // 8 * 8, 8)
    return nearest + 8 if nearest < 0.9 * channels else nearest


class InvertedResidual(nn.Module):
    """`unit` makes a convolution with its norm and activation, and `gate` a layer for a width."""

    _layers = "block"  # the attribute's name in the published weights
    stochastic_depth: Any = None

    def __init__(
        self, inputs: int, width: int, size: int, stride: int, outputs: int, unit: Any,
        gate: Any = None,
    ) -> None:  # fmt: skip
        layers = [unit(inputs, width, 1)] if width != inputs else []
        layers.append(unit(width, width, size, stride, groups=width))
        if gate:
            layers.append(gate(width))
        layers += self._last(unit(width, outputs, 1, activation_layer=None))
        setattr(self, self._layers, nn.Sequential(*layers))
        self.use_res_connect = stride == 1 and inputs == outputs
        self.out_channels = outputs

    def _last(self, narrowing: nn.Sequential) -> list[Any]:
        return [narrowing]

    def forward(self, x: Tensor) -> Tensor:
        y = getattr(self, self._layers)(x)
        if not self.use_res_connect:
            return y
        return x + (y if self.stochastic_depth is None else self.stochastic_depth(y))


class _V2Block(InvertedResidual):
    _layers = "conv"

    def _last(self, narrowing: nn.Sequential) -> list[Any]:
        return list(narrowing)


class _Classifier(nn.Module):
    features: nn.Sequential
    classifier: nn.Sequential
    avgpool: Any = None

    def _start(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")
            elif isinstance(layer, nn.Linear):
                self._start_linear(layer)
            if isinstance(layer, (nn.Conv2d, nn.Linear)) and layer.bias is not None:
                nn.init.zeros_(layer.bias)

    def _start_linear(self, layer: nn.Linear) -> None:
        nn.init.normal_(layer.weight, 0, 0.01)

    def forward(self, x: Tensor) -> Tensor:
        x = self.features(x)
        pooled = x.mean((2, 3)) if self.avgpool is None else self.avgpool(x)
        return self.classifier(pooled.flatten(1))


class MobileNetV2(_Classifier):
    """Plain inverted residuals, with ReLU6."""

    last_channel = 1280

    def __init__(self, num_classes: int = 1000, *, dropout: float = 0.2) -> None:
        unit = partial(Conv2dNormActivation, activation_layer=nn.ReLU6)
        self.features = layers = nn.Sequential(unit(3, 32, 3, 2))
        for widening, size, first_stride, outputs, count in V2_STAGES:
            for stride in [first_stride] + [1] * (count - 1):
                inputs = layers[-1].out_channels
                layers.append(_V2Block(inputs, widening * inputs, size, stride, outputs, unit))
        layers.append(unit(outputs, self.last_channel, 1))
        self.classifier = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(self.last_channel, num_classes)
        )
        self._start()


class MobileNetV3(_Classifier):
    """Blocks that a search has chosen, with gates and hardswish (Howard et al., 2019)."""

    def __init__(
        self, blocks: list[Any], last_channel: int, num_classes: int = 1000, dropout: float = 0.2
    ) -> None:
        def gate(width: int) -> nn.Module:
            return SqueezeExcitation(width, _in_eights(width // 4), nn.ReLU, nn.Hardsigmoid)

        norm = partial(nn.BatchNorm2d, eps=0.001, momentum=0.01)
        unit = partial(Conv2dNormActivation, norm_layer=norm, activation_layer=HS)
        self.features = layers = nn.Sequential(unit(3, 16, 3, 2))
        for width, size, stride, outputs, is_gated, activation in blocks:
            sizes = layers[-1].out_channels, width, size, stride, outputs
            own_unit = partial(unit, activation_layer=activation)
            layers.append(InvertedResidual(*sizes, own_unit, gate if is_gated else None))
        layers.append(unit(outputs, 6 * outputs, 1))
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Sequential(
            nn.Linear(6 * outputs, last_channel),
            HS(inplace=True),
            nn.Dropout(dropout, inplace=True),
            nn.Linear(last_channel, num_classes),
        )
        self._start()


class EfficientNet(_Classifier):
    """One network, made `wider` and `deeper` together (Tan and Le, 2019)."""

    def __init__(
        self, wider: float = 1, deeper: float = 1, *, dropout: float = 0.2,
        stochastic_depth_prob: float = 0.2, num_classes: int = 1000,
    ) -> None:  # fmt: skip
        unit = partial(Conv2dNormActivation, activation_layer=nn.SiLU)
        inputs = _in_eights(32 * wider)
        self.features = nn.Sequential(unit(3, inputs, 3, 2))
        blocks: list[Any] = []
        for widening, size, first_stride, channels, count in EFFICIENT_STAGES:
            outputs = _in_eights(channels * wider)
            stage = nn.Sequential()
            for stride in [first_stride] + [1] * (math.ceil(count * deeper) - 1):
                gate = partial(SqueezeExcitation, squeeze_channels=inputs // 4, activation=nn.SiLU)
                sizes = inputs, widening * inputs, size, stride, outputs
                stage.append(InvertedResidual(*sizes, unit, gate))
                inputs = outputs
            self.features.append(stage)
            blocks += stage
        for i, block in enumerate(blocks):  # the later a block, the more often it is skipped
            block.stochastic_depth = StochasticDepth(stochastic_depth_prob * i / len(blocks), "row")
        self.features.append(unit(inputs, 4 * inputs, 1))
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Sequential(
            nn.Dropout(dropout, inplace=True), nn.Linear(4 * inputs, num_classes)
        )
        self._start()

    def _start_linear(self, layer: nn.Linear) -> None:
        bound = 1 / math.sqrt(layer.out_features)
        nn.init.uniform_(layer.weight, -bound, bound)


class MobileNet_V2_Weights(WeightsEnum):
    IMAGENET1K_V1 = imagenet("mobilenet_v2-b0353104.pth")
    IMAGENET1K_V2 = DEFAULT = imagenet("mobilenet_v2-7ebf99e0.pth", 232)


class MobileNet_V3_Small_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("mobilenet_v3_small-047dcff4.pth")


class MobileNet_V3_Large_Weights(WeightsEnum):
    IMAGENET1K_V1 = imagenet("mobilenet_v3_large-8738ca79.pth")
    IMAGENET1K_V2 = DEFAULT = imagenet("mobilenet_v3_large-5c1a4163.pth", 232)


_bicubic = partial(imagenet, interpolation=InterpolationMode.BICUBIC)


class EfficientNet_B0_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = _bicubic("efficientnet_b0_rwightman-7f5810bc.pth")


class EfficientNet_B2_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = _bicubic("efficientnet_b2_rwightman-c35c1473.pth", 288, crop_size=288)


_small = partial(MobileNetV3, V3_SMALL, 1024)
_large = partial(MobileNetV3, V3_LARGE, 1280)
_b2 = partial(EfficientNet, 1.1, 1.2, dropout=0.3)
mobilenet_v2 = builder("mobilenet_v2", MobileNet_V2_Weights, MobileNetV2)
mobilenet_v3_small = builder("mobilenet_v3_small", MobileNet_V3_Small_Weights, _small)
mobilenet_v3_large = builder("mobilenet_v3_large", MobileNet_V3_Large_Weights, _large)
efficientnet_b0 = builder("efficientnet_b0", EfficientNet_B0_Weights, EfficientNet)
efficientnet_b2 = builder("efficientnet_b2", EfficientNet_B2_Weights, _b2)
