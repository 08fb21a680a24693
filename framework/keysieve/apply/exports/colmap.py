"""A COLMAP database. pycolmap makes the cameras and the tables, and so owns their schema."""

import errno
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from keysieve.apply.exports.cameras import CameraOptions
from keysieve.apply.exports.images import KeptImage, kept_images
from keysieve.apply.exports.matches import VerifiedPair, verified_pairs
from keysieve.apply.folders import ThinnedFolder
from keysieve.compute.colmap import quiet_pycolmap, require_pycolmap
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.vocabulary import transformed
from keysieve.core.arrays import Array
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.core.files import atomically

_JOURNALS = ("-wal", "-shm", "-journal")
_BYTES_EMPTY, _BYTES_AN_IMAGE, _BYTES_A_POINT = 200_000, 9000, 155
_BYTES_A_PAIR, _BYTES_A_MATCH = 1000, 20


def colmap_keypoints(features: Features) -> Array:
    """(N, 6) x, y and the affine shape. COLMAP puts the first pixel's centre at (0.5, 0.5)."""
    sigma = np.ones(len(features)) if features.size is None else features.size / 2
    angle = np.zeros(len(features)) if features.angle is None else np.radians(features.angle)
    cosine, sine = sigma * np.cos(angle), sigma * np.sin(angle)
    return np.column_stack([features.xy + 0.5, cosine, -sine, sine, cosine]).astype(np.float32)


def check_colmap(path: Path, names: Sequence[str], *, add: bool) -> None:
    """Refuse a database that is in use, or whose matches new keypoints would make wrong."""
    require_pycolmap("Writing for COLMAP")
    _refuse_open(path)
    if not (add and path.exists()):
        return
    try:
        uri = f"{path.absolute().as_uri()}?immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            rows = database.execute("SELECT name FROM images JOIN keypoints USING (image_id)")
            taken = sorted({name for (name,) in rows}.intersection(names))
    except sqlite3.Error as error:
        raise KeysieveError(f"{path} is not a COLMAP database: {error}.") from error
    if taken:
        raise KeysieveError(
            f"{path} already has keypoints for {len(taken)} of the images, such as {taken[0]}, "
            "and its matches refer to them. Write a new database."
        )


def _refuse_open(path: Path) -> None:
    for journal in (Path(f"{path}-wal"), Path(f"{path}-journal")):
        if journal.exists():
            raise KeysieveError(
                f"{journal} shows that the database is open in another program, or was not "
                "closed. Close it there (or open and close it in COLMAP), and run again."
            )


@contextmanager
def _pycolmap(database: Path) -> Iterator[Any]:
    """pycolmap without its line of log for every image. Its journals go with the database."""
    try:
        with quiet_pycolmap() as pycolmap:
            yield pycolmap
    except (RuntimeError, ValueError) as error:
        raise KeysieveError(f"COLMAP could not write the database: {error}") from error
    finally:
        for suffix in _JOURNALS:
            Path(f"{database}{suffix}").unlink(missing_ok=True)


def _require_room(partial: Path, size: int) -> None:
    """Fail here if the disk lacks `size` bytes: where a write fails, COLMAP aborts the process."""
    if shutil.disk_usage(partial.parent).free < size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if hasattr(os, "posix_fallocate"):  # Quotas and limits show only in trying.
        with tempfile.TemporaryFile(dir=partial.parent) as probe:
            os.posix_fallocate(probe.fileno(), 0, size)


def write_colmap(
    path: Path,
    folder: Path,
    thinned: ThinnedFolder,
    cameras: CameraOptions,
    matcher: Matcher | None,
    *,
    add: bool,
) -> list[VerifiedPair]:
    """Write a new database, or with `add` extend a copy of the old one, and then swap it in.

    With a `matcher`, it gets verified matches too, and these are returned.
    """
    names, pairs = [photo.id for photo in thinned.photos], []
    if matcher is not None:
        frames = [cameras.frame(image.stored()) for image in kept_images(thinned, folder)]
        pairs = [*verified_pairs(thinned, matcher, frames)]
    with atomically(path) as partial, _pycolmap(partial) as pycolmap:
        check_colmap(path, names, add=add)
        if add and path.exists():
            shutil.copy(path, partial)
        size = _BYTES_AN_IMAGE * len(names) + _BYTES_A_POINT * sum(thinned.thinning.counts)
        size += sum(_BYTES_A_PAIR + _BYTES_A_MATCH * len(pair.indices) for pair in pairs)
        _require_room(partial, 2 * (_BYTES_EMPTY + size))  # All goes through the journal first.
        with pycolmap.Database.open(partial) as database:
            listed = {image.name for image in database.read_all_images()}
        if new := [name for name in names if name not in listed]:
            mode = pycolmap.CameraMode.SINGLE if cameras.is_shared else pycolmap.CameraMode.AUTO
            params = ",".join(map(str, cameras.params))
            options = {"camera_model": cameras.model, "camera_params": params}
            pycolmap.import_images(partial, folder, mode, new, options)
        with pycolmap.Database.open(partial) as database, pycolmap.DatabaseTransaction(database):
            ids = [_write_image(pycolmap, database, each) for each in kept_images(thinned, folder)]
            for pair in pairs:
                both = ids[pair.first], ids[pair.second]
                geometry = cameras.geometry(pycolmap, pair, frames)
                database.write_matches(*both, geometry.inlier_matches)
                database.write_two_view_geometry(*both, geometry)
        _refuse_open(path)
    return pairs


def _write_image(pycolmap: Any, database: Any, image: KeptImage) -> int:
    row = database.read_image_with_name(image.name)
    if row is None:
        raise KeysieveError(f"{image.path}: COLMAP can't read it. Convert it to JPEG or PNG.")
    features, camera = image.stored(), database.read_camera(row.camera_id)
    if (camera.width, camera.height) != features.image_size:
        raise KeysieveError(
            f"{image.path} stores {features.image_size} pixels, and its camera in the database "
            f"has {camera.width, camera.height}. Write a new database, from upright images."
        )
    database.write_keypoints(row.image_id, colmap_keypoints(features))
    if image.is_sift:
        # COLMAP reorders VLFeat's bins to Lowe's order, which is OpenCV's too.
        roots = transformed(features.descriptors, "l2", "root")
        sift = pycolmap.FeatureDescriptors(pycolmap.FeatureExtractorType.SIFT, roots)
        database.write_descriptors(row.image_id, sift)
    return int(row.image_id)
