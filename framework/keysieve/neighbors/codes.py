"""How rows become the operands of a tile, and why its sum never rules out a true neighbour.

A tile computes `query start + base start + sum of query word * base word`. For a pair at the
distance `d` (squared, or in bits) that is at most `(sqrt(d) + slack)**2 * scale + margin`.
"""

import numpy as np

from keysieve.arrays import Array
from keysieve.neighbors.rows import padded
from keysieve.neighbors.tiles import Tile

ROUNDING = 1 + 1e-6
"""Covers the rounding of distances and limits to float32."""


class BitCode:
    """The tile counts the differing bits itself."""

    slack, scale, margin = 0.0, ROUNDING, 0.5

    def __init__(self, tile: Tile, base: Array):
        pass

    def queries(self, rows: Array) -> tuple[Array, Array]:
        """Return the words (N, steps) of four bytes each, and the starts (N,)."""
        return padded(rows, 4).view(np.uint32), np.zeros(len(rows), np.uint32)

    def base(self, rows: Array) -> tuple[Array, Array]:
        """Return the words (M, steps) and the starts (M,), both in the tile's sum type."""
        return self.queries(rows)


class FloatCode(BitCode):
    """|a|²/2 + |b|²/2 - a.b, less the most that float32 rounding could have added."""

    slack, scale, margin = 0.0, ROUNDING / 2, 1e-30

    def queries(self, rows: Array) -> tuple[Array, Array]:
        values = rows.astype(np.float32, copy=False)
        share = 0.5 - 4 * (rows.shape[1] + 4) * 2.0**-24
        return values.view(np.uint32), np.einsum("ij,ij->i", values, values) * np.float32(share)

    def base(self, rows: Array) -> tuple[Array, Array]:
        words, starts = self.queries(rows)
        return -words.view(np.float32), starts


class ByteCode(BitCode):
    """The same sum in integers. One operand must be signed, so b is stored as 127 - b."""

    slack, scale, margin = 0.0, ROUNDING / 2, 1.5

    def queries(self, rows: Array) -> tuple[Array, Array]:
        starts = _half_norms(rows) - 127 * rows.sum(axis=1, dtype=np.uint32)
        return padded(rows, 4).view(np.uint32), starts

    def base(self, rows: Array) -> tuple[Array, Array]:
        return (np.uint8(127) - padded(rows, 4)).view(np.uint32), _half_norms(rows)


class HalfCode(BitCode):
    """The same sum over 7-bit codes, modulo 2**16, which AVX2 adds at twice the rate.

    Halving moves each coordinate of a difference by at most 1, hence the slack. The sum is never
    negative, so wrapping round can only lower it: a false survivor, never a lost neighbour.
    """

    scale, margin = ROUNDING / 8, 1.5

    def __init__(self, tile: Tile, base: Array):
        self.slack = float(np.sqrt(base.shape[1]))

    def _codes(self, rows: Array) -> tuple[Array, Array]:
        codes = padded(rows >> 1, 2)
        return codes, _half_norms(codes).astype(np.uint16)

    def queries(self, rows: Array) -> tuple[Array, Array]:
        codes, starts = self._codes(rows)
        # Each pair is stored twice, as broadcasting four bytes is free and two is not.
        return codes.view(np.uint16) * np.uint32(0x10001), starts

    def base(self, rows: Array) -> tuple[Array, Array]:
        codes, starts = self._codes(rows)
        return (-codes).view(np.uint16), starts


def _half_norms(rows: Array) -> Array:
    """Half the squared norms, rounded up: together at most 1 too much, which the margin allows."""
    norms: Array = np.einsum("ij,ij->i", rows, rows, dtype=np.uint32)
    return (norms + 1) // 2


CODES = {"bits": BitCode, "floats": FloatCode, "bytes": ByteCode, "halves": HalfCode}
