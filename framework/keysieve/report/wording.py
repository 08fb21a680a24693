"""How metrics and numbers are written."""

import re
from typing import Any

MISSING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
TIMES = "\N{MULTIPLICATION SIGN}"

_TITLES = {
    "map": "mAP",
    "map_without_self": "mAP without self",
    "ns_score": "N-S score",
    "keypoints_detected": "points detected",
    "keypoints_kept": "points kept",
    "kept_fraction": "share kept",
    "storage_bytes": "bytes stored",
    "index_bytes": "index size",
    "model_bytes": "model size",
    "payback_queries": "queries to pay back",
    "time_query_all_s": "query time, all points",
    "time_match_s": "matching time",
}
_PATTERNS = (
    (r"^time_(.+)_s$", r"\1 time"),
    (r"^map_", "mAP "),
    (r"^mma_", "MMA_"),
    (r"_auc_", "_AUC_"),
    (r"_(\d+)px$", r" at \1 px"),
    (r"_", " "),
)
_SHARES = ("kept_fraction", "storage_saved")
_COUNTS = ("keypoints_", "payback_queries", "images_", "correct_matches", "matches")


def title(metric: str) -> str:
    """A metric's name in words."""
    for link in ("vs", "of"):
        base, _, control = metric.partition(f"_{link}_")
        if control:
            return f"{title(base)} {link} {control}"
    if metric in _TITLES:
        return _TITLES[metric]
    for pattern, replacement in _PATTERNS:
        metric = re.sub(pattern, replacement, metric)
    return metric


def number(metric: str, value: float | None, *, short: bool = False) -> str:
    """A metric's value with its unit; `short` drops trailing zeros, as on an axis."""
    if value is None:
        return MISSING
    if value < 0:
        return MINUS + number(metric, -value, short=short)
    metric = metric.partition("_of_")[0]
    if metric in _SHARES:
        return f"{_significant(100 * value)}%"
    if metric.endswith("_bytes"):
        return _scaled(value, {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12})
    if metric.startswith("time_"):
        return _scaled(value, {"ms": 1e-3, "s": 1})
    if value >= 100 or metric.startswith(_COUNTS):
        return _significant(value)
    return f"{value:.6g}" if short else f"{value:.3f}"


def signed(value: float) -> str:
    """A difference in quality."""
    return f"{value:+.3f}".replace("-", MINUS) if round(value, 3) else "0.000"


def budget(value: Any) -> str:
    """A budget: a share, a count, or none."""
    if value is None:
        return "default"
    return f"{100 * value:g}%" if isinstance(value, float) else count(value, "point")


def count(amount: int, noun: str) -> str:
    """Such as "1 run" and "2 runs"."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{amount:,} {noun if amount == 1 else plural}"


def _significant(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _scaled(value: float, units: dict[str, float]) -> str:
    unit = next((name for name in reversed(units) if value >= units[name]), next(iter(units)))
    return f"{_significant(value / units[unit])} {unit}"
