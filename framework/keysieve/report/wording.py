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


def margin(measure: Measure) -> str:
    """The loss that counts as none, in words."""
    return f"{measure.margin(1):g}" if measure.is_share else f"{measure.margin(1):.0%}"
