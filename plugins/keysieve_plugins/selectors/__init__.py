"""The built-in selectors."""

from keysieve.api import Selector, hookimpl
from keysieve_plugins.selectors.adaptive_graph import AdaptiveGraph
from keysieve_plugins.selectors.all import All
from keysieve_plugins.selectors.anms import Anms
from keysieve_plugins.selectors.balanced import Balanced
from keysieve_plugins.selectors.corners import Corners
from keysieve_plugins.selectors.criteria import Criteria
from keysieve_plugins.selectors.fs import Fs
from keysieve_plugins.selectors.graph import Graph
from keysieve_plugins.selectors.largest import Largest
from keysieve_plugins.selectors.learned import Learned
from keysieve_plugins.selectors.random import Random
from keysieve_plugins.selectors.saliency import Saliency
from keysieve_plugins.selectors.stability import Stability
from keysieve_plugins.selectors.strongest import Strongest
from keysieve_plugins.selectors.tracks import WholeTracks
from keysieve_plugins.selectors.tuned_graph import TunedGraph
from keysieve_plugins.selectors.uniqueness import Uniqueness
from keysieve_plugins.selectors.useful import Useful


@hookimpl
def keysieve_selectors() -> list[type[Selector]]:
    return [
        All,
        Random,
        Strongest,
        Largest,
        Anms,
        Balanced,
        Corners,
        Graph,
        TunedGraph,
        AdaptiveGraph,
        Stability,
        Uniqueness,
        Saliency,
        Criteria,
        Fs,
        Learned,
        Useful,
        WholeTracks,
    ]
