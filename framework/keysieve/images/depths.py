"""Scaling 16-bit and floating-point pixels to 8 bits, without a stray value deciding the scale."""

import cv2
import numpy as np

from keysieve.core.arrays import Array

_DEPTHS = (*range(1, 9), 10, 12, 14, 16)
_SAMPLES = 1 << 18
_FEWEST_LEVELS = 16


def to_8_bits(pixels: Array) -> Array:
    """Scale by the smallest bit depth that holds the picture, so 12-bit content isn't black."""
    if pixels.dtype == np.uint8:
        return pixels
    with np.errstate(over="ignore"):
        values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    return _scaled(values, *_picture_range(values))


def opacity(alpha: Array) -> Array:
    """An alpha channel in 8 bits. Its extremes mean something, so none is left out."""
    values = np.nan_to_num(alpha.astype(np.float32), copy=False)
    return alpha.copy() if alpha.dtype == np.uint8 else _scaled(values, 0, float(values.max()))


def _scaled(values: Array, low: float, high: float) -> Array:
    low = min(low, 0.0)
    white = next((2**bits - 1 for bits in _DEPTHS if high - low < 2**bits - 0.5), high - low)
    np.clip(values, low, low + white, out=values)
    return cv2.convertScaleAbs(values, alpha=255 / white, beta=-low * 255 / white)


def _picture_range(values: Array) -> tuple[float, float]:
    """The range without hot pixels, and without values that stand for no data, such as -9999."""
    step = max(1, int((values.size / _SAMPLES) ** 0.5))
    levels = np.unique(cv2.medianBlur(values, 3)[::step, ::step]).astype(np.float64)
    if len(levels) < _FEWEST_LEVELS:  # A mask or a chart, where any level may lie far off.
        return float(values.min()), float(values.max())
    # A few levels beyond a gap as wide as the range of all others are no part of the picture.
    while True:
        gaps = np.diff(levels)
        at = int(gaps.argmax()) + 1
        rest = max(levels[:at], levels[at:], key=len)
        if gaps.max() <= np.ptp(rest) or len(rest) < max(_FEWEST_LEVELS, 0.75 * len(levels)):
            return float(levels[0]), float(levels[-1])
        levels = rest
