"""Data that consists of scenes: images with their cameras and true poses."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from keysieve.contracts.datasets import MIN_GROUPS, Data, Split, distinct
from keysieve.core.cameras import Camera, Pose
from keysieve.core.digests import Keyed, digest
from keysieve.core.errors import KeysieveError
from keysieve.images.photos import Photo


@dataclass(frozen=True, eq=False)
class PosedImage:
    """A photograph with its camera and its true pose.

    Attributes:
        depth: The median depth of what it shows, in the pose's units; None if it is not known.
    """

    photo: Photo
    camera: Camera
    pose: Pose
    depth: float | None = None


@dataclass(frozen=True, eq=False)
class Scene(Keyed):
    """Images of one place, in the order of their names.

    Attributes:
        pairs: The ids of images that overlap, for scoring relative poses.
        unposed: Photographs whose poses `Dataset.complete` has yet to find.
    """

    name: str
    images: Sequence[PosedImage]
    pairs: Sequence[tuple[str, str]] = ()
    unposed: Sequence[Photo] = ()

    @cached_property
    def photos(self) -> list[Photo]:
        """The photographs of `images`."""
        return [image.photo for image in self.images]

    @cached_property
    def identity(self) -> str:
        """A digest of the pixels, cameras, poses and pairs."""
        keys = {photo.id: photo.key for photo in (*self.photos, *self.unposed)}
        truth = [(image.camera, *image.pose) for image in self.images]
        return digest([*keys.values()], truth, [(keys[a], keys[b]) for a, b in self.pairs])

    @cached_property
    def key(self) -> str:
        """A digest of those and of the depths, whose last digits may differ between machines."""
        return digest(self.identity, [image.depth for image in self.images])


@dataclass(frozen=True, eq=False)
class Shot:
    """One image of a scene, as an item.

    Attributes:
        number: Its place in the scene's images.
    """

    scene: Scene
    number: int
    group: str

    @property
    def image(self) -> PosedImage:
        """The image with its truth."""
        return self.scene.images[self.number]

    @property
    def id(self) -> str:
        """The image's name in results."""
        return self.image.photo.id


@dataclass(frozen=True, eq=False)
class SceneData(Data):
    """Scenes. Each is a split of its own, whose items are its images as `Shot`.

    Attributes:
        is_reconstructed: Whether keysieve found the poses itself. Results are marked so.
    """

    scenes: Sequence[Scene]
    synthetic: bool = False
    warnings: Sequence[str] = ()
    is_reconstructed: bool = False

    def group(self, scene: Scene, photo: Photo) -> str:
        """The scene's name or, if there are too few scenes for an interval, the image's."""
        return scene.name if len(self.scenes) >= MIN_GROUPS else photo.id

    def group_noun(self) -> str:
        return "scene" if len(self.scenes) >= MIN_GROUPS else "image"

    def caveats(self) -> Sequence[str]:
        which = "this scene" if len(self.scenes) == 1 else f"these {len(self.scenes)} scenes"
        caveats = {
            "the reference is a reconstruction from all SIFT points": self.is_reconstructed,
            f"intervals are over images and hold for {which} only": len(self.scenes) < MIN_GROUPS,
        }
        return [caveat for caveat, holds in caveats.items() if holds]

    def shots(self, scene: Scene) -> list[Shot]:
        """Each image of a scene as an item."""
        return [Shot(scene, n, self.group(scene, photo)) for n, photo in enumerate(scene.photos)]

    def photos(self) -> Sequence[Photo]:
        return distinct([p for scene in self.scenes for p in (*scene.photos, *scene.unposed)])

    def splits(self, folds: int) -> Sequence[Split]:
        return [
            Split(self.shots(scene), scene.photos, (), scene.photos, f"images of {scene.name}", {})
            for scene in self.scenes
        ]

    def check(self) -> None:
        if not self.scenes:
            raise KeysieveError("it has no scene.")
        for scene in self.scenes:
            if len(scene.images) + len(scene.unposed) < 2:
                raise KeysieveError(f"the scene {scene.name} has fewer than two posed images.")
            for image in scene.images:
                rotation, translation = image.pose
                is_rigid = np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-4)
                if not (is_rigid and np.isfinite(translation).all()):
                    raise KeysieveError(f"the pose of {image.photo.id} is not a rigid motion.")

    def labelled(self) -> Collection[str]:
        return {photo.id for scene in self.scenes for photo in scene.photos}

    def without(self, ids: Collection[str]) -> Self:
        gone = set(ids)
        scenes = [
            Scene(
                scene.name,
                [image for image in scene.images if image.photo.id not in gone],
                [pair for pair in scene.pairs if gone.isdisjoint(pair)],
                [photo for photo in scene.unposed if photo.id not in gone],
            )
            for scene in self.scenes
        ]
        return replace(self, scenes=[s for s in scenes if len(s.images) + len(s.unposed) > 1])

    def identity(self) -> Sequence[object]:
        return [sorted(scene.identity for scene in self.scenes)]
