"""The built-in selectors."""

from keysieve.api import Selector, hookimpl
from keysieve_plugins.selectors.all import All
from keysieve_plugins.selectors.anms import Anms
from keysieve_plugins.selectors.criteria import Criteria
from keysieve_plugins.selectors.fs import Fs
from keysieve_plugins.selectors.graph import Graph
from keysieve_plugins.selectors.largest import Largest
from keysieve_plugins.selectors.random import Random
from keysieve_plugins.selectors.saliency import Saliency
from keysieve_plugins.selectors.stability import Stability
from keysieve_plugins.selectors.strongest import Strongest
from keysieve_plugins.selectors.uniqueness import Uniqueness


@hookimpl
def keysieve_selectors() -> list[type[Selector]]:
    return [
        All,
        Anms,
        Fs,
        Criteria,
        Graph,
        Largest,
        Random,
        Saliency,
        Stability,
        Strongest,
        Uniqueness,
    ]
