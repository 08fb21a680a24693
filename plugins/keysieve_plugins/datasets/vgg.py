"""The affine covariant regions sequences (Mikolajczyk et al., IJCV 2005)."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve_plugins.datasets._sequences import SequenceDataset


@dataclass
class Vgg(SequenceDataset):
    """Matching on the VGG sequences: img1 to img6, with H1to2p to H1to6p."""

    name: ClassVar[str] = "vgg"
