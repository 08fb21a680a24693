"""Measures from all SIFT points what a scene's files lack: its depths, or all of its poses."""

from collections import Counter
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np

from keysieve.api import (
    Camera,
    KeysieveError,
    Pose,
    PosedImage,
    Record,
    Scene,
    TaskContext,
    quiet_pycolmap,
    verify,
)
from keysieve_plugins.datasets._colmap_models import camera_of, fitted
from keysieve_plugins.datasets._overlap import overlapping_pairs
from keysieve_plugins.tasks._geometry import build_map, epipolar_errors
from keysieve_plugins.tasks._mapper import reconstruct, verified_matches

_CONVINCING_MATCHES = 100
_LOOSE_TOLERANCE = 4.0


def survey_posed(scene: Scene, context: TaskContext) -> Record:
    """Each image's median depth, once the poses are seen to belong to the images."""
    numbers = {photo.id: number for number, photo in enumerate(scene.photos)}
    pairs = [(numbers[first], numbers[second]) for first, second in scene.pairs]
    _refuse_misfits(scene, pairs, context)
    depths = [image.depth for image in scene.images]
    if not any(depths):
        found = build_map(scene.images, pairs, context)
        for number, image in enumerate(scene.images):
            if len(seen := found["points"][found["ids"][found["images"] == number]]):
                depths[number] = float(np.median(image.pose.apply(seen)[:, 2]))
    usual = float(np.median(known)) if (known := [depth for depth in depths if depth]) else None
    return {"depths": [depth or usual for depth in depths]}


def _refuse_misfits(scene: Scene, pairs: list[tuple[int, int]], context: TaskContext) -> None:
    """An image that was turned, mirrored or swapped matches others well, but never as posed."""

    def fits(pair: tuple[int, int]) -> bool | None:
        first, second = (scene.images[number] for number in pair)
        matches = context.match(first.photo, second.photo)
        ends = matches.reference_xy, matches.target_xy
        agrees = epipolar_errors(*ends, first, second) <= _LOOSE_TOLERANCE
        if agrees.sum() >= 20 + 0.05 * len(agrees):
            return True
        size = context.stored(second.photo).image_size
        views = verify(*ends, size, context.rng(first.photo))
        return False if views and len(views.inliers) >= _CONVINCING_MATCHES else None

    verdicts = zip(pairs, context.map(fits, pairs), strict=True)
    votes = Counter((number, verdict) for pair, verdict in verdicts for number in pair)
    photos = enumerate(scene.photos)
    if misfits := [photo.id for n, photo in photos if votes[n, False] > 1 and not votes[n, True]]:
        raise KeysieveError(
            f"the model doesn't fit {len(misfits)} image(s): {', '.join(misfits[:10])}. They match "
            "other images, but not as their poses say. Were they rotated, mirrored or renamed "
            "since? COLMAP's poses refer to the stored pixels, without EXIF rotation."
        )


def survey_unposed(scene: Scene, context: TaskContext, *, single_camera: bool) -> Record:
    """The cameras, poses and depths of the largest model of the photographs, and their pairs."""
    cameras, lenses, known = [], [], dict[object, int]()
    for number, photo in enumerate(scene.unposed):
        assert isinstance(photo.source, Path)
        with quiet_pycolmap() as pycolmap:
            try:
                guess = pycolmap.infer_camera_from_image(photo.source)
            except (ValueError, RuntimeError) as error:
                raise KeysieveError(f"COLMAP can't read {photo.id}. Convert it to JPEG.") from error
        cameras.append(fitted(camera := camera_of(guess), photo.source))
        lens = camera.size if single_camera else camera if guess.has_prior_focal_length else number
        lenses.append(known.setdefault(lens, number))
    pairs = zip(cameras, scene.unposed, strict=True)
    keypoints = [camera.pixels(context.stored(photo).xy) for camera, photo in pairs]
    matches = verified_matches(scene.unposed, cameras, keypoints, context)
    model = reconstruct(cameras, keypoints, matches, 0, lenses=lenses)
    if model is None or model.num_reg_images() < 3:
        raise KeysieveError(
            f"{scene.name} has no COLMAP model, and its {len(cameras)} photographs don't give one. "
            "It takes three or more that overlap, from different positions."
        )
    images, seen = {}, []
    for image_id in sorted(model.reg_image_ids()):
        image, number = model.image(image_id), image_id - 1
        matrix = np.array(image.cam_from_world().matrix())
        seen.append(np.array([point.point3D_id for point in image.get_observation_points2D()], int))
        pose = Pose(matrix[:, :3], matrix[:, 3])
        points = np.reshape([model.point3D(each).xyz for each in seen[-1]], (-1, 3))
        depth = float(np.median(pose.apply(points)[:, 2])) if len(points) else None
        camera = replace(camera_of(image.camera), from_photo=cameras[number].from_photo)
        images[number] = PosedImage(scene.unposed[number], camera, pose, depth)
    usual = float(np.median([image.depth for image in images.values() if image.depth]))
    return {
        "numbers": [*images],
        "cameras": [astuple(image.camera) for image in images.values()],
        "poses": np.array([np.column_stack(image.pose) for image in images.values()]),
        "depths": [image.depth or usual for image in images.values()],
        "pairs": overlapping_pairs([*images.values()], seen),
    }


def surveyed(scene: Scene, found: Record) -> Scene:
    """The scene with what its survey found."""
    images, pairs = scene.images, scene.pairs
    if scene.unposed:
        columns = zip(found["numbers"], found["cameras"], found["poses"], strict=True)
        images = [
            PosedImage(scene.unposed[n], Camera(model, *map(tuple, rest)), Pose(m[:, :3], m[:, 3]))
            for n, (model, *rest), m in columns
        ]
        ids = {image.photo.id for image in images}
        pairs = [pair for pair in pairs or map(tuple, found["pairs"]) if ids.issuperset(pair)]
    depths = zip(images, found["depths"], strict=True)
    return Scene(scene.name, [replace(image, depth=depth) for image, depth in depths], pairs)
