"""Residual networks (He, Zhang, Ren and Sun, 2015).

A block adds what it computes to its input. So the gradient has a straight path back through every
block, and a very deep network can be trained.
"""

from functools import partial
from typing import Any

from .... import nn
from ....core import Tensor
from .weights import WeightsEnum, builder, imagenet


def conv3x3(
    in_planes: int, out_planes: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2d:
    """It keeps the size, but for the stride. The batch norm after it makes a bias needless."""
    return nn.Conv2d(in_planes, out_planes, 3, stride, dilation, dilation, groups, bias=False)


def conv1x1(in_planes: int, out_planes: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(in_planes, out_planes, 1, stride, bias=False)


class _Block(nn.Module):
    """Where the shape changes, `downsample` gives the input the new one."""

    relu: Any
    downsample: Any
    _residual: Any

    def forward(self, x: Tensor) -> Tensor:
        residual = self._residual(x)
        shortcut = x if self.downsample is None else self.downsample(x)
        return self.relu(residual + shortcut)


class BasicBlock(_Block):
    """Two 3 x 3 convolutions."""

    expansion = 1  # the channels that come out, for each of `planes`

    def __init__(
        self, inplanes: int, planes: int, stride: int = 1, downsample: Any = None, groups: int = 1,
        base_width: int = 64, dilation: int = 1, norm_layer: Any = None,
    ) -> None:  # fmt: skip
        if (groups, base_width, dilation) != (1, 64, 1):
            raise ValueError("BasicBlock: only a Bottleneck has groups, a width or a dilation")
        norm = norm_layer or nn.BatchNorm2d
        self.conv1 = conv3x3(inplanes, planes, stride)
        self.bn1 = norm(planes)
        self.relu = nn.ReLU(inplace=True)
        self.conv2 = conv3x3(planes, planes)
        self.bn2 = norm(planes)
        self.downsample = downsample
        self.stride = stride

    def _residual(self, x: Tensor) -> Tensor:
        x = self.relu(self.bn1(self.conv1(x)))
        return self.bn2(self.conv2(x))


class Bottleneck(_Block):
    """A 3 x 3 convolution on few channels, between 1 x 1 convolutions that narrow and widen."""

    expansion = 4

    def __init__(
        self, inplanes: int, planes: int, stride: int = 1, downsample: Any = None, groups: int = 1,
        base_width: int = 64, dilation: int = 1, norm_layer: Any = None,
    ) -> None:  # fmt: skip
        norm = norm_layer or nn.BatchNorm2d
        narrow = planes * base_width // 64 * groups
        wide = planes * self.expansion
        self.conv1 = conv1x1(inplanes, narrow)
        self.bn1 = norm(narrow)
        self.conv2 = conv3x3(narrow, narrow, stride, groups, dilation)
        self.bn2 = norm(narrow)
        self.conv3 = conv1x1(narrow, wide)
        self.bn3 = norm(wide)
        self.relu = nn.ReLU(inplace=True)
        self.downsample = downsample
        self.stride = stride

    def _residual(self, x: Tensor) -> Tensor:
        x = self.relu(self.bn1(self.conv1(x)))
        x = self.relu(self.bn2(self.conv2(x)))
        return self.bn3(self.conv3(x))


class ResNet(nn.Module):
    """A stem, four stages of `layers` blocks each, and a classifier of the channels' means."""

    def __init__(
        self, block: Any, layers: list[int], num_classes: int = 1000,
        zero_init_residual: bool = False, groups: int = 1, width_per_group: int = 64,
        replace_stride_with_dilation: Any = None, norm_layer: Any = None,
    ) -> None:  # fmt: skip
        self._norm_layer = norm_layer or nn.BatchNorm2d
        self.groups = groups
        self.base_width = width_per_group
        self.inplanes = 64  # the channels and the dilation so far
        self.dilation = 1
        dilate2, dilate3, dilate4 = replace_stride_with_dilation or [False] * 3

        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = self._norm_layer(64)
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = self._make_layer(block, 64, layers[0])
        self.layer2 = self._make_layer(block, 128, layers[1], 2, dilate2)
        self.layer3 = self._make_layer(block, 256, layers[2], 2, dilate3)
        self.layer4 = self._make_layer(block, 512, layers[3], 2, dilate4)
        self.avgpool = nn.AdaptiveAvgPool2d((1, 1))
        self.fc = nn.Linear(self.inplanes, num_classes)

        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            elif zero_init_residual and isinstance(layer, (BasicBlock, Bottleneck)):
                last_norm: Any = layer.bn3 if isinstance(layer, Bottleneck) else layer.bn2
                nn.init.zeros_(last_norm.weight)  # the block starts by adding nothing

    def _make_layer(
        self, block: Any, planes: int, blocks: int, stride: int = 1, dilate: bool = False
    ) -> nn.Sequential:
        """A stage. Its first block changes the shape; with `dilate` it keeps every pixel."""
        new_dilation = self.dilation * stride if dilate else self.dilation
        stride = 1 if dilate else stride
        channels = planes * block.expansion
        downsample = None
        if (stride, channels) != (1, self.inplanes):
            projection = conv1x1(self.inplanes, channels, stride)
            downsample = nn.Sequential(projection, self._norm_layer(channels))
        make = partial(
            block, groups=self.groups, base_width=self.base_width, norm_layer=self._norm_layer
        )
        first = make(self.inplanes, planes, stride, downsample, dilation=self.dilation)
        others = [make(channels, planes, dilation=new_dilation) for _ in range(blocks - 1)]
        self.inplanes = channels
        self.dilation = new_dilation
        return nn.Sequential(first, *others)

    def _forward_impl(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        for stage in (self.layer1, self.layer2, self.layer3, self.layer4):
            x = stage(x)
        return self.fc(self.avgpool(x).flatten(1))

    def forward(self, x: Tensor) -> Tensor:
        return self._forward_impl(x)  # subclasses call it by that name


class ResNet18_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("resnet18-f37072fd.pth")


class ResNet34_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("resnet34-b627a593.pth")


class ResNet50_Weights(WeightsEnum):
    IMAGENET1K_V1 = imagenet("resnet50-0676ba61.pth")
    IMAGENET1K_V2 = DEFAULT = imagenet("resnet50-11ad3fa6.pth", resize_size=232)


class ResNet101_Weights(WeightsEnum):
    IMAGENET1K_V1 = imagenet("resnet101-63fe2227.pth")
    IMAGENET1K_V2 = DEFAULT = imagenet("resnet101-cd907fc2.pth", resize_size=232)


class ResNet152_Weights(WeightsEnum):
    IMAGENET1K_V1 = imagenet("resnet152-394f9c45.pth")
    IMAGENET1K_V2 = DEFAULT = imagenet("resnet152-f82ba261.pth", resize_size=232)


resnet18 = builder("resnet18", ResNet18_Weights, partial(ResNet, BasicBlock, [2, 2, 2, 2]))
resnet34 = builder("resnet34", ResNet34_Weights, partial(ResNet, BasicBlock, [3, 4, 6, 3]))
resnet50 = builder("resnet50", ResNet50_Weights, partial(ResNet, Bottleneck, [3, 4, 6, 3]))
resnet101 = builder("resnet101", ResNet101_Weights, partial(ResNet, Bottleneck, [3, 4, 23, 3]))
resnet152 = builder("resnet152", ResNet152_Weights, partial(ResNet, Bottleneck, [3, 8, 36, 3]))

__all__ = [name for name in dir() if name.lower().startswith("resnet")]
