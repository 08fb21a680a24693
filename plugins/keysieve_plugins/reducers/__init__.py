"""The built-in reducers."""

from keysieve.api import Reducer, hookimpl
from keysieve_plugins.reducers.none import NoReducer


@hookimpl
def keysieve_reducers() -> list[type[Reducer]]:
    return [NoReducer]
