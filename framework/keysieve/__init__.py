"""Find out which keypoints you can throw away, and what it costs you.

Plugin authors import `keysieve.api`. The names here load on first use, so that `import keysieve`
costs nothing and only `evaluate` brings in Hydra and MLflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keysieve.errors import KeysieveError
    from keysieve.evaluation import evaluate
    from keysieve.features import Features
    from keysieve.neighbors import NeighborIndex
    from keysieve.results import Result
    from keysieve.single.detection import detect
    from keysieve.single.selection import select

_HOMES = {
    "Features": "features",
    "KeysieveError": "errors",
    "NeighborIndex": "neighbors",
    "Result": "results",
    "detect": "single.detection",
    "evaluate": "evaluation",
    "select": "single.selection",
}
__all__ = ["Features", "KeysieveError", "NeighborIndex", "Result", "detect", "evaluate", "select"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'keysieve' has no attribute {name!r}")
    return getattr(import_module(f"keysieve.{_HOMES[name]}"), name)
