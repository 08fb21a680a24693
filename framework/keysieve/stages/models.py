"""Runs plugins' set-up steps, once in each process."""

import threading
from copy import deepcopy
from importlib.util import find_spec
from typing import Any, TypeVar

from cachetools import LRUCache, cached

from keysieve.compute.timing import not_timed
from keysieve.contracts.plugin import Plugin, blaming

Kind = TypeVar("Kind", bound=Plugin)


def has_setup(plugin: Plugin) -> bool:
    """Whether the plugin or one of its parts has a set-up step."""
    return type(plugin).setup is not Plugin.setup or any(map(has_setup, plugin.parts()))


def set_up(plugin: Kind, key: str, device: str) -> Kind:
    """A copy of the plugin that has been set up. The plugin itself stays small, and pickles."""
    with not_timed():
        ready: Kind = _copy_with_models(plugin, key, device)
    return ready


@cached(LRUCache(8), key=lambda _, *name: name, condition=threading.Condition())
def _copy_with_models(plugin: Plugin, _key: str, device: str) -> Any:
    ready = deepcopy(plugin)
    _run_setup(ready, _best_device(plugin) if device == "auto" else device)
    return ready


def _run_setup(plugin: Plugin, device: str) -> None:
    for part in plugin.parts():
        _run_setup(part, device)
    with blaming(plugin):
        plugin.setup(device)


def _best_device(plugin: Plugin) -> str:
    if not plugin.uses_device or find_spec("torch") is None:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
