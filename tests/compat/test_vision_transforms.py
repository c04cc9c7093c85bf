"""Transforms give the numbers that torchvision 0.28 gave for the same seed, and have gradients."""

import pickle
import random

import numpy as np
import pytest
from helpers import close

import minigrad as mg
from minigrad import nn
from minigrad.torch.vision import transforms as T

Image = pytest.importorskip("PIL.Image")

PIXELS = (np.arange(2 * 3 * 15 * 19) ** 2 % 211 + 20).astype("u1").reshape(2, 3, 15, 19)
KINDS = "picture", "bytes", "batch"


def made(library, transforms, code):
    names = {"I": transforms.InterpolationMode, "F": transforms.functional, "torch": library}
    return eval(code, vars(transforms) | names)


def fingerprint(library, transforms, code, kind):
    """A sum in which every pixel of several draws has its own weight, and the next draw counts."""
    img = {
        "picture": Image.fromarray(PIXELS[0].transpose(1, 2, 0)),
        "bytes": library.tensor(PIXELS[0]),
        "batch": library.tensor(PIXELS / np.float32(255)),
    }[kind]
    transform = made(library, transforms, code)
    library.manual_seed(1)
    random.seed(1)
    outputs = [np.ravel(transform(img)) for _ in range(40 if "Augment" in code else 4)]
    values = np.concatenate(outputs) / (1 if kind == "batch" else 255)
    return values @ np.sin(np.arange(len(values)) ** 2) + library.rand(1).item()


