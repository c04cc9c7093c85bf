"""Batches of sequences that differ in length: padded to one length, or packed without gaps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import Tensor
from ...ops.creation import constant
from ...ops.joining import cat, stack

__all__ = ["PackedSequence", "pack_padded_sequence", "pack_sequence"]
__all__ += ["pad_packed_sequence", "pad_sequence"]


class PackedSequence(NamedTuple):
    """The sequences' first elements, longest sequence first; then their second ones; and so on."""

    data: Tensor
    batch_sizes: Tensor  # how many sequences reach each step
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None


def pad_sequence(
    sequences: Any, batch_first: bool = False, padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:  # fmt: skip
    """Stack sequences, after filling each up to the length of the longest."""
    if padding_side not in ("left", "right"):
        raise ValueError(f"pad_sequence: padding_side is 'left' or 'right', got {padding_side!r}")
    longest = max(map(len, sequences))
    fillers = [x.new_full((longest - len(x), *x.shape[1:]), padding_value) for x in sequences]
    pairs = zip(sequences, fillers) if padding_side == "right" else zip(fillers, sequences)
    return stack([cat(both) for both in pairs], 0 if batch_first else 1)


def pack_padded_sequence(
    input: Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Leave the padding out, so that a recurrent layer stops at each sequence's own end."""
    input = input.transpose(0, int(batch_first))
    lengths = np.asarray(lengths, int)
    if lengths.shape != input.shape[1:2] or not 0 < lengths.min() <= lengths.max() <= len(input):
        raise RuntimeError(f"pack: lengths {lengths} do not fit (time, batch) {input.shape[:2]}")
    if enforce_sorted and (np.diff(lengths) > 0).any():
        raise RuntimeError("pack: put the longest sequence first, or pass enforce_sorted=False")
    order = (-lengths).argsort(kind="stable")
    is_running = np.arange(len(input))[:, None] < lengths[order]
    steps, places = np.nonzero(is_running)
    data = input[steps, order[places]]
    batch_sizes = constant(np.bincount(steps), input)
    if enforce_sorted:
        return PackedSequence(data, batch_sizes)
    inverse = order.argsort()
    return PackedSequence(data, batch_sizes, constant(order, input), constant(inverse, input))


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences."""
    lengths = [len(x) for x in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, False, enforce_sorted)


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """The reverse of `pack_padded_sequence`: the padded batch, and the lengths."""
    data = sequence.data
    sizes = sequence.batch_sizes._download()
    batch = int(sizes[0])
    is_running = np.arange(batch) < sizes[:, None]
    steps, places = np.nonzero(is_running)
    if sequence.sorted_indices is not None:
        places = sequence.sorted_indices._download()[places]
    time = total_length or len(sizes)
    out = data.new_full((time, batch, *data.shape[1:]), padding_value)
    out[steps, places] = data
    lengths = constant(np.bincount(places), data)
    return out.transpose(0, int(batch_first)), lengths
