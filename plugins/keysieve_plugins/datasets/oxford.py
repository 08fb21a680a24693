"""Oxford Buildings (Philbin et al., CVPR 2007), also Revisited (Radenović et al., CVPR 2018)."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve_plugins.datasets._landmarks import Landmarks


@dataclass
class Oxford(Landmarks):
    """Retrieval on Oxford Buildings: 55 boxed queries for 11 landmarks."""

    name: ClassVar[str] = "oxford"


@dataclass
class RevisitedOxford(Landmarks):
    """Retrieval on Revisited Oxford: 70 queries, scored as easy, medium and hard."""

    name: ClassVar[str] = "roxford"
    revisited: ClassVar[bool] = True
