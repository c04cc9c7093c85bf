# The suite on three systems, each with the driver that docs/devices.md names for it.
# The tests ask for OpenCL by name, so they fail where the driver does not work.
name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: sudo apt-get update && sudo apt-get install -y pocl-opencl-icd binutils graphviz
      - run: python -m pip install --editable ".[test]"
      - run: python -m minigrad
      - run: python -m pytest -q -n 2
      - run: MINIGRAD_KERNELS=plain python -m pytest -q -n 2 tests/ops tests/test_programs.py

  macos:
    runs-on: macos-latest
    timeout-minutes: 90
    defaults:
      run:
        shell: bash -el {0}  # a login shell, which activates conda's environment
    steps:
      - uses: actions/checkout@v5
      - uses: conda-incubator/setup-miniconda@v3
        with:
          miniforge-version: latest
          python-version: "3.12"
      - run: conda install --yes -c conda-forge pyopencl pocl-cpu graphviz
      - run: python -m pip install --editable ".[test]"
      - run: python -m minigrad
      - run: python -m pytest -q -n 2

  windows:
    runs-on: windows-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install --editable ".[intel,test,dot]"
      # A runner is an Administrator, for whom the loader finds drivers only in the registry.
      - run: reg add HKLM\SOFTWARE\Khronos\OpenCL\Vendors /v "$env:pythonLocation\Library\bin\intelocl64.dll" /t REG_DWORD /d 0 /f
      - run: python -m minigrad
      - run: python -m pytest -q -n 2
