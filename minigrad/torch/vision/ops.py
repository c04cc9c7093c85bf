"""`torchvision.ops`: boxes, as rows of (left, top, right, bottom), and three small layers."""

from typing import Any

from ... import nn
from ...core import Tensor
from ...ops.creation import positions
from ...ops.joining import cat, stack

__all__ = ["Conv2dNormActivation", "SqueezeExcitation", "StochasticDepth", "batched_nms"]
__all__ += ["box_area", "box_convert", "box_iou", "clip_boxes_to_image", "generalized_box_iou"]
__all__ += ["masks_to_boxes", "nms"]

FORMATS = "xyxy", "xywh", "cxcywh"  # two corners; a corner and the size; the centre and the size


def box_convert(boxes: Tensor, in_fmt: str, out_fmt: str) -> Tensor:
    """The same boxes in another of the `FORMATS`."""
    if in_fmt not in FORMATS or out_fmt not in FORMATS:
        raise ValueError(f"box_convert: the formats are {FORMATS}, got {in_fmt!r} and {out_fmt!r}")
    if in_fmt == out_fmt:
        return boxes.clone()
    first, second = boxes.chunk(2, -1)
    size = second - first if in_fmt == "xyxy" else second
    corner = first - size / 2 if in_fmt == "cxcywh" else first
    if out_fmt == "xyxy":
        return cat([corner, corner + size], -1)
    return cat([corner if out_fmt == "xywh" else corner + size / 2, size], -1)


def _corners(boxes: Tensor) -> tuple[Tensor, ...]:
    if boxes.shape[-1:] != (4,):
        raise ValueError(f"a box is four numbers, got shape {boxes.shape}")
    is_narrow = boxes.dtype.itemsize < 4  # an area would overflow
    return (boxes.to(boxes.dtype.wide) if is_narrow else boxes).chunk(2, -1)


def _area(low: Tensor, high: Tensor) -> Tensor:
    width, height = (high - low).unbind(-1)
    return width * height


def box_area(boxes: Tensor) -> Tensor:
    return _area(*_corners(boxes))


def _areas(boxes1: Tensor, boxes2: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each pair: of their intersection, of their union, and of the box around both."""
    low1, high1 = _corners(boxes1.unsqueeze(-2))
    low2, high2 = _corners(boxes2.unsqueeze(-3))
    start = low1.maximum(low2)
    shared = _area(start, high1.minimum(high2).maximum(start))
    union = _area(low1, high1) + _area(low2, high2) - shared
    return shared, union, _area(low1.minimum(low2), high1.maximum(high2))


def box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """Intersection over union, of each of the first boxes with each of the second."""
    shared, union, _ = _areas(boxes1, boxes2)
    return shared / union


def generalized_box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """`box_iou`, less the empty part of the box around both, so that distance counts too."""
    shared, union, around = _areas(boxes1, boxes2)
    return shared / union - (around - union) / around


def clip_boxes_to_image(boxes: Tensor, size: tuple[int, int]) -> Tensor:
    height, width = size
    return boxes.clamp(boxes.new_zeros(4), boxes.new_tensor([width, height] * 2))


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Non-maximum suppression: best first, the boxes that overlap no better one that was kept."""
    return batched_nms(boxes, scores, scores.new_zeros(scores.shape), iou_threshold)


def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor:
    """`nms`, where a box suppresses only those of its own class in `idxs`."""
    if boxes.shape != (*scores.shape, 4) or scores.ndim != 1:
        raise RuntimeError(f"nms: boxes {boxes.shape} do not fit scores {scores.shape}")
    boxes = boxes.detach()
    left = scores.argsort(descending=True)
    kept = [left[:0]]
    while len(left):
        best = left[:1]
        rest = left[1:]
        kept.append(best.clone())
        overlaps = box_iou(boxes[best], boxes[rest])[0] > iou_threshold
        left = rest[~(overlaps & (idxs[rest] == idxs[best]))]
    return cat(kept)


def masks_to_boxes(masks: Tensor) -> Tensor:
    """The box around the pixels that are not zero, in each mask; or zeros if there are none."""
    if masks.ndim != 3:
        raise ValueError(f"masks_to_boxes: expected (count, height, width), got {masks.shape}")
    firsts = []
    lasts = []
    for across in 1, 2:  # the columns, and then the rows
        is_used = (masks != 0).any(across)
        firsts.append(is_used.argmax(1))
        lasts.append((is_used * positions(is_used, 1)).amax(1))
    return stack(firsts + lasts, 1).float()


class Conv2dNormActivation(nn.Sequential):
    """The three layers in a row. By default it pads so that a stride of 1 keeps the size."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1,
        padding: Any = None, groups: int = 1, norm_layer: Any = nn.BatchNorm2d,
        activation_layer: Any = nn.ReLU,
    ) -> None:  # fmt: skip
        padding = (kernel_size - 1) // 2 if padding is None else padding
        sizes = in_channels, out_channels, kernel_size, stride, padding
        super().__init__(nn.Conv2d(*sizes, groups=groups, bias=norm_layer is None))
        if norm_layer:
            self.append(norm_layer(out_channels))
        if activation_layer:
            self.append(activation_layer(inplace=True))
        self.out_channels = out_channels


class SqueezeExcitation(nn.Module):
    """Scales each channel by a gate that is computed from the means of all (Hu et al., 2018)."""

    def __init__(
        self, input_channels: int, squeeze_channels: int, activation: Any = nn.ReLU,
        scale_activation: Any = nn.Sigmoid,
    ) -> None:  # fmt: skip
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc1 = nn.Conv2d(input_channels, squeeze_channels, 1)
        self.fc2 = nn.Conv2d(squeeze_channels, input_channels, 1)
        self.activation = activation()
        self.scale_activation = scale_activation()

    def forward(self, input: Tensor) -> Tensor:
        squeezed = self.activation(self.fc1(self.avgpool(input)))
        return self.scale_activation(self.fc2(squeezed)) * input


class StochasticDepth(nn.Module):
    """Dropout of a whole residual branch: for each example ("row"), or for the "batch"."""

    _shown = ("p", "mode")

    def __init__(self, p: float, mode: str) -> None:
        if not 0 <= p <= 1 or mode not in ("row", "batch"):
            raise ValueError(f"StochasticDepth: p = {p} or mode = {mode!r} makes no sense")
        self.p = p
        self.mode = mode

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.p:
            return input
        rows = len(input) if self.mode == "row" else 1
        kept = input.new_zeros(rows, *[1] * (input.ndim - 1)).bernoulli_(1 - self.p)
        return input * (kept / (1 - self.p) if self.p < 1 else kept)
