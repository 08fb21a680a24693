"""From keypoints to a model: matching, verifying, and COLMAP's incremental mapper."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keysieve.api import (
    Array,
    Camera,
    Photo,
    TaskContext,
    quiet_pycolmap,
    shortlist_pairs,
    verify,
)

# COLMAP's defaults expect thousands of points and sideways motion. They never start on a street
# that is driven along, and leave out images that have a few dozen good matches.
_MAPPER = {
    "init_min_num_inliers": 50,
    "init_max_forward_motion": 1.0,
    "init_min_tri_angle": 4.0,  # A street's wider pairs see only far walls, and mislead.
    "abs_pose_min_num_inliers": 15,
}


def verified_matches(
    photos: Sequence[Photo],
    cameras: Sequence[Camera],
    keypoints: Sequence[Array],
    context: TaskContext,
) -> dict[tuple[int, int], Array]:
    """The matches of the pairs worth matching that agree with a fundamental matrix."""

    def verified(pair: tuple[int, int]) -> Array | None:
        first, second = pair
        matches = context.match(photos[first], photos[second]).indices
        with context.timing("verify"):
            rng, size = context.rng(photos[first], photos[second]), cameras[second].size
            views = verify(
                keypoints[first][matches[:, 0]], keypoints[second][matches[:, 1]], size, rng
            )
        return matches[views.inliers] if views else None

    with context.timing("shortlist"):
        descriptors = (context.stored(photo).descriptors for photo in photos)
        pairs = shortlist_pairs(descriptors, len(photos), context.stored(photos[0]).metric)
    found = zip(pairs, context.map(verified, pairs), strict=True)
    return {pair: matches for pair, matches in found if matches is not None}


def reconstruct(
    cameras: Sequence[Camera],
    keypoints: Sequence[Array],
    matches: Mapping[tuple[int, int], Array],
    seed: int,
    *,
    lenses: Sequence[int] | None = None,
) -> Any:
    """The largest model that the mapper finds, or None. Image n has the id n + 1.

    Args:
        keypoints: Each image's, in its camera's pixels.
        lenses: If the cameras are guesses to refine: for each image, the first with its camera.
    """
    with quiet_pycolmap() as pycolmap, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "database.db")
        with pycolmap.Database.open(path) as database, pycolmap.DatabaseTransaction(database):
            for number, (camera, xy) in enumerate(zip(cameras, keypoints, strict=True)):
                lens = lenses[number] if lenses else number
                _write_image(pycolmap, database, number + 1, lens + 1, camera)
                database.write_keypoints(number + 1, np.nan_to_num(xy).astype(np.float32))
            for (first, second), rows in matches.items():
                kind = pycolmap.TwoViewGeometryConfiguration.UNCALIBRATED
                views = pycolmap.TwoViewGeometry(config=kind, inlier_matches=rows.astype(np.uint32))
                database.write_two_view_geometry(first + 1, second + 1, views)
        options = pycolmap.IncrementalPipelineOptions(
            num_threads=1,  # With more, the model differs from run to run.
            random_seed=seed,
            min_model_size=2,
            extract_colors=False,
            ba_refine_focal_length=bool(lenses),
            ba_refine_extra_params=bool(lenses),
        )
        options.mapper.mergedict(_MAPPER)
        models = pycolmap.incremental_mapping(path, folder, folder, options) if matches else {}
    return max(models.values(), key=lambda model: model.num_reg_images(), default=None)


def _write_image(pycolmap: Any, database: Any, image_id: int, camera_id: int, own: Camera) -> None:
    """COLMAP wants every camera in a rig, and every image in a frame."""
    width, height = own.size
    camera = pycolmap.Camera(
        camera_id=camera_id, model=own.model, width=width, height=height, params=own.params
    )
    camera.has_prior_focal_length = True
    if image_id == camera_id:
        database.write_camera(camera, use_camera_id=True)
        rig = pycolmap.Rig(rig_id=camera_id)
        rig.add_ref_sensor(camera.sensor_id)
        database.write_rig(rig, use_rig_id=True)
    image = pycolmap.Image(name=str(image_id), camera_id=camera_id, image_id=image_id)
    database.write_image(image, use_image_id=True)
    frame = pycolmap.Frame(frame_id=image_id, rig_id=camera_id)
    frame.add_data_id(image.data_id)
    database.write_frame(frame, use_frame_id=True)
