"""Relative pose: where the second camera of a pair stands, as seen from the first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from keysieve.api import (
    Chance,
    KeysieveError,
    Photo,
    Picture,
    PosedImage,
    Record,
    SceneData,
    Split,
    TaskContext,
    option,
    training_photographs,
)
from keysieve_plugins.tasks._geometry import (
    EPIPOLAR_TOLERANCE,
    IDEAL_CAMERA,
    epipolar_errors,
    relative_error,
)
from keysieve_plugins.tasks._scenes import SceneTask, pose_from, ransac_options
from keysieve_plugins.tasks.matching import save_matches


@dataclass(frozen=True, eq=False)
class PosedPair:
    """Two images of one scene."""

    reference: PosedImage
    target: PosedImage
    group: str

    @property
    def id(self) -> str:
        return f"{self.reference.photo.id} -> {self.target.photo.id}"


@dataclass
class RelativePose(SceneTask):
    """Thins both images of each pair, and estimates their relative pose with PoseLib."""

    name: ClassVar[str] = "pose"
    is_usual: ClassVar[bool] = True
    primary: ClassVar[str] = "pose_auc_5deg"
    uses: ClassVar[tuple[str, ...]] = ("matcher", "repeats", "save_matches")
    allows_partners: ClassVar[bool] = False
    item_noun: ClassVar[str] = "pair"
    stage: ClassVar[str] = "estimate"
    pixels: float = option(0.75, "RANSAC's tolerance, in an image of at most 1,024.", minimum=0)

    def splits(self, data: SceneData, folds: int) -> Sequence[Split]:
        pairs, uses = [], Counter[str]()
        for scene in data.scenes:
            images = {image.photo.id: image for image in scene.images}
            for ids in scene.pairs:
                uses[owner := min(ids, key=uses.__getitem__)] += 1  # So that groups are even.
                group = data.group(scene, images[owner].photo)
                pairs.append(PosedPair(images[ids[0]], images[ids[1]], group))
        if not pairs:
            raise KeysieveError("no two images overlap. List some that do in pairs.txt.")
        stored = {image.photo: None for pair in pairs for image in (pair.reference, pair.target)}
        # Any image of the scene would tell a selector what the other view holds.
        others = [Photo(path.name, path) for path in training_photographs()]
        return [Split(pairs, [*stored], (), others, "embedded photographs")]

    def predict(self, pair: PosedPair, context: TaskContext) -> Record:
        import poselib

        first, second = pair.reference, pair.target
        matches = context.match(first.photo, second.photo)
        rays = first.camera.rays(matches.reference_xy), second.camera.rays(matches.target_xy)
        usable = np.flatnonzero(np.isfinite(np.hstack(rays)).all(axis=1))
        pose, inliers = None, np.zeros(len(matches.indices), bool)
        if len(usable) >= 5:
            options = ransac_options(context.rng(first.photo, second.photo))
            tolerance = self.pixels * (first.camera.pixel + second.camera.pixel) / 2
            found, about = poselib.estimate_relative_pose(
                *(each[usable] for each in rays),
                *(IDEAL_CAMERA, IDEAL_CAMERA, options | {"max_epipolar_error": tolerance}),
            )
            if about["num_inliers"] >= 5:
                pose, inliers[usable] = np.array(found.Rt), about["inliers"]
        return matches._asdict() | {"pose": pose, "inliers": inliers}

    def chance(self, data: SceneData, split: Split) -> Chance:
        return Chance(self.primary, [0.0] * len(split.items), [0.0] * len(split.items))

    def draw(
        self, pair: PosedPair, prediction: Record, scores: Mapping[str, float], context: TaskContext
    ) -> Picture:
        ends = prediction["reference_xy"], prediction["target_xy"]
        correct = epipolar_errors(*ends, pair.reference, pair.target) <= EPIPOLAR_TOLERANCE
        picture = context.draw_matches(pair.reference.photo, pair.target.photo, *ends, correct)
        found = f"The pose is {pose_error(prediction, pair):.2f} degrees off."
        finding = "No pose was found." if prediction["pose"] is None else found
        return picture._replace(caption=f"{finding} {picture.caption}")

    def save(
        self,
        pairs: Sequence[PosedPair],
        predictions: Sequence[Record],
        context: TaskContext,
        folder: Path,
    ) -> None:
        save_matches([pair.id for pair in pairs], predictions, folder)


def pose_error(prediction: Record, pair: PosedPair) -> float:
    """In degrees."""
    truth = pair.target.pose.seen_from(pair.reference.pose)
    return relative_error(pose_from(prediction["pose"]), truth)
