"""The built-in metrics."""

from keysieve.api import Metric, hookimpl
from keysieve_plugins.metrics.average_precision import (
    Map,
    MapEasy,
    MapHard,
    MapMedium,
    MapWithoutSelf,
)
from keysieve_plugins.metrics.homography import HomographyAuc
from keysieve_plugins.metrics.matches import (
    CorrectMatches,
    InlierRatio,
    MatchCount,
    MatchingScore,
    MatchYield,
    Precision,
)
from keysieve_plugins.metrics.mma import Mma
from keysieve_plugins.metrics.pose_auc import LocalizationAuc, PoseAuc, ReconstructionAuc
from keysieve_plugins.metrics.rejection import Found
from keysieve_plugins.metrics.repeatability import Repeatability
from keysieve_plugins.metrics.support import EpipolarMatches, Points3d, PoseInliers, RegisteredShare
from keysieve_plugins.metrics.top_ranks import NsScore, PrecisionAt


@hookimpl
def keysieve_metrics() -> list[type[Metric]]:
    return [
        *(HomographyAuc, Precision, InlierRatio, MatchYield, CorrectMatches, MatchCount),
        *(Repeatability, MatchingScore, Mma),
        *(Map, MapWithoutSelf, MapEasy, MapMedium, MapHard, NsScore, PrecisionAt, Found),
        *(PoseAuc, LocalizationAuc, ReconstructionAuc),
        *(EpipolarMatches, PoseInliers, RegisteredShare, Points3d),
    ]
