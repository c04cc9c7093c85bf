"""Tune a ResNet-18 that knows ImageNet on your own pictures, and draw where it looks (Grad-CAM).

python examples/transfer_learning.py photos    # which holds a folder for each class

The first run downloads torchvision's weights, 45 MB. It needs the `vision` extra.
"""

import argparse
from pathlib import Path

from PIL import ImageOps

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F
from minigrad.torch.vision import datasets, io, models, transforms, utils
from minigrad.utils.data import DataLoader, Subset

MEAN = [0.485, 0.456, 0.406]  # of ImageNet's pixels, which the weights expect
STD = [0.229, 0.224, 0.225]
HELD_OUT = 0.2  # the share of the pictures that is kept for the test
SHOWN = 8


def upright(path):
    """A phone stores its photos as the sensor saw them, with a note on how to turn them."""
    with io.open_picture(path) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def is_picture(path):
    return datasets.folder.is_image_file(path) and not Path(path).name.startswith(".")


def split(folder, size):
    """Pictures to train on, which vary, pictures to test on, and the names of the classes."""

    def pictures(*steps):
        prepare = transforms.Compose([*steps, transforms.ToTensor()])
        return datasets.ImageFolder(folder, prepare, loader=upright, is_valid_file=is_picture)

    crop = transforms.RandomResizedCrop(size, scale=(0.5, 1))
    varied = pictures(crop, transforms.RandomHorizontalFlip())
    plain = pictures(transforms.Resize(size), transforms.CenterCrop(size))
    if len(plain.classes) < 2:
        raise FileNotFoundError(f"{folder} needs a folder for each of two classes or more")
    order = mg.randperm(len(plain)).tolist()
    count = max(1, round(HELD_OUT * len(order)))
    return Subset(varied, order[count:]), Subset(plain, order[:count]), plain.classes


def pretrained(weights_file, classes):
    """The early layers find edges and textures in any picture, so only the last ones learn."""
    network = models.resnet18(weights=None if weights_file else "DEFAULT")
    if weights_file:
        network.load_state_dict(mg.load(weights_file))
    network.requires_grad_(False)
    network.layer4.requires_grad_(True)
    network.fc = nn.Linear(network.fc.in_features, classes)
    return network


def grad_cam(model, layer, images):
    """The predicted classes, and for each picture a map from 0 to 1 of what spoke for its class.

    A channel of `layer` counts by the mean gradient of that class's score (Selvaraju et al., 2017).
    """
    seen = []
    hook = layer.register_forward_hook(lambda module, inputs, output: seen.append(output))
    scores, predicted = model(images).max(1)
    hook.remove()
    (features,) = seen
    (gradient,) = mg.autograd.grad(scores.sum(), features)
    importance = gradient.mean((2, 3), keepdim=True)
    heat = (importance * features.detach()).sum(1, keepdim=True).relu()
    heat = F.interpolate(heat, images.shape[2:], mode="bilinear")
    return predicted, heat / heat.amax((2, 3), keepdim=True).clamp(min=1e-12)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--weights", type=Path, help="a ResNet-18's state dict, to start from")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--size", type=int, default=224, help="of the pictures, in pixels")
    parser.add_argument("--out", type=Path, default=Path("grad_cam.png"))
    given = parser.parse_args()

    mg.manual_seed(0)
    train, test, classes = split(given.folder, given.size)
    network = pretrained(given.weights, len(classes))
    # A few pictures would spoil batch norm's statistics, so the model stays in eval mode.
    model = nn.Sequential(transforms.Normalize(MEAN, STD), network).eval()
    gently = {"params": network.layer4.parameters(), "lr": 1e-4}
    optimizer = mg.optim.Adam([gently, {"params": network.fc.parameters(), "lr": 1e-3}])

    for epoch in range(1, given.epochs + 1):
        total = 0
        for images, labels in DataLoader(train, batch_size=16, shuffle=True):
            loss = F.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(labels)
        with mg.no_grad():
            right = sum((model(x).argmax(1) == y).sum().item() for x, y in DataLoader(test, 16))
        print(f"epoch {epoch}: loss {total / len(train):.3f}, {right} of {len(test)} right")

    images, _ = next(iter(DataLoader(test, SHOWN)))
    predicted, heat = grad_cam(model, network.layer4, images)
    lit = images * (0.15 + 0.85 * heat)
    utils.save_image(mg.cat([images, lit]), given.out, nrow=len(images))
    print(f"{given.out} shows why it says:", ", ".join(classes[i] for i in predicted.tolist()))


if __name__ == "__main__":
    try:
        main()
    except OSError as error:  # of a folder, a picture or the download
        raise SystemExit(error) from None
