"""Paris Buildings (Philbin et al., CVPR 2008), also Revisited (Radenović et al., CVPR 2018)."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve_plugins.datasets._landmarks import Landmarks


@dataclass
class Paris(Landmarks):
    """Retrieval on Paris Buildings: 55 boxed queries for 11 landmarks."""

    name: ClassVar[str] = "paris"


@dataclass
class RevisitedParis(Landmarks):
    """Retrieval on Revisited Paris: 70 queries, scored as easy, medium and hard."""

    name: ClassVar[str] = "rparis"
    revisited: ClassVar[bool] = True
