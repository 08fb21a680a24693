"""The area under recall against a pose's error in degrees, for each task on scenes."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from keysieve.api import Array, MetricContext, Record, Shot, option
from keysieve_plugins.metrics._base import Share
from keysieve_plugins.tasks.localization import localization_error
from keysieve_plugins.tasks.pose import PosedPair, pose_error
from keysieve_plugins.tasks.reconstruction import pair_errors

_HELP = "The limit of the main score, which is added to those."


@dataclass
class AngleAuc(Share):
    """A failure scores 0, and stays in the mean."""

    limits: ClassVar[tuple[int, ...]] = (5, 10, 20)
    degrees: int = option(5, _HELP, minimum=1)

    def _limits(self) -> dict[str, int]:
        return {f"{self.name}_{limit}deg": limit for limit in (self.degrees, *self.limits)}

    def labels(self) -> Mapping[str, str]:
        task = self.tasks[0]
        return {name: f"{task} AUC at {n}\N{DEGREE SIGN}" for name, n in self._limits().items()}

    @abstractmethod
    def errors(self, prediction: Record, truth: Any, context: MetricContext) -> float | Array:
        """The item's errors, in degrees."""

    def score(self, prediction: Record, truth: Any, context: MetricContext) -> Mapping[str, float]:
        errors = self.errors(prediction, truth, context)
        limits = self._limits().items()
        return {name: float(np.maximum(0, 1 - errors / limit).mean()) for name, limit in limits}


@dataclass
class PoseAuc(AngleAuc):
    """The area under recall against the relative pose's error, up to 5, 10 and 20 degrees."""

    name: ClassVar[str] = "pose_auc"
    tasks: ClassVar[tuple[str, ...]] = ("pose",)

    def errors(self, prediction: Record, pair: PosedPair, context: MetricContext) -> float:
        return pose_error(prediction, pair)


@dataclass
class LocalizationAuc(AngleAuc):
    """The area under recall against a query's error, up to 1 and 5 degrees."""

    name: ClassVar[str] = "localization_auc"
    tasks: ClassVar[tuple[str, ...]] = ("localization",)
    limits: ClassVar[tuple[int, ...]] = (1, 5)
    degrees: int = option(1, _HELP, minimum=1)

    def errors(self, prediction: Record, shot: Shot, context: MetricContext) -> float:
        return localization_error(prediction, shot)


@dataclass
class ReconstructionAuc(AngleAuc):
    """The area under recall against every pair's error in a model, up to 5, 10 and 20 degrees."""

    name: ClassVar[str] = "reconstruction_auc"
    tasks: ClassVar[tuple[str, ...]] = ("reconstruction",)

    def errors(self, prediction: Record, shot: Shot, context: MetricContext) -> Array:
        return pair_errors(context.state["poses"], shot)
