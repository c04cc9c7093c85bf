"""The pages of the site: one for each chapter and guide, and for each file that they link to."""

import os
import re
import shutil
from html import escape
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from pygments.formatters import HtmlFormatter

from .contents import CHAPTERS, CONTENTS, COURSE, DOWNLOADING, GUIDES, ROOT, short_name, title_of
from .markup import MARKDOWN, cell_html, code
from .notebooks import with_outputs

SITE = ROOT / "site"
PICTURES = {".png", ".svg", ".jpg", ".gif"}
LANGUAGES = {".py": "python", ".cl": "c", ".cfg": "ini", ".toml": "toml"}
NOT_DOWNLOADED = (
    "This page has no outputs: the chapter downloads a model, so `make tutorials` does not run it. "
    "`make gpt2-chapter` does, and fills them in."
)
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


def place_of(source):
    """Where in the site a file of the project is shown."""
    if source.is_dir() and source / "README.md" in GUIDES:
        source = source / "README.md"
    if source in CHAPTERS or source in GUIDES:
        name = "index" if source.name == "README.md" else source.stem
        return SITE / source.parent.relative_to(COURSE) / f"{name}.html"
    place = SITE / "source" / source.relative_to(ROOT)
    if source.is_dir():
        return place / "index.html"
    return place if source.suffix in PICTURES else place.with_name(f"{place.name}.html")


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
        links = "".join(f"<span>{x}</span>" for x in (before, self.link(COURSE, "Contents"), after))
        style = self.address_of(SITE / "style.css")
        page = PAGE.format(title=escape(title), style=style, links=links, body=body)
        self.place.write_text(page, encoding="utf-8")

    def build(self):
        source, name = self.source, self.source.relative_to(ROOT).as_posix()
        self.place.parent.mkdir(parents=True, exist_ok=True)
        if source in CHAPTERS:
            self.write(title_of(source), self.chapter())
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

    def chapter(self):
        cells, has_run = with_outputs(self.source)
        parts = [cell_html(c) if c.cell_type == "code" else self.prose(c.source) for c in cells]
        if not has_run:
            command = f"python tutorials/build.py {short_name(self.source)}"
            notice = f"This page has no outputs, because the chapter has not been run: `{command}`."
            if self.source.name in DOWNLOADING:
                notice = NOT_DOWNLOADED
            parts.insert(0, f"<aside>{self.prose(notice)}</aside>")
        return "\n".join(parts)


def write_site():
    """Write every page of the course, and of what it links to. Returns the broken links."""
    SITE.mkdir(exist_ok=True)
    style = (COURSE / "style.css").read_text(encoding="utf-8")
    colours = HtmlFormatter(style="default").get_token_style_defs(".code")
    (SITE / "style.css").write_text(style + "\n".join(colours), encoding="utf-8")

    to_build, broken = [*GUIDES, *CHAPTERS], []
    seen = {*to_build, *(guide.parent for guide in GUIDES if guide.name == "README.md")}
    while to_build:
        page = Page(to_build.pop(0))
        page.build()
        broken += [f"{page.source.relative_to(ROOT).as_posix()}: {link}" for link in page.broken]
        to_build += sorted(page.linked - seen)
        seen |= page.linked
    return broken
