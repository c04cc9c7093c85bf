"""`python -m minigrad run`, on scripts that were written for PyTorch."""

import os
import struct
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, environment, output_of, run_python

SCRIPTS = sorted(Path(__file__).with_name("scripts").glob("*.py"))


def run(folder, code, *options, args=()):
    (folder / "train.py").write_text(code)
    return run_python(None, "-m", "minigrad", "run", *options, folder / "train.py", *args)


def write_pictures(folder):
    """In Fashion-MNIST's format. The class says which rows are bright."""
    folder.mkdir(parents=True)
    labels = np.arange(300, dtype="u1") % 10
    noise = np.random.default_rng(0).integers(100, size=(300, 28, 28), dtype="u1")
    pixels = noise + np.uint8(150) * (np.arange(28)[:, None] // 3 == labels[:, None, None])
    for part in ("train", "t10k"):
        for name, data in (("images-idx3", pixels), ("labels-idx1", labels)):
            header = struct.pack(f">{data.ndim + 1}i", 0x800 + data.ndim, *data.shape)
            (folder / f"{part}-{name}-ubyte").write_bytes(header + data.tobytes())


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_script_learns_here_as_it_does_under_pytorch(script, tmp_path):
    """Each ends by asserting that it has learnt."""
    write_pictures(tmp_path / "data/FashionMNIST/raw")
    args = ["--limit", "200"] if "fashion" in script.name else []
    assert output_of(None, "-m", "minigrad", "run", script, *args, cwd=tmp_path)
    if find_spec("torch") and "torchvision" not in script.read_text():
        assert output_of(None, script, *args, cwd=tmp_path)


def test_every_module_sees_minigrad_and_the_script_its_own_arguments(tmp_path):
    (tmp_path / "model.py").write_text(
        "import torch.nn.functional as F, torch.onnx, torch.nn.parallel, torch.distributed\n"
        "from torch.utils.data.sampler import RandomSampler\n"
        "from torch.optim.lr_scheduler import StepLR\n"
        "from torchvision.transforms import v2\n"
    )
    code = (
        "import sys, torch, model\n"
        "print(__name__, sys.argv[1:], model.F.relu(torch.ones(1).cpu()).device.type)\n"
        "sys.exit(3)"
    )
    done = run(tmp_path, code, args=["--trace", "x"])
    assert (done.stdout, done.returncode) == ("__main__ ['--trace', 'x'] opencl\n", 3)


SHOW = """\
import sys, __main__, traceback
names = ("__name__", "__file__", "__package__", "__doc__")
print([globals().get(name) for name in names], sorted(globals()), vars(__main__) is globals())
print(sys.argv, sys.path, __debug__, len(traceback.extract_stack()))
"""
LATE = """\
import atexit, pickle, threading
class Net: pass
def save(): print(len(pickle.dumps(Net())))
atexit.register(save)
threading.Thread(target=lambda: threading.main_thread().join() or save()).start()
raise KeyboardInterrupt
"""
FILES = {
    "show.py": SHOW + "1 / 0",
    "late.py": LATE,
    "broken.py": "def",
    "app/__init__.py": "",
    "app/__main__.py": SHOW + "sys.exit('stopped')",
    "site/sitecustomize.py": "import atexit; atexit.register(print, 'mine')",
}


@pytest.mark.parametrize(
    "words",
    ["show.py -m --trace -- x", "late.py", "broken.py", "absent.py", "app", "-m app -h", "- x"],
)
def test_run_does_what_python_does(words, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    env = environment(PYTHONPATH=os.pathsep.join(["site", str(ROOT)]))

    def outcome(*launcher):
        command = [sys.executable, "-O", *launcher, *words.split()]
        done = subprocess.run(
            command, input=SHOW, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300
        )
        return done.returncode, done.stdout, done.stderr

    assert outcome("-m", "minigrad", "run") == outcome()


def test_children_get_minigrad_but_make_no_report(tmp_path):
    code = (
        "import multiprocessing, subprocess, sys, torch\n"
        "def double(x): return torch.__version__, x * 2\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        version, x = pool.apply(double, [torch.ones(())])\n"
        "    print(version, x.item(), flush=True)\n"
        "    subprocess.run([sys.executable, '-c', 'import torch; print(torch.__version__)'])"
    )
    said = run(tmp_path, code, "--trace").stdout
    assert said.split()[:3] == ["2.13.0+minigrad", "2.0", "2.13.0+minigrad"]
    assert said.count("The run peaked") == 1


@pytest.mark.parametrize(
    "words, says",
    [("-m minigrad run a.ipynb", "a.ipynb is a notebook"), ("-E -m minigrad run a.py", "-E")],
)
def test_what_cannot_be_run_is_refused_by_name(words, says):
    done = run_python(None, *words.split(), cwd=ROOT)
    assert done.returncode == 2 and says in done.stderr.splitlines()[-1]


def test_a_report_and_a_picture_of_where_the_bytes_went(tmp_path):
    step = "torch.ones(9, requires_grad=True).tanh().sum().backward()"
    code = f"import torch\nfor _ in range(4000):\n    {step}"
    done = run(tmp_path, code, "--trace", "--picture", tmp_path / "memory.png")
    assert done.stdout.startswith("\nThe slowest line is train.py:3")
    assert "This stops at event 50,0" in done.stdout and "tanh at train.py:3" in done.stdout
    assert (tmp_path / "memory.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("code", ["from torch.nn import Conv3d", "import torch.nn.Conv3d"])
def test_a_missing_import_names_the_nearest(code, tmp_path):
    assert "no torch.nn.Conv3d; the nearest is" in run(tmp_path, code).stderr.splitlines()[-1]


def test_importing_claims_no_name_but_the_notebook_extension_does():
    code = """
        import sys, minigrad, minigrad.torch
        print("torch" in sys.modules)
        minigrad.load_ipython_extension(None)
        import torch
        print(torch is minigrad.torch)
    """
    assert output_of(code).split() == ["False", "True"]


def test_without_it_too_the_cpu_runs_the_kernels_and_nothing_is_said():
    code = "import minigrad as mg; x = mg.ones(300, 300, device='cpu'); print((x @ x).device.type)"
    done = run_python(code)
    assert (done.stdout, done.stderr) == ("opencl\n", "")
