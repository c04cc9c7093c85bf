"""Random bits: the 32-bit words of a Mersenne Twister, seeded and stored as PyTorch's is on a CPU.

Every random number is made from these words (variates.py), so a seed gives PyTorch's numbers.
"""

import hashlib
import struct

import numpy as np

TWISTER_WORDS = 624  # its state, from which it makes as many words at a time

# NumPy takes twice as long over a short array if the other operand is a Python number.
WORD_BITS = np.array(32, np.uint64)
FLOAT_BITS = np.array(2**24 - 1, np.int32)
FLOAT_STEP = np.array(2.0**-24, np.float32)
DOUBLE_BITS = np.array(2**53 - 1, np.uint64)
DOUBLE_STEP = np.array(2.0**-53)

# The 5056 bytes of a state, as PyTorch lays them out. It leaves the place of `dropouts` unused.
STATE = np.dtype([
    ("seed", "<u8"), ("left", "<i4"), ("is_seeded", "<i4"), ("next", "<u8"),
    ("words", "<u8", TWISTER_WORDS),
    ("dropouts", "<u8"), ("spare_normal", "<f8"), ("unused", "V8"), ("has_spare_normal", "<i4"),
    ("padding", "V12"),
])  # fmt: skip


class BitStream:
    """All that decides what a generator draws next."""

    def __init__(self, seed: int) -> None:
        self._twister = np.random.MT19937(0)
        np.random.RandomState(self._twister).seed(seed % 2**32)  # the Twister's original seeding
        self.seed = seed
        self.spare_normal: float | None = None  # normal draws come in pairs
        self.dropouts = 0

    def words(self, n: int) -> np.ndarray:
        """`n` numbers of 32 random bits, as uint64."""
        return self._twister.random_raw(n)

    def long_words(self, n: int) -> np.ndarray:
        """`n` numbers of 64 random bits. Of each two words, the first is the high half."""
        words = self.words(2 * n)
        return words[0::2] << WORD_BITS | words[1::2]

    def floats(self, n: int) -> np.ndarray:
        """float32 in [0, 1), from the low 24 bits of a word: all that its significand holds."""
        bits = self.words(n).astype(np.int32)
        bits &= FLOAT_BITS
        draws = bits.astype(np.float32)
        draws *= FLOAT_STEP
        return draws

    def doubles(self, n: int) -> np.ndarray:
        """float64 in [0, 1), from the low 53 bits of a long word."""
        bits = self.long_words(n)
        bits &= DOUBLE_BITS
        draws = bits.view(np.int64).astype(np.float64)
        draws *= DOUBLE_STEP
        return draws

    def few_doubles(self, n: int) -> list[float]:
        """The same as `doubles`, and sooner done if there are only a few."""
        words = iter(self.words(2 * n).tolist())
        return [(high % 2**21 * 2**32 + low) * 2.0**-53 for high, low in zip(words, words)]

    def dropout_seed(self) -> int:
        """The next of dropout's own stream, a hash of the seed and a count. It takes no word."""
        self.dropouts += 1
        digest = hashlib.sha256(struct.pack("<QQ", self.seed, self.dropouts)).digest()
        return int.from_bytes(digest, "little") % 2**63

    def to_bytes(self) -> bytes:
        twister = self._twister.state["state"]
        state = np.zeros((), STATE)
        state["seed"] = self.seed
        state["is_seeded"] = True
        state["words"] = twister["key"]
        state["next"] = twister["pos"]
        state["left"] = TWISTER_WORDS + 1 - twister["pos"]
        state["dropouts"] = self.dropouts
        state["has_spare_normal"] = self.spare_normal is not None
        state["spare_normal"] = self.spare_normal or 0
        return state.tobytes()

    @staticmethod
    def from_bytes(data: bytes) -> "BitStream":
        if len(data) != STATE.itemsize:
            raise ValueError(f"expected {STATE.itemsize} bytes, got {len(data)}")
        state = np.frombuffer(data, STATE)[0]
        words = state["words"].astype(np.uint32)
        if not (state["is_seeded"] and 1 <= state["left"] <= TWISTER_WORDS and words.any()):
            raise ValueError("its bytes describe no Mersenne Twister")
        stream = BitStream(int(state["seed"]))
        position = TWISTER_WORDS + 1 - int(state["left"])
        twister = {"key": words, "pos": position}
        stream._twister.state = {"bit_generator": "MT19937", "state": twister}  # type: ignore
        stream.dropouts = int(state["dropouts"])
        if state["has_spare_normal"]:
            stream.spare_normal = float(state["spare_normal"])
        return stream
