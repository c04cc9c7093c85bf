"""Real weights in our ResNet-18. `make pretrained` runs this, since it downloads them.

They are timm's, from the Hugging Face hub, and have the same keys as torchvision's.
"""

import re
import runpy

import matplotlib.cbook
import numpy as np
import pytest
from helpers import ROOT, close, output_of
from huggingface_hub import hf_hub_download
from PIL import Image
from sklearn.datasets import load_digits, load_sample_image

import minigrad as mg
from minigrad.torch.vision import io, models, transforms

EXAMPLE = ROOT / "examples/transfer_learning.py"
WEIGHTS = models.ResNet18_Weights.DEFAULT  # only for its preparation and its classes


@pytest.fixture(scope="module")
def file():
    return hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")


@pytest.fixture
def model(file):
    made = models.resnet18().eval()
    made.load_state_dict(mg.load(file))
    return made


def test_a_portrait_gets_torchvisions_scores(model):
    path = matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    prepare = WEIGHTS.transforms()
    scores = model(mg.stack([prepare(Image.open(path)), prepare(io.read_image(path))])).detach()
    best, classes = scores[0].topk(3)
    names = [WEIGHTS.meta["categories"][i] for i in classes.tolist()]
    assert names == ["suit", "bow tie", "academic gown"]
    close(best, [-1.5800, -1.7917, -2.1407], atol=1e-3)
    assert scores[1].argmax() == classes[0]


def test_grad_cam_finds_the_flower(model):
    flower = Image.fromarray(load_sample_image("flower.jpg")).crop((130, 40, 490, 400))
    picture = Image.new("RGB", (224, 224), "grey")
    picture.paste(flower.resize((112, 112)), (112, 0))
    x = transforms.Normalize(0.45, 0.225)(transforms.ToTensor()(picture))
    _, heat = runpy.run_path(EXAMPLE)["grad_cam"](model, model.layer4, x[None])
    assert heat[..., :112, 112:].sum() > 0.6 * heat.sum()


def test_the_example_learns_from_an_untidy_folder(file, tmp_path):
    turned = Image.Exif()
    turned[0x112] = 3  # upside down
    digits = load_digits()
    for i in np.flatnonzero(np.isin(digits.target, [3, 6, 9]))[:240]:
        (folder := tmp_path / "photos" / str(digits.target[i])).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray((digits.images[i] * 15).astype("u1")).resize((40, 48))
        mode, suffix = [("CMYK", "JPG"), ("P", "png"), ("RGBA", "PNG"), ("L", "jpeg")][i % 4]
        picture.rotate(180).convert(mode).save(folder / f"{i}.{suffix}", exif=turned)
        (folder / f"._{i}.{suffix}").touch()
        (folder / ".DS_Store").touch()
    options = "--weights", file, "--size", "64", "--epochs", "5"
    output = output_of(None, EXAMPLE, "photos", *options, cwd=tmp_path)
    assert int(re.findall(r"(\d+) of 48 right", output)[-1]) >= 36  # chance gives 16
    assert io.read_image(tmp_path / "grad_cam.png").shape == (3, 2 * 66 + 2, 8 * 66 + 2)
