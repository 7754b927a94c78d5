"""Finds where random generators keep their state, by searching new ones for known values."""

from __future__ import annotations

import ctypes
import random
import struct
import sys

import numpy as np


def layout_macros() -> dict[str, int]:
    """What `csrc/generators.c` is compiled with."""
    return {
        "TS_SPARE_OFFSET": _spare_offset(),
        "TS_TWISTER_OFFSET": _twister_offset(),
        "TS_KNOWS_TWISTER": int(_knows_twister()),
        "TS_KNOWS_PCG": int(_knows_pcg()),
    }


def _offset(owner: object, field: bytes) -> int:
    """Where an object keeps a private field of a known value. With 0, Python makes its draws."""
    return max(ctypes.string_at(id(owner), type(owner).__basicsize__).find(field), 0)


def _spare_offset() -> int:
    generator = np.random.RandomState(0)
    generator.standard_normal()
    state = generator.get_state(legacy=False)
    return _offset(generator, struct.pack("id", state["has_gauss"], state["gauss"]))


def _twister_offset() -> int:
    generator = random.Random(0)
    *words, position = generator.getstate()[1]
    return _offset(generator, struct.pack(f"i{len(words)}I", position, *words))


def _knows_twister() -> bool:
    """Whether the state of NumPy's `MT19937` is its words, and then the position among them."""
    bits = np.random.MT19937(0)
    state = bits.state["state"]
    expected = state["key"].tobytes() + struct.pack("i", state["pos"])
    return _offset(bits, expected) == int(bits.ctypes.state_address) - id(bits)


def _knows_pcg() -> bool:
    """Whether the state of NumPy's `PCG64` is a `ts_pcg`."""
    bits = np.random.PCG64(0)
    np.random.Generator(bits).integers(2)  # That leaves half a word.
    state = bits.state
    stream = b"".join(state["state"][key].to_bytes(16, sys.byteorder) for key in ("state", "inc"))
    head = struct.pack("PiI", id(bits) + _offset(bits, stream), 1, state["uinteger"])
    return _offset(bits, head) == int(bits.ctypes.state_address) - id(bits)
