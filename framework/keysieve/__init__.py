"""Find out which keypoints you can throw away, and what it costs you.

Plugin authors import `keysieve.api`. The names here load on first use, so that `import keysieve`
costs nothing and only `evaluate` brings in Hydra and MLflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keysieve.apply.detection import detect
    from keysieve.apply.extraction import extract
    from keysieve.apply.index.changes import Changes
    from keysieve.apply.index.interface import Index
    from keysieve.apply.index.searching import Hit
    from keysieve.apply.selection import select
    from keysieve.compute.neighbors import NeighborIndex
    from keysieve.core.errors import KeysieveError
    from keysieve.core.features import Features
    from keysieve.experiments.evaluation import evaluate
    from keysieve.runs.results import Result

_HOMES = {
    "Features": "core.features",
    "Changes": "apply.index.changes",
    "Hit": "apply.index.searching",
    "Index": "apply.index.interface",
    "KeysieveError": "core.errors",
    "NeighborIndex": "compute.neighbors",
    "Result": "runs.results",
    "detect": "apply.detection",
    "evaluate": "experiments.evaluation",
    "extract": "apply.extraction",
    "select": "apply.selection",
}
__all__ = [
    "Changes",
    "Features",
    "Hit",
    "Index",
    "KeysieveError",
    "NeighborIndex",
    "Result",
    "detect",
    "evaluate",
    "extract",
    "select",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'keysieve' has no attribute {name!r}")
    return getattr(import_module(f"keysieve.{_HOMES[name]}"), name)
