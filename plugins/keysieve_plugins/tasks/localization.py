"""Localization: where a new photograph was taken, in a map made of thinned images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import (
    PARTNERS,
    Array,
    Chance,
    KeysieveError,
    Picture,
    PosedImage,
    Record,
    Scene,
    SceneData,
    Shot,
    Split,
    TaskContext,
    View,
    most_similar,
    nested,
    option,
    signatures,
    unnested,
)
from keysieve_plugins.tasks._geometry import (
    FAILED,
    IDEAL_CAMERA,
    REPROJECTION_TOLERANCE,
    build_map,
    map_pairs,
    rotation_angle,
)
from keysieve_plugins.tasks._scenes import SceneTask, pose_from, ransac_options

_BYTES_A_POINT, _BYTES_AN_ID = 12, 4


@dataclass
class Localization(SceneTask):
    """Triangulates a map from thinned images with known poses, and locates the others in it."""

    name: ClassVar[str] = "localization"
    primary: ClassVar[str] = "localization_auc_1deg"
    uses: ClassVar[tuple[str, ...]] = ("matcher", "repeats")
    item_noun: ClassVar[str] = "query"
    stage: ClassVar[str] = "estimate"
    preparation: ClassVar[str] = "triangulate"
    pixels: float = option(3.0, "RANSAC's tolerance, in an image of at most 1,024.", minimum=0)

    def splits(self, data: SceneData, folds: int) -> Sequence[Split]:
        splits = []
        for scene in (scene for scene in data.scenes if len(scene.images) > 2):
            if any(image.depth is None for image in scene.images):
                raise KeysieveError(
                    f"the images of {scene.name} share no point that agrees with their poses, so "
                    "its depth is unknown. Check that the model belongs to these images."
                )
            shots, stored = data.shots(scene)[1::3], [image.photo for image in map_images(scene)]
            queries = {shot.image.photo.key: shot.id for shot in shots}
            training = [photo for photo in stored if photo.key not in queries]
            views, name = [View(shot.image.photo) for shot in shots], f"map images of {scene.name}"
            splits.append(Split(shots, stored, views, training, name, queries))
        if not splits:
            raise KeysieveError("it needs a scene of three images or more.")
        return splits

    def prepare(self, split: Split, context: TaskContext) -> Record:
        images = map_images(split.items[0].scene)
        scene_map = build_map(images, map_pairs(images), context)
        sample = context.stored(images[0].photo)
        sighting = sample.descriptors.itemsize * sample.descriptors.shape[1] + _BYTES_AN_ID
        size = _BYTES_A_POINT * len(scene_map["points"]) + sighting * len(scene_map["ids"])
        state = {**scene_map, "point_count": len(scene_map["points"]), "map_bytes": size}
        if len(images) <= PARTNERS:
            return state
        descriptors = [
            context.stored(image.photo).descriptors[scene_map["rows"][_sightings(scene_map, n)]]
            for n, image in enumerate(images)
        ]
        search = signatures(descriptors, sample.metric)
        size += sum(array.nbytes for array in search.values())
        return state | nested("search", search) | {"map_bytes": size}

    def predict(self, shot: Shot, context: TaskContext) -> Record:
        import poselib

        query, features = shot.image, context.query(shot.image.photo)
        rows, sightings = _map_matches(shot, context)
        # Several map images can offer one point for one keypoint, which is one match.
        ids = context.state["ids"][sightings]
        rays = query.camera.rays(features.xy[rows])
        once = np.unique(np.column_stack([rows, ids]), axis=0, return_index=True)[1]
        once = once[np.isfinite(rays[once]).all(axis=1)]
        pose, count = None, 0
        if len(once) >= 4:
            options = ransac_options(context.rng(query.photo))
            options["max_reproj_error"] = self.pixels * query.camera.pixel
            points = context.state["points"][ids[once]]
            found, about = poselib.estimate_absolute_pose(rays[once], points, IDEAL_CAMERA, options)
            if about["num_inliers"] >= 4:
                pose, count = np.array(found.Rt), about["num_inliers"]
        return {"pose": pose, "inliers": count, "rows": rows, "sightings": sightings}

    def chance(self, data: SceneData, split: Split) -> Chance:
        return Chance(self.primary, [0.0] * len(split.items), [0.0] * len(split.items))

    def draw(
        self, shot: Shot, prediction: Record, scores: Mapping[str, float], context: TaskContext
    ) -> Picture:
        query, scene_map = shot.image, context.state
        seen_in = scene_map["images"][prediction["sightings"]]
        best = np.bincount(seen_in, minlength=1).argmax()
        photo, sightings = (
            map_images(shot.scene)[best].photo,
            prediction["sightings"][seen_in == best],
        )
        starts = context.stored(photo).xy[scene_map["rows"][sightings]]
        ends = context.query(query.photo).xy[prediction["rows"][seen_in == best]]
        seen = query.pose.apply(scene_map["points"][scene_map["ids"][sightings]])
        errors = np.linalg.norm(seen[:, :2] / seen[:, 2:] - query.camera.rays(ends), axis=1)
        correct = errors <= REPROJECTION_TOLERANCE * query.camera.pixel
        picture = context.draw_matches(photo, query.photo, starts, ends, correct)
        found = f"The query is {localization_error(prediction, shot):.2f} degrees off."
        finding = "The query was not located." if prediction["pose"] is None else found
        where = "It is on the right, beside the map image that it matches most."
        return picture._replace(caption=f"{finding} {where} {picture.caption}")


def map_images(scene: Scene) -> list[PosedImage]:
    """All but every third image."""
    return [image for number, image in enumerate(scene.images) if number % 3 != 1]


def _sightings(scene_map: Record, image: int) -> Array:
    return np.arange(*np.searchsorted(scene_map["images"], [image, image + 1]))


def _map_matches(shot: Shot, context: TaskContext) -> tuple[Array, Array]:
    """Rows of the query's features, and the sightings of the map that they match."""
    images, scene_map, photo = map_images(shot.scene), context.state, shot.image.photo
    candidates, found = np.arange(len(images)), []
    if search := unnested("search", scene_map):
        features = context.query(photo)
        candidates = most_similar(search, features.descriptors, features.metric)
    for number in candidates:
        sightings = _sightings(scene_map, int(number))
        rows = scene_map["rows"][sightings]
        theirs, ours = context.match(images[number].photo, photo, rows).indices.T
        found.append([ours, sightings[np.searchsorted(rows, theirs)]])
    ours, sightings = np.concatenate(found, axis=1)
    return ours, sightings


def localization_error(prediction: Record, shot: Shot) -> float:
    """The larger of the rotation's error and the angle that the position's subtends, in degrees."""
    pose, truth = pose_from(prediction["pose"]), shot.image
    if pose is None or truth.depth is None:
        return FAILED
    shift = np.arctan2(np.linalg.norm(pose.centre - truth.pose.centre), truth.depth)
    return max(rotation_angle(pose.rotation, truth.pose.rotation), float(np.degrees(shift)))
