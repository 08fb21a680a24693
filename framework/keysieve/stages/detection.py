"""Detects in many images, and deals with those that can't be read."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TypeVar

from keysieve.core.errors import ImageError, KeysieveError, warn
from keysieve.images.photos import Photo
from keysieve.stages.workspace import Workspace

Value = TypeVar("Value")


def _detection_seconds(workspace: Workspace, photo: Photo) -> float:
    return workspace.detected(photo).seconds


def detect_all(workspace: Workspace, photos: Sequence[Photo]) -> float:
    """Detect in every image; gives the sum of their seconds."""
    workspace.key_of(workspace.detector)
    detect = partial(_detection_seconds, workspace)
    return sum(workspace.runner.distribute("Detecting", detect, photos))


def find_unreadable(
    workspace: Workspace,
    photos: Sequence[Photo],
    required: Collection[str],
    *,
    may_skip_all: bool = False,
) -> tuple[list[str], str]:
    """The ids of the images that can't be read, and a warning that lists them.

    Raises:
        KeysieveError: If one of them is `required`, or no image is left. It lists them all.
    """

    def fault(photo: Photo) -> str:
        try:
            if workspace.cache.find("features", workspace.features_key(photo)) is None:
                (workspace.detected if workspace.reads_stored else Photo.load)(photo)
        except ImageError as error:
            return str(error)
        return ""

    found = zip(photos, workspace.runner.map("Checking images", fault, photos), strict=True)
    faults = {photo.id: message for photo, message in found if message}
    listing = "".join(f"\n  {line}" for line in dict.fromkeys(faults.values()))
    message = f"{len(faults)} image(s) can't be read:{listing}"
    if not may_skip_all and all(photo.id in faults for photo in photos):
        raise KeysieveError(message)
    if not faults.keys().isdisjoint(required):
        raise KeysieveError(
            f"{message}\nRestore them, or set skip_unreadable=true to go on without them."
        )
    return sorted(faults), f"Skipped {len(faults)} unreadable image(s):{listing}"


def readable_only(
    work: Callable[[Sequence[Photo]], Value],
    workspace: Workspace,
    photos: Sequence[Photo],
    *,
    may_skip: bool,
    may_skip_all: bool = False,
) -> Value:
    """Work on the photographs. If some can't be read, list them all and stop, or leave them out."""
    try:
        return work(photos)
    except ImageError:
        required = () if may_skip else [photo.id for photo in photos]
        skipped, warning = find_unreadable(workspace, photos, required, may_skip_all=may_skip_all)
        if not skipped:
            raise
    warn(warning)
    return work([photo for photo in photos if photo.id not in skipped])
