"""The built-in encoders."""

from keysieve.api import Encoder, hookimpl
from keysieve_plugins.encoders.asmk import Asmk
from keysieve_plugins.encoders.bow import Bow
from keysieve_plugins.encoders.cnn import Cnn
from keysieve_plugins.encoders.fisher import Fisher
from keysieve_plugins.encoders.fusion import Fusion
from keysieve_plugins.encoders.rootsift import RootSift
from keysieve_plugins.encoders.vlad import Vlad


@hookimpl
def keysieve_encoders() -> list[type[Encoder]]:
    return [Bow, RootSift, Vlad, Fisher, Cnn, Asmk, Fusion]
