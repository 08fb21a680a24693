"""The built-in selectors."""

from keysieve.api import Selector, hookimpl
from keysieve_plugins.selectors.all import All
from keysieve_plugins.selectors.fs import Fs
from keysieve_plugins.selectors.largest import Largest
from keysieve_plugins.selectors.random import Random
from keysieve_plugins.selectors.strongest import Strongest


@hookimpl
def keysieve_selectors() -> list[type[Selector]]:
    return [All, Fs, Largest, Random, Strongest]
