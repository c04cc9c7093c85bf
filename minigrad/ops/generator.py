"""Generators: seeding a stream of random bits, saving its state, and going on from one."""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..core import Tensor, integer, tensors
from ..repeating import not_captured, repeated
from .bitstream import STATE, BitStream
from .creation import tensor

__all__ = ["Generator", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]

FIRST_SEED = 67280421310721  # of a new Generator, as in PyTorch


class Generator:
    """A stream of random numbers of its own, to pass as `generator=`. It serves any device."""

    _stream: BitStream

    def __init__(self, device: Any = None) -> None:
        self._start(FIRST_SEED)

    def manual_seed(self, seed: int) -> Generator:
        """Start the stream again from `seed`."""
        self._start(integer("manual_seed", seed) % 2**64)
        return self

    def seed(self) -> int:
        """Start the stream again from a seed that the operating system picks, and return that."""
        self._start(secrets.randbits(64))
        return self._stream.seed

    @repeated
    def _start(self, seed: int) -> None:
        self._stream = BitStream(seed)

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._stream.seed

    def get_state(self) -> Tensor:
        """Where the stream is, as a tensor of bytes that `save` can store."""
        return tensor(np.frombuffer(self._stream.to_bytes(), np.uint8))

    def set_state(self, new_state: Tensor) -> Generator:
        """Go on from what `get_state` gave, here or in PyTorch."""
        try:
            tensors("set_state", new_state)
            data = bytes(new_state.flatten().tolist())
            if len(data) != STATE.itemsize and data.startswith(b"{"):
                self._stream = _from_pcg64(json.loads(data))
            else:
                self._stream = BitStream.from_bytes(data)
        except (KeyError, TypeError, ValueError) as error:
            raise RuntimeError(f"set_state: not the state of a generator: {error}") from None
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stream": self._stream.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        stored = state["_stream"]
        if isinstance(stored, bytes):
            self._stream = BitStream.from_bytes(stored)
        else:
            self._stream = _from_pcg64(stored.bit_generator.state)


def _from_pcg64(state: dict[str, Any]) -> BitStream:
    """Older files hold the state of another algorithm. Its next draw serves as a seed."""
    older = np.random.PCG64(0)
    older.state = state  # type: ignore[assignment]
    return BitStream(older.random_raw())


Rng = Generator | None  # None means the default generator

default_generator = Generator()
default_generator.seed()
get_rng_state = default_generator.get_state
set_rng_state = default_generator.set_state
initial_seed = default_generator.initial_seed
seed = default_generator.seed


def manual_seed(seed: int) -> Generator:
    """Make every later random draw repeatable."""
    return default_generator.manual_seed(seed)


def stream(generator: Rng) -> BitStream:
    """The bits of a generator. In a captured step, only a `repeated` function may draw them."""
    if not isinstance(generator, (Generator, type(None))):
        raise TypeError(f"generator must be a minigrad.Generator, got {generator!r}")
    not_captured("draws a random number for Python's use")
    return (generator or default_generator)._stream


@contextmanager
def fork_rng(devices: Any = None, enabled: bool = True) -> Iterator[None]:
    """After this block, the default generator is where it was before."""
    before = stream(None).to_bytes()
    try:
        yield
    finally:
        if enabled:
            default_generator._stream = BitStream.from_bytes(before)