# For each of KINDS. None: it is refused, or torchvision rounds some bytes the other way.
FINGERPRINTS = {
    "Resize(7)": (2.5699, 5.4503, 1.7917),
    "Resize(12, max_size=13)": (-6.2180, -0.9203, -7.8558),
    "Resize((31, 8), I.BICUBIC)": (11.0765, 6.0811, 7.7521),
    "Resize(6, I.LANCZOS)": (0.8416, None, None),
    "Resize(8, antialias=False)": (-1.4887, -3.7260, -10.5331),
    "Resize((7, 40), I.NEAREST_EXACT)": (-12.9317, 2.8941, -3.2185),
    "CenterCrop((18, 6))": (-1.6258, 2.4560, -2.3030),
    "Pad((1, 2), fill=1)": (-17.5492, 8.6010, -3.9258),
    "Pad((1, 2, 3, 4), padding_mode='symmetric')": (-2.6376, -20.4198, -15.0114),
    "Pad((-2, 3), padding_mode='edge')": (16.1140, 5.0766, -3.5962),
    "FiveCrop(4)": (7.5093, 1.0668, -4.2485),
    "TenCrop((4, 5), vertical_flip=True)": (13.3164, 9.8442, 0.3713),
    "Grayscale(3)": (-6.7945, 3.0808, 11.1304),
    "RandomCrop((15, 9))": (8.3702, 18.3942, -8.9682),
    "RandomCrop(20, 1, pad_if_needed=True)": (-28.4952, -11.5162, 25.6737),
    "RandomResizedCrop(7)": (-1.0594, 5.1689, 4.8200),
    "RandomRotation(40)": (-21.1298, -3.6551, 16.7228),
    "RandomRotation(40, I.BILINEAR, True, (3, 9), 1)": (7.5211, 19.0830, 3.8079),
    "RandomAffine(30, (0.2, 0.1), (0.7, 1.3), (-9, 9, -20, 5))": (-9.2553, -12.4849, 5.8055),
    "RandomAffine(0, shear=9, fill=(1, 0, 1), center=(4, 5))": (-0.6233, 12.9638, 16.9938),
    "RandomPerspective()": (7.8309, 6.1818, 33.4368),
    "ColorJitter(0.4, 0.4, 0.4, 0.2)": (-1.3378, -0.3379, 21.7108),
    "RandomGrayscale(0.5)": (1.4140, -7.5759, 19.8806),
    "RandomInvert()": (4.5440, -13.9948, 23.6187),
    "RandomPosterize(3)": (-0.4297, 0.8194, None),
    "RandomSolarize(0.6)": (4.5440, -13.9948, 27.5382),
    "RandomAdjustSharpness(2.5)": (-4.9680, -0.9071, 28.3358),
    "RandomAutocontrast()": (-2.2298, 1.2589, 27.2894),
    "RandomEqualize()": (-3.5765, 1.5091, None),
    "GaussianBlur((3, 5))": (-4.4309, None, 6.5280),
    "RandomErasing()": (None, -6.8715, 21.0142),
    "RandomErasing(1, value=(1, 0, 1))": (None, -8.9863, 46.0119),
    "RandomApply([Pad(1), RandomCrop(5)])": (3.6587, 6.8831, 15.9571),
    "RandomChoice([Pad(1), Pad(2), Pad(3)], [3, 2, 1])": (8.6945, 13.7824, 9.3802),
    "RandomOrder([Pad(1), RandomCrop(9)])": (11.6769, 6.7421, -9.7236),
    "TrivialAugmentWide()": (-58.3618, -7.3904, None),
    "RandAugment()": (-50.0040, -28.8804, None),
    "AutoAugment()": (-18.1604, -52.4860, None),
    "AutoAugment(AutoAugmentPolicy.CIFAR10)": (-88.5383, -62.4025, None),
    "lambda x: F.adjust_gamma(x, 0.6, 1.1)": (-3.0103, -0.5768, 28.1878),
    "lambda x: F.crop(x, -3, 12, 10, 12)": (8.5857, -5.2939, -2.7125),
    "lambda x: F.affine(x, 20, [2, 3], 1.2, 5)": (-4.5525, 3.4492, 8.2853),
    "lambda x: F.gaussian_blur(x, 5)": (-1.7235, -3.2776, 5.3750),
    "lambda x: F.resized_crop(x, 2, 3, 10, 12, [7, 7])": (-3.6499, -1.9257, 1.3961),
    "v2.RandomCrop((15, 9))": (-5.0920, 13.5368, -8.6668),
    "v2.RandomChoice([Pad(1), Pad(2), Pad(3)], [3, 2, 1])": (9.3254, 1.5019, 11.2372),
    "v2.RandomOrder([Pad(1), RandomCrop(9)])": (-6.2662, None, -10.8855),
    "v2.RandomRotation((90, 90), expand=True)": (-8.6440, -10.4947, -6.8530),
    "v2.RandomErasing(1)": (-13.8509, -9.0218, 30.5018),
    "v2.Pad(1, (1, 0, 1))": (9.7202, 1.9317, 20.4619),
    "v2.GaussianNoise()": (None, None, 19.1555),
    "v2.TrivialAugmentWide()": (-96.0710, None, 77.2353),
    "v2.RandAugment()": (-26.3902, None, 88.9353),
    "v2.AutoAugment()": (-57.3947, None, 30.2468),
    "lambda x: v2.MixUp(alpha=0.4)(x, torch.eye(2))[0]": (None, None, 27.5611),
    "lambda x: v2.CutMix()(x, torch.eye(2))[0]": (None, None, 29.2702),
    "lambda x: v2.CutMix()(x, torch.eye(2))[1]": (None, None, 0.5046),
}


@pytest.mark.parametrize("code", FINGERPRINTS)
def test_a_seed_gives_torchvisions_numbers(code):
    mg.set_default_device("numpy")
    for kind, expected in zip(KINDS, FINGERPRINTS[code], strict=True):
        if expected is not None:  # one level of one pixel weighs up to 0.004
            assert fingerprint(mg, T, code, kind) == pytest.approx(expected, abs=1e-3), kind


@pytest.mark.parametrize("code", ["Resize(7)", "RandomPerspective()", "GaussianBlur((3, 5))"])
def test_kernels_give_them_too(code):
    assert fingerprint(mg, T, code, "batch") == pytest.approx(FINGERPRINTS[code][2], abs=1e-3)


