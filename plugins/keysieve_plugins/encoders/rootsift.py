"""RootSIFT (Arandjelović and Zisserman, 2012)."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve.api import Features, KeysieveError, Words
from keysieve_plugins.encoders.bow import Bow


@dataclass
class RootSift(Bow):
    """A bag of words over the square roots of L1-normalised descriptors."""

    name: ClassVar[str] = "rootsift"
    words: ClassVar[Words] = Words(transform="root")

    def check(self, sample: Features) -> None:
        if sample.metric == "hamming":
            raise KeysieveError("binary descriptors have no square root; use encoder=bow")
