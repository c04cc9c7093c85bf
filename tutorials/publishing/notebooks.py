"""Run a chapter as a notebook, and keep its outputs for as long as its code stays the same."""

import subprocess

import jupytext
import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbconvert.preprocessors import ExecutePreprocessor

from .contents import COURSE

RUNS = COURSE / "output" / "runs"
FAILURES = CellExecutionError, CellTimeoutError, DeadKernelError


class ThisInterpreter(AsyncKernelManager):
    """With no folders to search, the only kernel is ipykernel's own, which is sys.executable."""

    def __init__(self, **options):
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)

    async def start_kernel(self, **options):
        # The cells' errors reach us as messages. What the kernel writes here is a mere echo.
        await super().start_kernel(**options, stderr=subprocess.DEVNULL)


def execute(chapter):
    notebook = jupytext.read(chapter, fmt="py:percent")
    runner = ExecutePreprocessor(
        kernel_name="python3", kernel_manager_class=ThisInterpreter, timeout=900
    )
    runner.coalesce_streams = True
    runner.preprocess(notebook, {"metadata": {"path": str(chapter.parent)}})
    return notebook


def run(chapter):
    saved = RUNS / f"{chapter.stem}.ipynb"
    saved.unlink(missing_ok=True)  # so that a failure leaves no stale outputs
    notebook = execute(chapter)
    RUNS.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, saved)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def with_outputs(chapter):
    """The chapter's cells, and whether they have the outputs of a run."""
    notebook, saved = jupytext.read(chapter, fmt="py:percent"), RUNS / f"{chapter.stem}.ipynb"
    now, then = code_cells(notebook), code_cells(nbformat.read(saved, 4)) if saved.exists() else []
    if [cell.source for cell in now] != [cell.source for cell in then]:
        return notebook.cells, False
    for cell, earlier in zip(now, then):
        cell.outputs, cell.execution_count = earlier.outputs, earlier.execution_count
    return notebook.cells, True
