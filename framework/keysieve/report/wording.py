"""How differences, budgets and margins are written."""

from typing import Any

from keysieve.runs.measures import MINUS, Measure, count

TIMES = "\N{MULTIPLICATION SIGN}"


def signed(value: float) -> str:
    """A difference in quality."""
    return f"{value:+.3f}".replace("-", MINUS) if round(value, 3) else "0.000"


def budget(value: Any) -> str:
    """A budget: a share, a count, or none."""
    if value is None:
        return "default"
    return f"{100 * value:g}%" if isinstance(value, float) else count(value, "point")


def tolerance(measure: Measure, value: float) -> str:
    """The loss that is accepted, in words."""
    return f"{value:g}" if measure.is_share else f"{100 * value:g}%"