@pytest.mark.parametrize("code", [
    "Resize((2, 7), I.BICUBIC)", "RandomResizedCrop(3)", "RandomCrop(4, 2, padding_mode='edge')",
    "RandomAffine(30, (0.2, 0.2), interpolation=I.BILINEAR, fill=1)", "RandomPerspective(p=1)",
    "ColorJitter(0.2, 0.2, 0.2)", "GaussianBlur(3)", "RandomErasing(1)", "RandomAutocontrast(0.9)",
    "RandomAdjustSharpness(0.5, 1)", "Normalize([0.1, 0.2, 0.3], [2])",
])  # fmt: skip
def test_gradients(code):
    mg.set_default_device("numpy")
    transform = made(mg, T, code)
    x = 0.3 + 0.4 * mg.rand(3, 3, 4, dtype=mg.float64)

    def seeded(x):
        mg.manual_seed(2)
        return transform(x)

    assert mg.autograd.gradcheck(seeded, [x.requires_grad_()])


def test_the_gradient_of_a_turn_of_hue():
    mg.set_default_device("numpy")
    red = mg.tensor([0.9, 0.3, 0.1], requires_grad=True)
    T.functional.adjust_hue(red.view(3, 1, 1), 1 / 3).flatten().backward(mg.tensor([1.0, 2, 3]))
    close(red.grad, [2, 3, 1], atol=1e-5)  # a third of a turn hands each channel on to the next


def test_transforms_are_layers_and_download_nothing():
    mean = mg.tensor([0.5])
    steps = nn.Sequential(T.RandomHorizontalFlip(1), T.Resize(7), T.Normalize(mean, [2]))
    assert not steps.state_dict()
    x = mg.tensor(PIXELS / np.float32(255))
    with mg.trace() as t:
        y = pickle.loads(pickle.dumps(steps[:2]))(x)
    assert "download" not in [launch.kernel for launch in t.launches]
    close(steps(x), (y.numpy() - 0.5) / 2)
    assert repr(T.Compose([T.Normalize(0, 1)])) == "Compose(\n    Normalize(mean=0, std=1)\n)"


def test_a_picture_and_its_mask_can_share_a_draw():
    numbers = Image.fromarray(np.arange(20, dtype="u1").reshape(4, 5))
    top, left, *size = T.RandomCrop.get_params(numbers, (2, 3))
    assert size == [2, 3]
    assert T.functional.crop(numbers, top, left, *size).getpixel((0, 0)) == 5 * top + left


def test_a_mask_of_booleans_and_a_size_in_floats():
    mg.set_default_device("numpy")
    mask = T.Resize((1, 4), T.InterpolationMode.NEAREST)(mg.tensor([[[True, False]]]))
    assert mask.tolist() == [[[True, True, False, False]]]
    assert T.RandomCrop(8 / 2).size == (4, 4)


def test_a_palette_survives_padding():
    picture = Image.fromarray(PIXELS[0].transpose(1, 2, 0)).quantize(9)
    pad = T.Pad(2, padding_mode="reflect")
    assert pad(picture).convert("RGB") == pad(picture.convert("RGB"))


def test_v2_hands_labels_on():
    mg.set_default_device("numpy")
    v2 = T.v2
    mix = v2.RandomChoice([v2.MixUp(num_classes=3), v2.CutMix(num_classes=3)])
    steps = v2.Compose([v2.ToTensor(), v2.ToDtype(mg.float32, scale=True), v2.CenterCrop(4), mix])
    images, labels = steps(mg.tensor(PIXELS), mg.tensor([0, 2]))
    assert images.shape == (2, 3, 4, 4)
    close(labels.sum(0), [1, 0, 1])
    assert v2.Grayscale(3)(mg.ones(1, 2, 2), "cat")[0].shape == (3, 2, 2)
