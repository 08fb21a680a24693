"""Finds COLMAP projects in a folder, with their images and their pairs."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from keysieve.api import KeysieveError, Photo, find_files, photos_in, read_text
from keysieve_plugins.datasets._colmap_models import model_files
from keysieve_plugins.datasets._files import PhotoFinder, fold

_MODELS = re.compile(r"sparse.*|colmap.*|models?|sfm.*|distorted|.*calibration.*", re.IGNORECASE)


def find_projects(root: Path) -> dict[Path, list[dict[str, Path]]]:
    """The folder of each project in or below `root`, with the files of each of its models."""
    listing: dict[Path, set[str]] = defaultdict(set)
    for path in find_files(root):
        listing[path.parent].add(path.name)
    projects = defaultdict(list)
    for folder, names in listing.items():
        if files := model_files(folder, names):
            projects[_project_of(folder)].append(files)
    # What lies inside a project, such as dense/sparse, shows the same scene again.
    return {p: models for p, models in projects.items() if projects.keys().isdisjoint(p.parents)}


def _project_of(model: Path) -> Path:
    if photos_in(model):
        return model
    folder = model.parent
    while _MODELS.fullmatch(folder.name) and not photos_in(folder):
        folder = folder.parent
    return folder


def child(folder: Path, name: str) -> Path | None:
    """What has this name in a folder, in any letter case."""
    return next((path for path in sorted(folder.iterdir()) if fold(path.name) == name), None)


def image_folder(project: Path, names: Sequence[str]) -> Path:
    """`images` if the project has it, or else the folder that holds most of these names."""
    if (usual := child(project, "images")) and usual.is_dir():
        return usual
    folders = [project, *sorted(path for path in project.iterdir() if path.is_dir())]
    return max(folders, key=lambda folder: sum((folder / name).is_file() for name in names))


def find_image(finder: PhotoFinder, name: str, source: object) -> Photo:
    """The image of that name, even if it has been converted to another format since."""
    bare = str(PurePosixPath(name.replace("\\", "/")).with_suffix(""))
    is_converted = not finder.matches(name) and len(finder.matches(bare)) == 1
    return finder.find(bare if is_converted else name, source)


def read_pairs(path: Path, finder: PhotoFinder, ids: Mapping[Photo, str]) -> list[tuple[str, str]]:
    """Each pair of a file in hloc's form once, by the `ids` of the scene's images.

    A pair with an image that is on disk but not in the scene is left out, as hloc's file lists
    those that the mapper then failed to register.
    """

    def known(name: str) -> Photo | None:
        photo = find_image(finder, name.strip("\"' "), path) if name.strip("\"'. /") else None
        return photo if photo and (photo in ids or Path(str(photo.source)).is_file()) else None

    pairs: dict[frozenset[str], tuple[str, str]] = {}
    has_begun = False
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        if not (line := line.strip(",;")) or line.startswith("#"):
            continue
        # Names may hold spaces, so each place where the line could divide is tried.
        cuts = ((line[: cut.start()], line[cut.end() :]) for cut in re.finditer(r"[\s,;]+", line))
        photos = next((both for cut in cuts if all(both := [*map(known, cut)])), None)
        if photos is None and (has_begun or finder.has_extension(line.strip("\"'"))):
            raise KeysieveError(
                f"{path}, line {number} doesn't name two images of {finder.root}: {line:.200}"
            )
        has_begun |= photos is not None  # Until then, a line may be a title or a header.
        if len(pair := [ids[photo] for photo in filter(None, photos or ()) if photo in ids]) == 2:
            pairs.setdefault(frozenset(pair), (pair[0], pair[1]))
    if not (distinct := [pair for pair in pairs.values() if pair[0] != pair[1]]):
        raise KeysieveError(f"{path} names no two images of the scene. Correct or remove it.")
    return distinct
