"""The built-in reducers."""

from keysieve.api import Reducer, hookimpl
from keysieve_plugins.reducers.laplacian_score import LaplacianScore
from keysieve_plugins.reducers.lpp import Lpp
from keysieve_plugins.reducers.none import NoReducer
from keysieve_plugins.reducers.pca import Pca
from keysieve_plugins.reducers.sr_lpp import SrLpp


@hookimpl
def keysieve_reducers() -> list[type[Reducer]]:
    return [NoReducer, Pca, Lpp, SrLpp, LaplacianScore]
