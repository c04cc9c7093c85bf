"""Run the chapters as notebooks and render them into site/: `python tutorials/build.py [N ...]`.

The pages need no network and no JavaScript: pictures are embedded and mathematics is MathML. Each
file of the project that a page links to gets a page too. An error in a chapter, or a link from the
course to a file that does not exist, fails the build.
"""

import argparse
import base64
import os
import re
import shutil
import sys
import time
from html import escape
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import jupytext
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbconvert.preprocessors import ExecutePreprocessor
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import find_lexer_class_by_name
from pygments.util import ClassNotFound

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
SITE = ROOT / "site"
CONTENTS = HERE / "README.md"
CHAPTERS = sorted(HERE.glob("[0-9][0-9]_*.py"))
PICTURES = {".png", ".svg", ".jpg", ".gif"}
LANGUAGES = {".py": "python", ".cl": "c", ".cfg": "ini", ".toml": "toml"}
PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="stylesheet" href="{style}">
</head>
<body>
<nav>{links}</nav>
<main>
{body}
</main>
<nav>{links}</nav>
</body>
</html>
"""


class ThisInterpreter(AsyncKernelManager):
    """With no folders to search, the only kernel is ipykernel's own, which is sys.executable."""

    def __init__(self, **options):
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)


def execute(chapter):
    notebook = jupytext.read(chapter, fmt="py:percent")
    runner = ExecutePreprocessor(
        kernel_name="python3", kernel_manager_class=ThisInterpreter, timeout=900
    )
    runner.extra_arguments = ["--log-level=ERROR"]
    runner.coalesce_streams = True
    runner.preprocess(notebook, {"metadata": {"path": str(HERE)}})
    return notebook


def place_of(source):
    """Where in the site a file of the project is shown."""
    if source in (CONTENTS, HERE):
        return SITE / "index.html"
    if source in CHAPTERS:
        return SITE / f"{source.stem}.html"
    place = SITE / "source" / source.relative_to(ROOT)
    if source.is_dir():
        return place / "index.html"
    return place if source.suffix in PICTURES else place.with_name(f"{place.name}.html")


def code(text, language, *, numbered=False):
    try:
        lexer = find_lexer_class_by_name(language or "text")()
    except ClassNotFound:
        return code(text, "text")
    options = {"linenos": "inline", "lineanchors": "L"} if numbered else {}
    return highlight(text, lexer, HtmlFormatter(cssclass="code", **options))


def mathematics(latex, options):
    mathml = convert(latex, display="block" if options["display_mode"] else "inline")
    # The converter leaves out the spaces around ±, and the one in "log p".
    mathml = mathml.replace("<mi>&#x000B1;</mi>", "<mo>&#x000B1;</mo>")
    return re.sub(r"(<mi>[a-z]{2,}</mi>)(?=<m[in]>)", r'\1<mspace width="0.17em"></mspace>', mathml)


