"""Which driver is chosen, and what is advised. Stand-ins play the hardware that is not here."""

import os
import re
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest
from helpers import ROOT, output_of, run_python

import minigrad as mg
from minigrad.core.kernels import read
from minigrad.devices import open_hardware
from minigrad.opencl import drivers
from minigrad.tools.extras import require

CPU, GPU, ACCELERATOR = cl.device_type.CPU, cl.device_type.GPU, cl.device_type.ACCELERATOR


def stand_in(type, platform="", version="OpenCL 3.0", name="", **more):
    platform = SimpleNamespace(name=platform, version=version)
    return SimpleNamespace(type=type, platform=platform, name=name, max_compute_units=0, **more)


def test_the_order_of_devices(monkeypatch):
    best_first = [
        stand_in(GPU, "NVIDIA CUDA", host_unified_memory=False),
        stand_in(CPU, version="OpenCL 3.0 PoCL 3.1+debian"),
        stand_in(CPU, "Intel(R) OpenCL"),
        stand_in(CPU, version="OpenCL 3.0 PoCL 3.0-rc2"),
        stand_in(GPU, "Intel(R) OpenCL", host_unified_memory=True),
        stand_in(ACCELERATOR, "Intel(R) FPGA Emulation Platform for OpenCL(TM)"),
    ]
    driver = SimpleNamespace(get_devices=lambda: best_first[::-1])
    monkeypatch.setattr(drivers.opencl(), "get_platforms", lambda: [driver])
    monkeypatch.setattr(drivers, "_intel_runtime", lambda: "libintelocl.so")
    assert drivers.installed() == best_first
    assert [drivers.is_from_pypi(d) for d in best_first] == [0, 0, 1, 1, 0, 0]
    monkeypatch.setattr(drivers, "_intel_runtime", lambda: None)
    assert not drivers.is_from_pypi(best_first[2])  # then it is the system's


def test_a_gpu_that_will_not_say_where_its_memory_is_counts_as_discrete():
    class Reticent:
        type = GPU

        @property
        def host_unified_memory(self):
            raise cl.LogicError("clGetDeviceInfo failed: INVALID_VALUE")

    assert drivers.sort_of(Reticent()) == "discrete GPU"


@pytest.mark.parametrize(
    ("type", "kind"),
    [(GPU, "GPU"), (CPU, "CPU"), (ACCELERATOR, "accelerator"), (CPU | GPU | ACCELERATOR, "CPU")],
)
def test_only_a_gpu_is_a_gpu(type, kind):
    assert drivers.kind(stand_in(type)) == kind
    assert drivers.is_gpu(stand_in(type)) == (kind == "GPU")


@pytest.mark.parametrize(
    ("platform", "name", "nanoseconds"),
    [("Apple", "Apple M2", 125 / 3), ("Apple", "AMD Radeon Pro", 1), ("PoCL", "Apple M2", 1)],
)
def test_profiling_ticks(platform, name, nanoseconds):
    tick = drivers.seconds_per_tick(stand_in(GPU, platform, name=name))
    assert tick * 1e9 == pytest.approx(nanoseconds)


@pytest.mark.parametrize("others", [[], ["other.so"]])
def test_intels_runtime_joins_the_other_drivers_once(tmp_path, others):
    record = tmp_path / "site/intel_opencl_rt-1.dist-info/RECORD"
    record.parent.mkdir(parents=True)
    record.write_text("../libintelocl.so-gdb.py,,\n../libintelocl.so,,\n")
    library = tmp_path.resolve() / "libintelocl.so"
    library.touch()
    code = """
        import os
        from minigrad.opencl import drivers
        drivers._announce_intel_runtime()
        drivers.opencl()
        print(os.environ["OCL_ICD_FILENAMES"])
    """
    path = os.pathsep.join([str(ROOT), str(tmp_path / "site")])
    listed = output_of(code, PYTHONPATH=path, OCL_ICD_FILENAMES="".join(others) or None)
    assert listed.strip().split(os.pathsep) == [*others, str(library)]


def test_on_windows_intels_runtime_can_find_its_libraries(monkeypatch, tmp_path):
    folder = tmp_path / "Library" / "bin"
    environment = {"PATH": str(folder / "longer")}
    added = []
    with monkeypatch.context() as patch:
        patch.setattr(drivers, "_intel_runtime", lambda: str(folder / "intelocl64.dll"))
        patch.setattr(os, "add_dll_directory", added.append, raising=False)
        patch.setattr(os, "environ", environment)
        patch.setattr(sys, "platform", "win32")
        drivers._announce_intel_runtime()
        drivers._announce_intel_runtime()  # as in a child process
        advice = drivers.advice()
    assert environment == {
        "OCL_ICD_FILENAMES": str(folder / "intelocl64.dll"),
        "PATH": os.pathsep.join([str(folder / "longer"), str(folder)]),
        "CL_CONFIG_TBB_DLL_PATH": str(folder),
    }
    assert str(folder) in added
    assert "Administrator" in advice and "pip install" not in advice


