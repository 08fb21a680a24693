"""What a pose or a model rests on: matches, inliers, images and 3D points."""

from dataclasses import dataclass
from math import inf
from typing import ClassVar

import numpy as np

from keysieve.api import Metric, MetricContext, Record, Shot
from keysieve_plugins.metrics._base import Share
from keysieve_plugins.tasks._geometry import EPIPOLAR_TOLERANCE, epipolar_errors
from keysieve_plugins.tasks.pose import PosedPair


class Count(Metric):
    """A number of things, whose intervals are shown only when it is primary."""

    unit: ClassVar[str] = "count"
    range: ClassVar[tuple[float, float]] = (0, inf)
    is_featured: ClassVar[bool] = False


@dataclass
class EpipolarMatches(Count):
    """The matches within 2 px of the true epipolar geometry."""

    name: ClassVar[str] = "epipolar_matches"
    tasks: ClassVar[tuple[str, ...]] = ("pose",)

    def score(self, prediction: Record, pair: PosedPair, context: MetricContext) -> float:
        ends = prediction["reference_xy"], prediction["target_xy"]
        errors = epipolar_errors(*ends, pair.reference, pair.target)
        return float(np.count_nonzero(errors <= EPIPOLAR_TOLERANCE))


@dataclass
class PoseInliers(Count):
    """The matches that agree with the pose that was found."""

    name: ClassVar[str] = "pose_inliers"
    tasks: ClassVar[tuple[str, ...]] = ("pose", "localization")

    def score(self, prediction: Record, truth: object, context: MetricContext) -> float:
        return float(np.sum(prediction["inliers"]))


@dataclass
class RegisteredShare(Share):
    """The share of images that are in their scene's largest model."""

    name: ClassVar[str] = "registered_share"
    tasks: ClassVar[tuple[str, ...]] = ("reconstruction",)

    def score(self, prediction: Record, shot: Shot, context: MetricContext) -> float:
        return float(prediction["pose"] is not None)


@dataclass
class Points3d(Count):
    """The 3D points in the map or the largest model of an image's scene."""

    name: ClassVar[str] = "points_3d"
    label: ClassVar[str] = "3D points"
    tasks: ClassVar[tuple[str, ...]] = ("localization", "reconstruction")

    def score(self, prediction: Record, shot: Shot, context: MetricContext) -> float:
        return float(context.state["point_count"])
