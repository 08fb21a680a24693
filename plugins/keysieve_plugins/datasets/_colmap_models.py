"""Reads a COLMAP model, and fits its cameras to the image files as they are now."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keysieve.api import (
    Array,
    Camera,
    Features,
    KeysieveError,
    Pose,
    Size,
    exif_orientation,
    image_size,
    quiet_pycolmap,
    read_text,
    to_stored,
)

_IMAGE_LINE = re.compile(r"(\d+)((?:\s+[-+.\deE]+){7}\s+\d+)\s+(.*[^-+.\deE\s].*)")


class ModelImage(NamedTuple):
    """A registered image, with the ids of the 3D points that it sees and their median depth."""

    name: str
    camera: Camera
    pose: Pose
    points: Array
    depth: float | None


def model_files(folder: Path, names: set[str]) -> dict[str, Path]:
    """The files of the model among a folder's `names`, by COLMAP's name for them, if it has one."""
    for suffix in (".bin", ".txt"):
        wanted = [part + suffix for part in ("cameras", "images", "points3D", "rigs", "frames")]
        found = {w: folder / name for w in wanted for name in names if name.lower() == w.lower()}
        if {*wanted[:2]} <= found.keys():
            return found
    return {}


def read_model(files: dict[str, Path]) -> list[ModelImage]:
    """The registered images of a text or binary model."""
    folder, names = next(iter(files.values())).parent, dict[int, str]()
    with quiet_pycolmap() as pycolmap, tempfile.TemporaryDirectory() as clean:
        if "images.txt" in files:
            names = _write_clean(files, Path(clean))
        try:
            model = pycolmap.Reconstruction(clean if "images.txt" in files else folder)
        except (ValueError, RuntimeError, IndexError, MemoryError) as error:
            raise KeysieveError(f"COLMAP can't read the model in {folder}: {error}") from error
    points = {number: point.xyz for number, point in model.points3D.items()}
    images = []
    for number in model.reg_image_ids():
        image = model.image(number)
        matrix = np.array(image.cam_from_world().matrix())
        seen = [point.point3D_id for point in image.get_observation_points2D()]
        seen = [each for each in seen if each in points]
        pose = Pose(matrix[:, :3], matrix[:, 3])
        depths = pose.apply(np.reshape([points[each] for each in seen], (-1, 3)))[:, 2]
        depth = float(np.median(depths)) if seen else None
        name = names.get(number, image.name)
        images.append(ModelImage(name, camera_of(image.camera), pose, np.array(seen, int), depth))
    return images


def _write_clean(files: dict[str, Path], folder: Path) -> dict[int, str]:
    """Copy a text model in the one form that COLMAP reads rightly, and give its images' names.

    COLMAP takes every second line for an image's points, even if an editor has dropped or added
    empty lines, and it may cut a name at a space.
    """
    names: dict[int, str] = {}
    (folder / "points3D.txt").touch()
    for part, path in files.items():
        numbered = enumerate(map(str.strip, read_text(path).splitlines()), 1)
        rows = [(number, line) for number, line in numbered if line and not line.startswith("#")]
        lines = [" ".join(line.split()) for _, line in rows if part != "images.txt"]
        for number, line in rows if part == "images.txt" else ():
            if found := _IMAGE_LINE.fullmatch(line):
                if int(found[1]) in names:
                    raise KeysieveError(f"{path}, line {number}: the id {found[1]} is used twice.")
                names[int(found[1])] = found[3]
                values = [float(value) for value in found[2].split()]
                turn = np.divide(values[:4], np.linalg.norm(values[:4]) or np.nan)
                lines += [" ".join([found[1], *map(str, turn), *found[2].split()[4:], "_"]), ""]
            elif lines and not lines[-1] and re.fullmatch(r"[-+.\deE\s]+", line):
                lines[-1] = " ".join(line.split())
            else:
                raise KeysieveError(
                    f"{path}, line {number} is neither an image (IMAGE_ID QW QX QY QZ TX TY TZ "
                    "CAMERA_ID NAME) nor its points. Correct it."
                )
        (folder / part).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return names


def camera_of(camera: Any) -> Camera:
    """From pycolmap's camera."""
    return Camera(camera.model.name, (camera.width, camera.height), tuple(camera.params.tolist()))


def fitted(camera: Camera, path: Path) -> Camera:
    """The camera with its map from this file's keypoints, or an error if the two can't agree.

    COLMAP ignores EXIF rotation, so the stored pixels are tried first. A model that another
    program made from the upright image shows itself by its shape.
    """
    try:
        size, orientation = image_size(path), exif_orientation(path)
    except KeysieveError:  # The framework lists all such images at once.
        return camera
    basis = Features(np.eye(3, 2, -1, dtype=np.float32), np.empty((3, 0)), size)
    for frame in (to_stored(basis, orientation), basis):
        if _has_shape(frame.image_size, camera.size):
            origin, x, y = (frame.xy + 0.5) * np.divide(camera.size, frame.image_size)
            affine = np.column_stack([x - origin, y - origin, origin])
            return replace(camera, from_photo=tuple(affine.ravel().tolist()))
    is_turned = _has_shape((size[1], size[0]), camera.size)
    raise KeysieveError(
        f"{path} is {size[0]} x {size[1]}, and its camera is {camera.size[0]} x {camera.size[1]}. "
        f"It was {'rotated' if is_turned else 'cropped or undistorted'} after the model was made. "
        "Name the model's own images with dataset.images."
    )


def _has_shape(size: Size, other: Size) -> bool:
    """Whether one is the other resized, give or take the rounding of a side."""
    small, large = sorted([size, other])
    return abs(small[0] * large[1] - small[1] * large[0]) <= max(large)