def test_a_build_log_is_no_warning(monkeypatch):
    device, build = mg.device(), cl.Program.build

    def chatty(program, options):
        cl.compiler_output("Compilation started")
        return build(program, options)

    monkeypatch.setattr(cl.Program, "build", chatty)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "idle" in device.compile("kernel void idle(global float *x) {}")
        with pytest.raises(cl.CompilerWarning):  # the user's own programs still warn
            chatty(None, [])


def test_the_doctor_passes_its_warning_options_on(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys, warnings\n"
        "class Warner:\n"
        "    def find_spec(self, name, *rest):\n"
        "        if name == 'pyopencl' and sys.argv[0] == '-c':\n"
        "            warnings.warn('only in the check')\n"
        "sys.meta_path.insert(0, Warner())\n"
    )
    path = os.pathsep.join([str(ROOT), str(tmp_path)])
    done = run_python(None, "-W", "error", "-m", "minigrad", PYTHONPATH=path)
    assert done.returncode == 1 and "only in the check" in done.stdout
    assert "as it should be" in output_of(None, "-W", "error", "-m", "minigrad")


@pytest.mark.parametrize(
    ("system", "machine", "tool", "user", "first", "second"),
    [
        ("linux", "linux-x86_64", "apt-get", 1000, "pip install", "`sudo apt-get install pocl"),
        ("linux", "linux-x86_64", "dnf", 0, "pip install", "`dnf install pocl"),
        ("linux", "linux-aarch64", "pacman", 1000, "conda install", "`sudo pacman -S pocl"),
        ("win32", "win-amd64", "pacman", None, "pip install", "graphics card"),
        ("darwin", "macosx-14.0-arm64", None, 501, "conda install", "conda-forge pyopencl"),
    ],
)
def test_the_advice_fits_the_system(monkeypatch, system, machine, tool, user, first, second):
    with monkeypatch.context() as patch:
        patch.setattr(drivers, "_intel_runtime", lambda: None)
        patch.setattr(drivers.sysconfig, "get_platform", lambda: machine)
        patch.setattr(drivers.shutil, "which", lambda name: name == tool)
        patch.setattr(os, "geteuid", lambda: user, raising=False)
        patch.setattr(sys, "platform", system)
        advice = drivers.advice()
    assert advice.startswith(f"run `{first}") and second in advice
    assert "minigrad" not in advice  # on PyPI, that is another project


@pytest.mark.parametrize("error", ["ImportError", "RuntimeError('cannot load MPI library')"])
def test_the_advice_for_mpi_includes_a_library(tmp_path, error):
    (tmp_path / "mpi4py.py").write_text(f"raise {error}")
    code = "import minigrad.distributed as d; d.DataParallel(None)"
    said = run_python(code, cwd=tmp_path).stderr
    assert "`pip install mpi4py mpich`" in said or "`pip install mpi4py impi-rt`" in said


def test_the_advice_for_a_missing_library():
    with pytest.raises(ImportError, match=r'`pip install absent`, or `pip install ".\[viz\]"`'):
        require("absent.part", "viz")


def test_make_drivers_fails_without_its_driver(tmp_path):
    script = ROOT / "scripts/on_driver.py"
    (tmp_path / "intel_opencl_rt-1.dist-info").mkdir()  # hides a real one, and has no library
    (tmp_path / "intel_opencl_rt-1.dist-info/RECORD").touch()
    hidden = {"OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": None}
    path = os.pathsep.join([str(ROOT), str(tmp_path)])
    done = run_python(None, script, "intel", "-c", "print('ran')", PYTHONPATH=path, **hidden)
    assert done.returncode == 1 and done.stdout == "The intel driver is not installed.\n"


def test_a_driver_that_overrates_itself_gets_no_call_of_512_bits(monkeypatch, float64):
    """On such a driver, a function that math.cl does not replace would crash the process."""
    text = re.sub("//.*", "", read("elementwise") + read("optimizers"))
    own = re.findall(r"(?:static \w+|#define) (\w+)", text)
    called = {*re.findall(r"\b([a-z]\w*)\(", text), *re.findall(r"WHOLE\((\w+), x\);", text)}
    assert called - {*own, "round"} == {*re.findall(r"OF_\w+\((\w\w+)\)", read("tuned/math"))}

    monkeypatch.setattr(drivers, "overrates_itself", lambda _: "PoCL" in mg.device().description)
    x = mg.arange(1, 20, dtype=float64, device=open_hardware("opencl (8)", mg.device().hardware))
    np.testing.assert_allclose((x.sqrt() ** 1.5).numpy(), np.arange(1, 20) ** 0.75)
