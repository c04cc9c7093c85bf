"""The docs are true: their code runs, their links lead somewhere, and the API is as listed."""

import re
import runpy

import pytest
from helpers import ROOT, output_of

import minigrad as mg
from minigrad.core.elementwise import mul
from minigrad.core.kernels import map_source, read

PAGES = [ROOT / "README.md", ROOT / "tutorials/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(code_of, PAGES)], ids=lambda page: page.name)
def test_the_code_of_a_page_runs_from_top_to_bottom(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join([*code_of(page), "print('reached the end')"]), "utf-8")
    assert output_of(None, script, cwd=tmp_path).endswith("reached the end\n")


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_public_names_and_signatures_are_those_of_the_reference():
    """Released names must keep working. Regenerate the page only to add to them."""
    script = runpy.run_path(str(ROOT / "scripts/api_reference.py"))
    assert script["page"]().splitlines() == script["PAGE"].read_text("utf-8").splitlines()


def test_the_kernel_that_the_docs_show_is_the_one_that_is_generated():
    shown = re.search(r"```c\n(.*?)\n\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
    assert shown[1] in read("elementwise")
    assert map_source(read("map"), mul.value, [mg.float32], [mg.float32] * 2).endswith(shown[2])
