"""A user's COLMAP projects, or plain photographs of one place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from keysieve.api import (
    Dataset,
    KeysieveError,
    Photo,
    PosedImage,
    Record,
    Scene,
    SceneData,
    TaskContext,
    nested,
    option,
    parallel_map,
    photos_in,
    require_pycolmap,
    suggestion,
    unnested,
)
from keysieve_plugins.datasets._colmap_models import ModelImage, fitted, read_model
from keysieve_plugins.datasets._files import PhotoFinder, existing, root_folder, some_photos
from keysieve_plugins.datasets._overlap import overlapping_pairs
from keysieve_plugins.datasets._projects import (
    child,
    find_image,
    find_projects,
    image_folder,
    read_pairs,
)
from keysieve_plugins.datasets._survey import survey_posed, survey_unposed, surveyed


@dataclass
class Scenes(Dataset):
    """A COLMAP project, a folder of them, or photographs of one place that have no model yet."""

    name: ClassVar[str] = "scene"

    root: str | None = option(None, "A project, a folder of projects, or a folder of photographs")
    images: str | None = option(None, "A project's image folder, if it can't be found: a path")
    scenes: list[str] = option([], "The projects to use, by their folders; unset for all")
    single_camera: bool = option(
        False, "Without a model: photographs of one size share their intrinsics"
    )

    def load(self, seed: int) -> SceneData:
        root, warnings = root_folder(self.root, self.name), list[str]()
        require_pycolmap("dataset=scene")
        projects = find_projects(root)
        if not projects:  # Several scenes only if they are laid out as projects.
            folders = [path for path in sorted(root.iterdir()) if path.is_dir()]
            projects = {path: [] for path in folders if child(path, "images")}
            projects = projects if len(projects) > 1 else {root: []}
        names = {
            (path.relative_to(root).as_posix() if root in path.parents else path.name): path
            for path in projects
        }
        if len(projects) > 1:
            loose = (
                p for p in photos_in(root) if projects.keys().isdisjoint((root / p.id).parents)
            )
            if stray := next(loose, None):
                warnings.append(f"Images outside any project, such as {stray.id}, are left out.")
        for name in set(self.scenes) - names.keys():
            raise KeysieveError(f"dataset.scenes: there is no '{name}'. {suggestion(name, names)}")
        scenes = [
            self._scene(name, path, projects[path], f"{name}/" * (len(names) > 1), warnings)
            for name, path in sorted(names.items())
            if name in (self.scenes or names)
        ]
        return SceneData(scenes, False, warnings, any(scene.unposed for scene in scenes))

    def _scene(
        self,
        name: str,
        project: Path,
        models: Sequence[dict[str, Path]],
        prefix: str,
        warnings: list[str],
    ) -> Scene:
        read = [(read_model(files), next(iter(files.values())).parent) for files in models]
        model, source = max(read, key=lambda each: len(each[0]), default=([], project))
        if len(models) > 1:
            warnings.append(f"{name} has {len(models)} models. The largest is used: {source}.")
        folder = image_folder(project, [image.name for image in model])
        if self.images is not None:
            inside = project / self.images
            folder = inside if inside.is_dir() else existing(self.images, "images")
        finder = PhotoFinder(folder, photos := some_photos(folder))
        if models:
            photos = [find_image(finder, image.name, source) for image in model]
            if len(set(photos)) < len(photos):
                twice = next(photo for photo in photos if photos.count(photo) > 1)
                raise KeysieveError(f"The model in {source} has two poses for {twice.id}.")
        ids = {photo: prefix + photo.id for photo in photos}
        listed = child(project, "pairs.txt")
        pairs = read_pairs(listed, finder, ids) if listed else []
        named = [Photo(ids[photo], photo.source) for photo in photos]
        if not models:
            return Scene(name, (), pairs, named)
        ordered = sorted(zip(named, model, strict=True), key=lambda each: each[0].id)
        images = _posed(ordered)
        if not pairs and images:
            pairs = overlapping_pairs(images, [image.points for _, image in ordered])
        return Scene(name, images, pairs)

    def survey(self, data: SceneData, context: TaskContext) -> Record:
        for _ in context.map(context.stored, data.photos()):  # Detects in each image once.
            pass
        record: dict[str, object] = {}
        for number, scene in enumerate(data.scenes):
            if scene.unposed:
                found = survey_unposed(scene, context, single_camera=self.single_camera)
            else:
                found = survey_posed(scene, context)
            record |= nested(str(number), found)
        return record

    def complete(self, data: SceneData, found: Record) -> SceneData:
        scenes = [surveyed(scene, unnested(str(n), found)) for n, scene in enumerate(data.scenes)]
        posed, warnings = {photo for scene in scenes for photo in scene.photos}, [*data.warnings]
        if lost := [photo.id for photo in data.photos() if photo not in posed]:
            warnings.append(
                f"{len(lost)} photograph(s), such as {lost[0]}, could not be registered with all "
                "points, and are left out."
            )
        return replace(data, scenes=scenes, warnings=warnings)


def _posed(images: Iterable[tuple[Photo, ModelImage]]) -> list[PosedImage]:
    def posed(each: tuple[Photo, ModelImage]) -> PosedImage:
        photo, image = each
        assert isinstance(photo.source, Path)
        return PosedImage(photo, fitted(image.camera, photo.source), image.pose, image.depth)

    return [*parallel_map(posed, images)]
