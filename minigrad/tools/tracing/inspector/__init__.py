"""The inspector: a record as one HTML page, which needs no server and no network.

data.py turns the record into JSON. page.html, style.css and the scripts go into the page as they
are. The scripts put every text into the page as text, so nothing of the user's can become markup.
"""

import html
import json
from pathlib import Path
from string import Template

from ..record import Record
from ..summary import summary
from .data import MOST_EVENTS, Export

__all__ = ["MOST_EVENTS", "SUFFIXES", "check_name", "page"]

FOLDER = Path(__file__).parent
SUFFIXES = ".html", ".htm"
SCRIPTS = "helpers", "model", "details", "source", "graph", "memory", "kernels", "gradients", "page"
SUMMARY = 5_000  # characters, for a reader whose mail program runs no script


def check_name(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"save: expected a name ending in .html, got {path}")


def page(record: Record) -> str:
    data = json.dumps(Export(record).everything(), separators=(",", ":"), allow_nan=False)
    text = summary(record)[:SUMMARY].encode(errors="replace").decode()
    return Template(_read("page.html")).substitute(
        summary=html.escape(text),
        style=_read("style.css"),
        data=data.replace("<", r"\u003c"),  # so that no text in it can end its element
        script="\n".join(_read(f"{name}.js") for name in SCRIPTS),
    )


def _read(name: str) -> str:
    return (FOLDER / name).read_text(encoding="utf-8")
