"""RootSIFT (Arandjelović and Zisserman, 2012)."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve.api import Words
from keysieve_plugins.encoders.bow import Bow


@dataclass
class RootSift(Bow):
    """A bag of words over the square roots of L1-normalised descriptors; bits stay as they are."""

    name: ClassVar[str] = "rootsift"
    words: ClassVar[Words] = Words(transform="root")
