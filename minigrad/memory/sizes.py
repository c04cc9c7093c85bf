"""Numbers of bytes, as people write them."""

import re

BINARY = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
DECIMAL = {"B": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}
UNITS = {name.lower(): size for name, size in (BINARY | DECIMAL).items()}
UNITS |= {name[0].lower(): size for name, size in BINARY.items()}  # "200M", as `free -h` has it


def in_units(size: float) -> str:
    for name, unit in reversed(BINARY.items()):
        if size >= unit:
            return f"{size / unit:.1f} {name}"
    return f"{size} B"


def from_units(text: str) -> int:
    """The bytes in "200MiB", "1.5 GB" or "4096"."""
    found = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]*)?) ?([a-z]*)", text.strip().lower())
    unit = found and UNITS.get(found[2] or "b")
    if not (found and unit):
        raise ValueError(f"{text!r} is not a size, such as 200MiB or 1.5GB")
    return int(float(found[1]) * unit)
