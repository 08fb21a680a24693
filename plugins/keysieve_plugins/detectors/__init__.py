"""The built-in detectors."""

from keysieve.api import Detector, hookimpl
from keysieve_plugins.detectors.akaze import Akaze
from keysieve_plugins.detectors.aliked import Aliked
from keysieve_plugins.detectors.brisk import Brisk
from keysieve_plugins.detectors.imported import Imported
from keysieve_plugins.detectors.kaze import Kaze
from keysieve_plugins.detectors.orb import Orb
from keysieve_plugins.detectors.sift import FastSift, Sift


@hookimpl
def keysieve_detectors() -> list[type[Detector]]:
    return [Akaze, Aliked, Brisk, FastSift, Imported, Kaze, Orb, Sift]
