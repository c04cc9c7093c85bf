"""Findings on memory: what keeps growing, and what fills the peak.

Blocks that one operation makes at one line are a series. A series grows if ever more of it is live
at the ends of steps. Where there are no steps to compare, it grows if it is all still live.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ...memory.sizes import in_units
from .costs import short, text_of
from .record import Allocation, Record, is_live, saved_by
from .wording import Finding, counted, listed

ENOUGH = 3  # steps or blocks, to tell growth from what is merely kept until the next step
SHOWN = 3  # holders
PLURALS = {"parameter": "parameters", "activation": "activations", "gradient": "gradients"}


def findings(record: Record) -> list[Finding]:
    found = [_leak(record, blocks) for blocks in leaks(record)[:SHOWN]]
    found = found or _growing_graph(record)
    if record.peak_bytes:
        found.append(_peak(record, is_flat=not found))
    return found


def _bytes(blocks: Iterable[Allocation]) -> int:
    return sum(block.bytes for block in blocks)


def _commonest(words: Iterable[str]) -> str:
    counts = Counter(filter(None, words))
    return max(counts, key=counts.__getitem__, default="")


def _thirds(count: int) -> list[int]:
    last = count - 1
    return [last // 3, 2 * last // 3, last]


def _rises(numbers: Sequence[int]) -> bool:
    return all(before < after for before, after in zip(numbers, numbers[1:]))


def leaks(record: Record) -> list[list[Allocation]]:
    """The blocks that piled up, grouped by the variable that holds them. The largest first."""
    series = defaultdict(list)
    for block in record.allocations:
        series[block.line, block.operation, block.phase].append(block)
    by_variable: dict[object, list[Allocation]] = defaultdict(list)
    for key, blocks in series.items():
        piled = _piled_up_over_steps(record, blocks) or _piled_up_at_the_end(record, blocks)
        if piled:
            by_variable[_commonest(block.variable for block in piled) or key] += piled
    return sorted(by_variable.values(), key=_bytes, reverse=True)


def _piled_up_over_steps(record: Record, blocks: list[Allocation]) -> list[Allocation]:
    if len(record.steps) < ENOUGH:
        return []
    times = [record.steps[i].ended for i in _thirds(len(record.steps))]
    live = [[block for block in blocks if is_live(block, time)] for time in times]
    is_piling = _rises([*map(len, live)])
    is_swelling = _rises([*map(_bytes, live)]) and _never_shrinks(blocks)  # as by `cat`
    return live[-1] if is_piling or is_swelling else []


def _never_shrinks(blocks: list[Allocation]) -> bool:
    """Else its sizes merely vary, as those of padded batches do."""
    return all(one.bytes <= other.bytes for one, other in zip(blocks, blocks[1:]))


def _piled_up_at_the_end(record: Record, blocks: list[Allocation]) -> list[Allocation]:
    """After the last step, or with no step at all. A model that is being built is no leak."""
    after = record.steps[-1].ended if record.steps else 0
    last = record.allocations[-1].time
    late = [block for block in blocks if block.time > after]
    live = [x for x in late if is_live(x, last) and x.role not in ("parameter", "gradient")]
    is_kept = len(live) >= ENOUGH and is_live(late[-1], last)
    return live if is_kept and _commonest(block.variable for block in live) else []


def _leak(record: Record, blocks: list[Allocation]) -> Finding:
    sizes: Counter[tuple[str, str]] = Counter()
    for block in blocks:
        sizes[block.line, block.operation] += block.bytes
    (line, operation), _ = sizes.most_common(1)[0]
    largest = [block for block in blocks if (block.line, block.operation) == (line, operation)]
    variable = _commonest(block.variable for block in blocks)
    holder = _commonest(block.holder for block in largest) or "something that has no name"
    savers = saved_by(largest[0], largest[-1].time)
    if savers:
        holder = f"{savers}, in the graph behind {variable or 'a tensor'}"
    who = variable.removeprefix("an item of ") or f"what {short(line)} makes"
    headline = f"Memory keeps growing: {who} has come to {in_units(_bytes(blocks))}."
    detail = (
        f"That is {counted(len(blocks), 'block')}, {'most of it ' * (len(sizes) > 1)}"
        f"made by {operation} at {short(line)}, and held by {holder}."
    )
    keeping = _line_that_adds_to(record, variable)
    if keeping:
        detail += f" It is kept at {short(keeping)}."
    if savers or "with its graph" in holder:
        detail += " To keep a number but not its history, use `.item()` or `.detach()`."
    elif "a view of" in holder:
        detail += " A view keeps its whole block alive: `.clone()` it."
    return Finding("memory", True, headline, detail, largest[0], text_of(record, keeping or line))


def _line_that_adds_to(record: Record, variable: str) -> str:
    """Judging by the text of the user's files, and only if just one line looks like it."""
    names = re.findall(r"\w+", re.sub(r"\[.*?\]", "", variable))
    if not names:
        return ""
    name = rf"\b{names[-1]}\b"
    adds = re.compile(
        rf"{name}(\[.*\])?(\.(append|extend|add)\(| *\+=| *= .*{name})|{name}\[.*\] *= "
    )
    lines = [
        f"{file}:{number}"
        for file, texts in record.sources.items()
        for number, text in enumerate(texts, 1)
        if adds.search(text.partition("#")[0][:200])
    ]
    return lines[0] if len(lines) == 1 else ""


def _growing_graph(record: Record) -> list[Finding]:
    """Such as that of `total += loss`, whose nodes have let go of their blocks."""
    if len(record.steps) < ENOUGH:
        return []
    nodes = [record.steps[i].live_nodes for i in _thirds(len(record.steps))]
    if not (_rises(nodes) and record.largest_graph):
        return []
    who = record.largest_graph.removeprefix("an item of ")
    headline = f"Memory keeps growing: the graph behind {who} has come to {nodes[-1]:,} nodes."
    keeping = _line_that_adds_to(record, record.largest_graph)
    detail = "Nodes are Python objects, so they do not show among the blocks."
    if keeping:
        detail += f" It is added to at {short(keeping)}."
    detail += " To add up a loss without its history, use `.item()`."
    return [Finding("memory", True, headline, detail, None, text_of(record, keeping))]


def _peak(record: Record, is_flat: bool) -> Finding:
    live = record.live_at_peak()
    roles: Counter[str] = Counter()
    kinds = defaultdict(list)
    for block in live:
        roles[block.holder if block.holder == "optimizer state" else block.role] += block.bytes
        kinds[block.line, block.operation, "" if block.line else block.holder].append(block)
    shares = [f"{in_units(size)} of {PLURALS.get(x, x)}" for x, size in roles.most_common()]
    largest = max(kinds.values(), key=_bytes)
    first = largest[0]
    made = f"made by {first.operation} at {short(first.line)}" if first.line else "made before"
    savers = saved_by(first, record.peak_time)
    holder = savers or _commonest(block.holder for block in largest)
    headline = f"Memory peaks at {in_units(record.peak_bytes)}"
    if is_flat and len(record.steps) >= ENOUGH:
        headline += ", and does not grow from step to step"
    detail = f"That is {listed(shares)}. The largest part, {in_units(_bytes(largest))}, is {made}"
    if holder:
        detail += f", and {'saved' if savers else 'held'} by {holder}"
    return Finding("memory", False, f"{headline}.", f"{detail}.", first)
