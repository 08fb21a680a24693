"""Reconstruction: all cameras of a scene from its thinned images, by COLMAP's mapper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import (
    Array,
    Camera,
    Chance,
    Picture,
    Record,
    SceneData,
    Shot,
    Split,
    TaskContext,
    fit_within,
    quiet_pycolmap,
    require_pycolmap,
)
from keysieve_plugins.tasks._geometry import FAILED, relative_error
from keysieve_plugins.tasks._mapper import reconstruct, verified_matches
from keysieve_plugins.tasks._scenes import SceneTask, pose_from
from keysieve_plugins.tasks._top_view import LEGEND, draw_model

_DRAWN_POINTS = 5000


@dataclass
class Reconstruction(SceneTask):
    """Thins every image of a scene, and gives the matches to COLMAP's mapper."""

    name: ClassVar[str] = "reconstruction"
    export: ClassVar[tuple[str, ...]] = ("--matches", "--to", "database.db")
    primary: ClassVar[str] = "reconstruction_auc_5deg"
    item_noun: ClassVar[str] = "image"
    stage: ClassVar[str] = "map"
    preparation: ClassVar[str] = "map"
    has_queries: ClassVar[bool] = False

    def splits(self, data: SceneData, folds: int) -> Sequence[Split]:
        require_pycolmap("It")
        return data.splits(folds)

    def setup(self, device: str) -> None:
        with quiet_pycolmap():
            super().setup(device)

    def prepare(self, split: Split, context: TaskContext) -> Record:
        scene = split.items[0].scene
        cameras, keypoints = zip(
            *(undistorted(each.camera, context.stored(each.photo).xy) for each in scene.images),
            strict=True,
        )
        matches = verified_matches(scene.photos, cameras, keypoints, context)
        seed = int(context.rng(*scene.photos).integers(2**31))
        poses, points = np.full((len(cameras), 3, 4), np.nan), np.empty((0, 3))
        if (model := reconstruct(cameras, keypoints, matches, seed)) is not None:
            for image_id in model.reg_image_ids():
                poses[image_id - 1] = model.image(image_id).cam_from_world().matrix()
            points = np.reshape(
                [model.point3D(n).xyz for n in sorted(model.point3D_ids())], (-1, 3)
            )
        drawn = points[:: 1 + len(points) // _DRAWN_POINTS]
        return {"poses": poses, "points": drawn, "point_count": len(points)}

    def predict(self, shot: Shot, context: TaskContext) -> Record:
        pose = context.state["poses"][shot.number]
        return {"pose": pose if np.isfinite(pose).all() else None}

    def chance(self, data: SceneData, split: Split) -> Chance:
        return Chance(self.primary, [0.0] * len(split.items), [0.0] * len(split.items))

    def draw(
        self, shot: Shot, prediction: Record, scores: Mapping[str, float], context: TaskContext
    ) -> Picture:
        state, truth = context.state, [image.pose for image in shot.scene.images]
        found = [*map(pose_from, state["poses"])]
        caption = (
            f"{len(found) - found.count(None)} of {len(found)} images of {shot.scene.name} are "
            f"registered, with {state['point_count']:,} points. {LEGEND}"
        )
        return Picture("model", caption, draw_model(truth, found, state["points"], shot.number))


def undistorted(camera: Camera, xy: Array) -> tuple[Camera, Array]:
    """A pinhole camera of at most 1,024 pixels, which tolerances suit, and the keypoints in it."""
    size, focal = fit_within(camera.size, 1024), 1 / camera.pixel
    middle = size[0] / 2, size[1] / 2
    return Camera("SIMPLE_PINHOLE", size, (focal, *middle)), camera.rays(xy) * focal + middle


def pair_errors(poses: Array, shot: Shot) -> Array:
    """The error, in degrees, of the pose of each other image relative to this one."""
    own, truth = pose_from(poses[shot.number]), shot.image.pose
    errors = np.full(len(poses), FAILED)
    for number, (matrix, image) in enumerate(zip(poses, shot.scene.images, strict=True)):
        if own is not None and (other := pose_from(matrix)) is not None:
            errors[number] = relative_error(other.seen_from(own), image.pose.seen_from(truth))
    return np.delete(errors, shot.number)
