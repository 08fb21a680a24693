"""The kinds of tile, and which of them this processor runs.

A tile compares `ROWS` queries with one block of base rows without leaving the vector registers.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from keysieve.core.arrays import Array

ROWS = 6
"""Queries in a tile. Two registers each leave four of AVX2's sixteen for the operands."""

SUM_TYPES = {"bytes": "uint32", "halves": "uint16", "floats": "float32", "bits": "uint32"}


@dataclass(frozen=True)
class Tile:
    """One way to bound distances from below.

    `kind` is "bytes" (VNNI's 8-bit dot products), "halves" (AVX2's, on 7-bit codes), "floats" or
    "bits". The last two are portable. `emulated` spells out the VNNI instruction in portable
    code, so that everything around it can be tested on any processor.
    """

    kind: str
    register_bits: int = 256
    emulated: bool = False

    @property
    def sum_type(self) -> np.dtype[np.generic]:
        """The type in which one query and one base row add up their bound."""
        return np.dtype(SUM_TYPES[self.kind])

    @property
    def lanes(self) -> int:
        """Base rows in a block: two registers of sums."""
        return 2 * self.register_bits // (8 * self.sum_type.itemsize)


@cache
def processor_features() -> frozenset[str]:
    """The instruction sets that numba compiles for. NUMBA_CPU_NAME=generic leaves none."""
    from numba.core.registry import cpu_target

    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return frozenset(name[1:] for name in features.split(",") if name.startswith("+"))


def fastest_tile(base: Array, metric: str) -> Tile:
    """Choose the tile for `base` (M, D). The choice changes the speed and never the result."""
    features = processor_features()
    widest = 512 if "avx512bw" in features else 256
    if metric == "hamming":
        return Tile("bits", widest)
    if base.dtype == np.uint8:
        if "avx512vnni" in features:
            return Tile("bytes", 512)
        if {"avxvnni", "avx2"} <= features:
            return Tile("bytes", 256)
        if "avx2" in features and _suits_halves(base):
            return Tile("halves")
    return Tile("floats", widest)


def _suits_halves(base: Array) -> bool:
    """Whether rows have about SIFT's norm: shorter ones drown in rounding, longer ones wrap."""
    sample = base[:: len(base) // 64 + 1].astype(np.float32)
    norm = float(np.sqrt((sample**2).sum(axis=1).mean()))
    return bool(20 * np.sqrt(base.shape[1]) < norm < 560)
