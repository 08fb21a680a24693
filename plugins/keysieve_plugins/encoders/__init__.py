"""The built-in encoders."""

from keysieve.api import Encoder, hookimpl
from keysieve_plugins.encoders.bow import Bow
from keysieve_plugins.encoders.rootsift import RootSift


@hookimpl
def keysieve_encoders() -> list[type[Encoder]]:
    return [Bow, RootSift]