def without_colours(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def output_html(output):
    data = output.get("data", {})
    if "image/svg+xml" in data:
        picture = (
            "image/svg+xml;base64," + base64.b64encode(data["image/svg+xml"].encode()).decode()
        )
    elif "image/png" in data:
        picture = "image/png;base64," + data["image/png"].strip()
    else:
        text = without_colours(output.get("text") or data.get("text/plain", ""))
        return f'<pre class="output">{escape(text.replace(f"{ROOT}{os.sep}", "").rstrip())}</pre>'
    return f'<figure><img src="data:{picture}" alt="The picture drawn by the code above"></figure>'


MARKDOWN = MarkdownIt("commonmark").enable("table")
MARKDOWN.use(dollarmath_plugin, renderer=mathematics, double_inline=True, allow_labels=False)
MARKDOWN.use(anchors_plugin, max_level=4)
MARKDOWN.add_render_rule(
    "fence", lambda _, tokens, i, *rest: code(tokens[i].content, tokens[i].info.strip())
)


class Page:
    """The page for one file. It notes the files that it links to, and the links that are broken."""

    def __init__(self, source):
        self.source, self.place = source, place_of(source)
        self.linked, self.broken = set(), []

    def address_of(self, place):
        return quote(Path(os.path.relpath(place, self.place.parent)).as_posix())

    def relink(self, address):
        parts = urlsplit(address)
        if parts.scheme or parts.netloc or not parts.path:
            return address
        target = (self.source.parent / unquote(parts.path)).resolve()
        if not target.exists() or not target.is_relative_to(ROOT):
            self.broken.append(address)
            return address
        self.linked.add(target)
        fragment = re.sub(r"^L(\d+).*", r"L-\1", parts.fragment)  # pygments' name for a line
        return self.address_of(place_of(target)) + (f"#{fragment}" if fragment else "")

    def prose(self, markdown):
        return re.sub(
            r'(<(?:a|img) [^>]*?(?:href|src)=")([^"]*)',
            lambda found: found[1] + self.relink(found[2]),
            MARKDOWN.render(markdown),
        )

    def link(self, source, text):
        return f'<a href="{self.address_of(place_of(source))}">{escape(text)}</a>'

    def write(self, title, body):
        before = after = ""
        if self.source in CHAPTERS:
            i = CHAPTERS.index(self.source)
            if i > 0:
                before = self.link(CHAPTERS[i - 1], f"← {title_of(CHAPTERS[i - 1])}")
            if i + 1 < len(CHAPTERS):
                after = self.link(CHAPTERS[i + 1], f"{title_of(CHAPTERS[i + 1])} →")
        elif self.source == CONTENTS:
            after = self.link(CHAPTERS[0], f"{title_of(CHAPTERS[0])} →")
        links = "".join(f"<span>{x}</span>" for x in (before, self.link(HERE, "Contents"), after))
        style = self.address_of(SITE / "style.css")
        page = PAGE.format(title=escape(title), style=style, links=links, body=body)
        self.place.write_text(page, encoding="utf-8")

    def build(self):
        source, name = self.source, self.source.relative_to(ROOT).as_posix()
        self.place.parent.mkdir(parents=True, exist_ok=True)
        if source in CHAPTERS:
            self.place.unlink(missing_ok=True)  # so that a failure leaves no stale page
            self.write(title_of(source), "\n".join(map(self.cell, execute(source).cells)))
        elif source.suffix in PICTURES:
            shutil.copyfile(source, self.place)
        elif source.is_dir():
            files = sorted(x for x in source.iterdir() if x.suffix in (*LANGUAGES, ".md"))
            self.linked.update(files)
            items = "".join(f"<li>{self.link(x, x.name)}</li>" for x in files)
            self.write(name, f"<h1>{escape(name)}/</h1><ul>{items}</ul>")
        elif source.suffix == ".md":
            self.write(title_of(source), self.prose(source.read_text(encoding="utf-8")))
        else:
            text = source.read_text(encoding="utf-8", errors="replace")
            listing = code(text, LANGUAGES.get(source.suffix), numbered=True)
            self.write(name, f"<h1>{escape(name)}</h1>{listing}")

    def cell(self, cell):
        if cell.cell_type != "code":
            return self.prose(cell.source)
        return code(cell.source, "python") + "".join(map(output_html, cell.outputs))


def title_of(source):
    heading = re.search(r"^(?:# )?# (?!%%)(.+)", source.read_text(encoding="utf-8"), re.MULTILINE)
    return heading[1] if heading else source.name


def main():
    numbered = {int(chapter.name[:2]): chapter for chapter in CHAPTERS}
    parser = argparse.ArgumentParser(description="Run the course and render it into site/.")
    parser.add_argument("chapters", type=int, nargs="*", metavar="N", help="default: all")
    chosen = parser.parse_args().chapters or numbered
    if unknown := set(chosen) - set(numbered):
        parser.error(f"there is no chapter {min(unknown)}; choose from {list(numbered)}")

    SITE.mkdir(exist_ok=True)
    style = (HERE / "style.css").read_text(encoding="utf-8")
    colours = HtmlFormatter(style="default").get_token_style_defs(".code")
    (SITE / "style.css").write_text(style + "\n".join(colours), encoding="utf-8")

    to_build, seen, failed = [CONTENTS, *map(numbered.get, chosen)], {HERE, CONTENTS, *CHAPTERS}, []
    while to_build:
        page, start = Page(to_build.pop(0)), time.perf_counter()
        name = page.source.relative_to(ROOT).as_posix()
        try:
            page.build()
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            print(f"{name} failed:\n{without_colours(str(error))}", file=sys.stderr)
            failed.append(name)
            continue
        if page.source in CHAPTERS:
            print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)
        if page.broken:
            print(f"{name} has broken links: {', '.join(page.broken)}", file=sys.stderr)
            if page.source.parent == HERE:
                failed.append(name)
        to_build += sorted(page.linked - seen)
        seen |= page.linked
    if failed:
        return f"failed: {', '.join(failed)}"
    print(f"Open {SITE / 'index.html'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
