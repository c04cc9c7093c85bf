"""Counts from Oclgrind: of the accesses that access_log.cpp wrote down, and of multiplications."""

import os
import re
from pathlib import Path

import numpy as np

LOG = os.environ.get("ACCESS_LOG")  # `make oclgrind` sets it
WARP = 32
SECTOR = 32  # bytes


def _numbered(*columns):
    """A number from 0 up for each row, which is the same for equal rows."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        numbers = np.unique(numbers * len(values) + codes, return_inverse=True)[1]
    return numbers


def _times_seen_before(numbers):
    order = np.argsort(numbers, kind="stable")
    in_order = numbers[order]
    times = np.empty_like(numbers)
    times[order] = np.arange(len(numbers)) - np.searchsorted(in_order, in_order)
    return times


def _first_of_each(*columns):
    return np.unique(_numbered(*columns), return_index=True)[1]


def clear():
    Path(LOG).write_bytes(b"")


def longest_and_scatter():
    """The most accesses by a work-item, and the sectors that warps touch over those that they need.

    A warp's work-items make a request together: their first pass through an instruction, their
    second, and so on.
    """
    launch, item, instruction, address, size = np.fromfile(LOG, np.int64).reshape(-1, 5).T
    longest = np.bincount(_numbered(launch, item)).max()
    turn = _times_seen_before(_numbered(launch, item, instruction))
    request = _numbered(launch, item // WARP, instruction, turn)
    touched = len(_first_of_each(request, address // SECTOR))
    distinct = _first_of_each(request, address)
    needed = np.ceil(np.bincount(request[distinct], size[distinct]) / SECTOR).sum()
    return longest, touched / needed


def multiplications(printed):
    """Of floats, from what `oclgrind --inst-counts` printed."""
    counts = re.findall(r"([\d,]+) - (?:fmul|call llvm\.fmuladd)", printed)
    return sum(int(count.replace(",", "")) for count in counts)
