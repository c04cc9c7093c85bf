"""From Markdown, code and a cell's outputs to HTML that needs no network and no JavaScript."""

import ast
import base64
import os
import re
from html import escape

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import find_lexer_class_by_name
from pygments.util import ClassNotFound

from .contents import ROOT

# A compiler's tally of errors that are shown elsewhere, and a complaint from pygraphviz's fonts.
CHATTER = re.compile(r"(?m)^(\d+ errors? generated\.|Fontconfig warning: .*)\n?")
STARTS_A_PLOT = re.compile(r"\b(plt\.(subplots|subplot_mosaic|figure)|canvas)\(|^fig(ure)? = ")
PREPARES_A_PLOT = re.compile(
    r"def draw|import matplotlib|from (matplotlib|course)|.*\"#[0-9a-f]{6}\""
)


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
        text = CHATTER.sub("", text).replace(f"{ROOT}{os.sep}", "").rstrip()
        return text and f'<pre class="output">{escape(text)}</pre>'
    return f'<figure><img src="data:{picture}" alt="The picture drawn by the code above"></figure>'


MARKDOWN = MarkdownIt("commonmark").enable("table")
MARKDOWN.use(dollarmath_plugin, renderer=mathematics, double_inline=True, allow_labels=False)
MARKDOWN.use(anchors_plugin, max_level=4)
MARKDOWN.add_render_rule(
    "fence", lambda _, tokens, i, *rest: code(tokens[i].content, tokens[i].info.strip())
)
MARKDOWN.add_render_rule("table_open", lambda *_: '<div class="table"><table>')
MARKDOWN.add_render_rule("table_close", lambda *_: "</table></div>")


def around_the_plot(source):
    """A cell in three parts, the middle one running from making a figure to showing it."""
    lines = source.split("\n")
    statements = [(node.lineno - 1, node.end_lineno) for node in ast.parse(source).body]
    texts = ["\n".join(lines[start:end]) for start, end in statements]
    first = next((i for i, text in enumerate(texts) if STARTS_A_PLOT.search(text)), None)
    shows = [i for i, text in enumerate(texts) if re.search(r"(?m)^ *show\(", text)]
    if first is None or not shows or shows[-1] < first:
        return source, "", ""
    while first and PREPARES_A_PLOT.match(texts[first - 1]):
        first -= 1
    start, end = statements[first - 1][1] if first else 0, statements[shows[-1]][1]
    return tuple("\n".join(part).strip() for part in (lines[:start], lines[start:end], lines[end:]))


def cell_html(cell):
    """A code cell with its plotting folded away, and with the number by which a trace cites it."""
    before, plot, after = (part and code(part, "python") for part in around_the_plot(cell.source))
    folded = plot and f'<details class="plot"><summary>Plotting code</summary>{plot}</details>'
    number = f'<span class="number">In[{cell.execution_count}]</span>'
    listing = (number if cell.execution_count else "") + before + folded + after
    return f'<div class="cell">{listing}</div>' + "".join(map(output_html, cell.outputs))
