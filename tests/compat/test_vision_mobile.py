"""The small models against torchvision 0.28's numbers, and boxes against geometry."""

import hashlib

import pytest

import minigrad.torch as torch
from minigrad.torch.vision import models, ops


@pytest.fixture(autouse=True)
def _on_numpy():
    torch.set_default_device("numpy")


@pytest.mark.parametrize("name, keys, scores", [
    ("mobilenet_v2", "3c23ccb4", [0.049, 0.001, 0.076]),
    ("mobilenet_v3_small", "3d10f4a6", [0.011, -0.018, 0.015]),
    ("efficientnet_b0", "7b0bf634", [-0.364, 5.11, 9.664]),
    ("squeezenet1_0", "5d2871cb", [0, 0, 0]),  # with this seed, its last ReLU lets nothing through
    ("squeezenet1_1", "3af8fb1e", [0.0591, 0.0003, 0.0211]),
])  # fmt: skip
def test_a_seed_gives_torchvisions_model(name, keys, scores):
    model = models.get_model(name, num_classes=3, dropout=0.0)
    layout = str([(key, tuple(x.shape)) for key, x in model.state_dict().items()])
    assert hashlib.md5(layout.encode()).hexdigest()[:8] == keys
    with torch.no_grad():
        assert model(torch.rand(4, 3, 33, 33))[0].tolist() == pytest.approx(scores, abs=1e-3)


def test_boxes():
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [2, 0, 4, 2], [5, 0, 6, 2]])
    assert ops.box_iou(boxes[:1], boxes)[0].tolist() == pytest.approx([1, 1 / 3, 0, 0])
    assert ops.generalized_box_iou(boxes[:1], boxes[3:]).item() == -0.5
    assert ops.box_convert(boxes, "xyxy", "cxcywh")[1].tolist() == [2, 1, 2, 2]
    assert ops.clip_boxes_to_image(boxes, (1, 3))[2].tolist() == [2, 0, 3, 1]
    masks = torch.zeros(2, 3, 4)
    masks[0, 1:, 1:3] = 1
    assert ops.masks_to_boxes(masks).tolist() == [[1, 1, 2, 2], [0, 0, 0, 0]]


def test_a_suppressed_box_suppresses_no_other():
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [2, 0, 4, 2]])
    scores = torch.tensor([0.7, 0.8, 0.9])
    assert ops.nms(boxes, scores, 0.3).tolist() == [2, 0]
    assert ops.batched_nms(boxes, scores, torch.tensor([0, 0, 1]), 0.3).tolist() == [2, 1]
