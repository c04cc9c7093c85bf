"""What stands out in a record, in plain words: the slowest line, then memory, then gradients."""

from . import gradients, growth
from .costs import Cost, by_line, in_time_units, short, text_of, warm_steps
from .record import Record
from .wording import Finding, counted

MANY = 20  # launches from one line in a step suggest a loop that one operation could replace


def findings(record: Record) -> list[Finding]:
    return [*slowest_line(record), *growth.findings(record), *gradients.findings(record)]


def slowest_line(record: Record) -> list[Finding]:
    window = warm_steps(record)
    costs = by_line(record, window)
    total = sum(cost.seconds for cost in costs.values())
    if not total:
        return []
    line, cost = next(iter(costs.items()))
    steps = window.steps or 1
    each = " a step" if window.steps else ""
    whole = "a step's time" if window.steps else "the time"
    headline = f"The slowest line is {short(line)}, with {cost.seconds / total:.0%} of {whole}."
    detail = (
        f"It takes {in_time_units(cost.seconds / steps)}{each}: "
        f"{in_time_units(cost.host / steps)} in Python, "
        f"and {in_time_units(cost.device / steps)} on the device."
    )
    if cost.launches:
        share = cost.launches / sum(other.launches for other in costs.values())
        detail += f" It makes {counted(cost.launches / steps, 'launch')}{each}, {share:.0%} of all."
    detail += _why(cost, steps)
    return [Finding("time", False, headline, detail, line, text_of(record, line))]


def _why(cost: Cost, steps: int) -> str:
    if not cost.launches:
        return " It launches no kernel, so the device has no part in that."
    if cost.device > cost.host:
        kernel = max(cost.kernels, key=cost.kernels.__getitem__)
        share = cost.kernels[kernel] / cost.device
        return f" The kernel `{kernel}` has {share:.0%} of its time on the device."
    if cost.launches / steps >= MANY:
        return " Small kernels cost more to launch than to run: try fewer and larger operations."
    return ""
