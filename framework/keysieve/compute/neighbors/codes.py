"""How rows become the operands of a tile, and why its sum never rules out a true neighbour.

A tile computes `query start + base start + sum of query word * base word`. For a pair at the
distance `d` (squared, or in bits) that is at most `(sqrt(d) + slack)**2 * scale + margin`.
"""

import math
from typing import Protocol

import numpy as np

from keysieve.compute.neighbors.rows import padded
from keysieve.compute.neighbors.tiles import Tile
from keysieve.core.arrays import Array

ROUNDING = 1 + 1e-6
"""Covers the rounding of distances and limits to float32."""
FEWEST_ROWS_TO_PROJECT = 6000
"""From here on, a shorter code saves more than its extra survivors cost."""


class Code(Protocol):
    """Turns rows (N, D) into words (N, steps) and starts (N,)."""

    slack: float
    scale: float
    margin: float

    def queries(self, rows: Array) -> tuple[Array, Array]:
        """The words are uint32, four bytes that the tile broadcasts; starts have its sum type."""

    def base(self, rows: Array) -> tuple[Array, Array]:
        """Both words and starts have the tile's sum type."""


def code_for(tile: Tile, base: Array) -> Code:
    """The code that feeds `tile` with the rows of `base`."""
    if tile.kind != "halves":
        codes: dict[str, Code] = {"bits": BitCode(), "floats": FloatCode(), "bytes": ByteCode()}
        return codes[tile.kind]
    if len(base) >= FEWEST_ROWS_TO_PROJECT:
        projected = ProjectedCode(base)
        if projected.variance_kept > 0.85:
            return projected
    return HalfCode(base.shape[1])


class BitCode:
    """The tile counts the differing bits itself."""

    slack, scale, margin = 0.0, ROUNDING, 0.5

    def queries(self, rows: Array) -> tuple[Array, Array]:
        return padded(rows, 4).view(np.uint32), np.zeros(len(rows), np.uint32)

    def base(self, rows: Array) -> tuple[Array, Array]:
        return self.queries(rows)


class FloatCode:
    """|a|²/2 + |b|²/2 - a.b, less the most that float32 rounding could have added."""

    slack, scale, margin = 0.0, ROUNDING / 2, 1e-30

    def queries(self, rows: Array) -> tuple[Array, Array]:
        values = rows.astype(np.float32, copy=False)
        share = 0.5 - 4 * (rows.shape[1] + 4) * 2.0**-24
        return values.view(np.uint32), np.einsum("ij,ij->i", values, values) * np.float32(share)

    def base(self, rows: Array) -> tuple[Array, Array]:
        words, starts = self.queries(rows)
        return -words.view(np.float32), starts


class ByteCode:
    """The same sum in integers. One operand must be signed, so b is stored as 127 - b."""

    slack, scale, margin = 0.0, ROUNDING / 2, 1.5

    def queries(self, rows: Array) -> tuple[Array, Array]:
        return padded(rows, 4).view(np.uint32), _half_norms(rows, less=127)

    def base(self, rows: Array) -> tuple[Array, Array]:
        return (np.uint8(127) - padded(rows, 4)).view(np.uint32), _half_norms(rows)


class HalfCode:
    """The same sum over 7-bit codes, modulo 2**16, which AVX2 adds at twice the rate.

    Halving moves each coordinate of a difference by at most 1, hence the slack. The sum is never
    negative, so wrapping round can only lower it: a false survivor, never a lost neighbour.
    """

    scale, margin = ROUNDING / 8, 1.5

    def __init__(self, columns: int):
        self.slack = math.sqrt(columns)

    def _seven_bits(self, rows: Array) -> Array:
        return rows >> 1

    def _codes(self, rows: Array) -> tuple[Array, Array]:
        codes = padded(self._seven_bits(rows), 2)
        return codes, _half_norms(codes).astype(np.uint16)

    def queries(self, rows: Array) -> tuple[Array, Array]:
        codes, starts = self._codes(rows)
        # Each pair is stored twice, as broadcasting four bytes is free and two is not.
        return codes.view(np.uint16) * np.uint32(0x10001), starts

    def base(self, rows: Array) -> tuple[Array, Array]:
        codes, starts = self._codes(rows)
        return (-codes).view(np.uint16), starts


class ProjectedCode(HalfCode):
    """Codes along half of the base's principal axes. Projecting and clipping add no distance."""

    def __init__(self, base: Array):
        sample = base[:: len(base) // 1024 + 1].astype(np.float32)
        mean, count = sample.mean(axis=0), (base.shape[1] + 1) // 2
        sample -= mean
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        self.variance_kept = variances[-count:].sum() / (variances.sum() + 1)
        # A rotation shares the variance out evenly, so that all axes fill their 7 bits.
        rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(count, count)))[0]
        # Whole numbers of this size multiply and add up without rounding in float32.
        self._axes = np.rint(1024 * axes[:, -count:] @ rotation).astype(np.float32)
        # The finest step at which sums wrap only beyond twice the mean squared distance.
        step = max(math.sqrt(abs(variances[-count:].sum()) / 2**15), 0.5)
        self._gain = np.float32(1 / (1024 * step))
        self._offsets = np.rint(64 - mean @ self._axes * self._gain).astype(np.float32)
        products = self._axes.T.astype(np.float64) @ self._axes
        stretch = math.sqrt(np.linalg.eigvalsh(products)[-1]) * float(self._gain)
        self.slack, self.scale = 1.01 * math.sqrt(count) / stretch, ROUNDING * stretch**2 / 2

    def _seven_bits(self, rows: Array) -> Array:
        codes = np.empty((len(rows), len(self._offsets)), np.uint8)
        for start in range(0, len(rows), 1024):
            values = rows[start : start + 1024].astype(np.float32) @ self._axes
            values *= self._gain
            values += self._offsets
            codes[start : start + 1024] = values.clip(0, 127, out=values)
        return codes


def _half_norms(rows: Array, less: int = 0) -> Array:
    """Half the squared norms, less `less` times the sums.

    The halves are rounded up: two are at most 1 too much, which the margin allows.
    """
    from keysieve.compute.neighbors._kernels import half_normer

    return np.asarray(half_normer()(rows, less))
