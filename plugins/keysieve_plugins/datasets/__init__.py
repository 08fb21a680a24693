"""The built-in datasets. Modules whose names start with an underscore hold what they share."""

from keysieve.api import Dataset, hookimpl
from keysieve_plugins.datasets.folder import Folder
from keysieve_plugins.datasets.holidays import Holidays
from keysieve_plugins.datasets.hpatches import HPatches
from keysieve_plugins.datasets.oxford import Oxford, RevisitedOxford
from keysieve_plugins.datasets.paris import Paris, RevisitedParis
from keysieve_plugins.datasets.rooms import Rooms
from keysieve_plugins.datasets.scene import Scenes
from keysieve_plugins.datasets.ukbench import UkBench
from keysieve_plugins.datasets.vgg import Vgg
from keysieve_plugins.datasets.views import Views
from keysieve_plugins.datasets.warped import Warped


@hookimpl
def keysieve_datasets() -> list[type[Dataset]]:
    """Register the built-in datasets."""
    return [
        Vgg,
        HPatches,
        Warped,
        Oxford,
        Paris,
        RevisitedOxford,
        RevisitedParis,
        Holidays,
        UkBench,
        Folder,
        Views,
        Scenes,
        Rooms,
    ]
