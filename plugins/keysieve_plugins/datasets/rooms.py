"""Scenes with real depth and exact poses: rooms that are papered with photographs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from keysieve.api import (
    Array,
    Camera,
    Dataset,
    KeysieveError,
    Photo,
    Pose,
    PosedImage,
    Rendering,
    Scene,
    SceneData,
    file_digest,
    option,
    random_stream,
)
from keysieve_plugins.datasets._files import root_folder, some_photos
from keysieve_plugins.datasets._overlap import overlapping_pairs
from keysieve_plugins.datasets._synthetic import sources

_FOCAL = 13 / 16  # Of the width.
_TEXTURE_DEPTH = 4  # Metres at which a texel is a pixel.
_WALLS = [  # A corner, and the edges along a photograph's rows and down its columns, in metres.
    [(-3, -1.5, 5), (3, 0, 0), (0, 3, 0)],
    [(0, -1.5, 5), (3, 0, 0), (0, 3, 0)],
    [(-3, -1.5, 1), (0, 0, 4), (0, 3, 0)],
    [(3, -1.5, 5), (0, 0, -4), (0, 3, 0)],
    [(-3, 1.5, 5), (6, 0, 0), (0, 0, -4)],
]
_PANELS = 3


class Surface(NamedTuple):
    """A photograph on a rectangle, whose `frame` is as in `_WALLS`."""

    photo: Photo
    frame: Array


@dataclass
class Rooms(Dataset):
    """Rendered rooms whose walls and panels show photographs (synthetic)."""

    name: ClassVar[str] = "rooms"

    root: str | None = option(None, "Folder of photographs; unset for the embedded ones")
    rooms: int = option(6, "Rooms, each a scene", minimum=1, maximum=1000)
    views: int = option(9, "Images of each room", minimum=3, maximum=1000)
    width: int = option(640, "Of each image, in pixels", minimum=100, maximum=4000)

    def load(self, seed: int) -> SceneData:
        own = some_photos(root_folder(self.root, self.name)) if self.root else None
        photos, warnings = sources(own)
        if len(photos) < 3:
            raise KeysieveError("dataset=rooms needs three different photographs or more.")
        size, focal = (self.width, self.width * 3 // 4), _FOCAL * self.width
        scenes, camera = [], Camera("PINHOLE", size, (focal, focal, size[0] / 2, size[1] / 2))
        for name in (f"room{number + 1}" for number in range(self.rooms)):
            rng = random_stream(seed, name)
            surfaces, images = furnish(photos, rng), []
            for number, pose in enumerate(walk(self.views, rng)):
                view = RoomView(surfaces, camera, pose, int(rng.integers(2**31)))
                photo = Photo(f"{name}/{number:03}", view)
                images.append(PosedImage(photo, camera, pose, view.median_depth()))
            scenes.append(Scene(name, images, overlapping_pairs(images)))
        return SceneData(scenes, synthetic=True, warnings=warnings)


def furnish(photos: Sequence[Photo], rng: np.random.Generator) -> list[Surface]:
    """The back wall, free-standing panels, the side walls and the floor, while photographs last."""
    walls, panels = [np.array(wall, float) for wall in _WALLS], []
    for x in np.linspace(-1.5, 1.5, _PANELS):
        middle, turn = (
            rng.uniform((x - 0.3, -0.6, 2.6), (x + 0.3, 0.7, 3.9)),
            rng.uniform(-0.6, 0.6),
        )
        across, down = 1.2 * np.array([np.cos(turn), 0, np.sin(turn)]), np.array([0, 1.1, 0])
        panels.append(np.array([middle - (across + down) / 2, across, down]))
    frames = [*walls[:2], *panels, *walls[2:]]
    return [*map(Surface, (photos[n] for n in rng.permutation(len(photos))), frames)]


def walk(count: int, rng: np.random.Generator) -> list[Pose]:
    """Cameras from left to right, which look toward the back wall."""
    poses = []
    for x in np.linspace(-2, 2, count):
        centre = rng.uniform((x - 0.1, -0.4, -0.6), (x + 0.1, 0.3, 0.6))
        forward = rng.uniform((-0.5, 0, 4), (0.5, 0.5, 4)) - centre
        right = np.cross([rng.uniform(-0.1, 0.1), 1, 0], forward)
        rotation = np.array([right, np.cross(forward, right), forward])
        rotation /= np.linalg.norm(rotation, axis=1, keepdims=True)
        poses.append(Pose(rotation, -rotation @ centre))
    return poses


@dataclass(frozen=True, eq=False)
class RoomView(Rendering):
    """What a camera sees of a room."""

    surfaces: Sequence[Surface]
    camera: Camera
    pose: Pose
    seed: int

    def parts(self) -> Sequence[object]:
        return [file_digest(Path(__file__)), self.surfaces, self.camera, self.pose, self.seed]

    def cast(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """For pixels (x, y): the nearest surface or -1, the place on it, and the depth."""
        fx, fy, cx, cy = self.camera.params
        to_rays = np.array([[1 / fx, 0, (0.5 - cx) / fx], [0, 1 / fy, (0.5 - cy) / fy], [0, 0, 1]])
        shape = np.broadcast_shapes(x.shape, y.shape)
        hit, places = np.full(shape, -1, np.int8), np.zeros((2, *shape), np.float32)
        nearness = np.full(shape, 1e-9, np.float32)
        for number, (_, (corner, across, down)) in enumerate(self.surfaces):
            edges = self.pose.rotation @ across, self.pose.rotation @ down, self.pose.apply(corner)
            # A ray at depth z is u * across + v * down + corner, so this gives (u, v, 1) / z.
            inverse = np.linalg.solve(np.column_stack(edges), to_rays).astype(np.float32)
            u, v, w = (a * x + (b * y + c) for a, b, c in inverse)
            seen = (w > nearness) & (u >= 0) & (u <= w) & (v >= 0) & (v <= w)
            for array, value in (hit, number), (places[0], u), (places[1], v), (nearness, w):
                np.copyto(array, value, where=seen)
        return hit, places / nearness, 1 / nearness

    def median_depth(self) -> float:
        """Of what it sees."""
        y, x = np.ogrid[10 : self.camera.size[1] : 20, 10 : self.camera.size[0] : 20]
        hit, _, depths = self.cast(x, y)
        return float(np.median(depths[hit >= 0]))

    def render(self) -> Array:
        width, height = self.camera.size
        x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
        hit, (u, v), _ = self.cast(x, y)
        texels = self.camera.params[0] / _TEXTURE_DEPTH
        image = np.full((height, width, 3), 128, np.uint8)
        for number, (photo, frame) in enumerate(self.surfaces):
            is_seen = (hit == number).view(np.uint8)
            left, top, across, down = cv2.boundingRect(is_seen)
            if not across:
                continue
            part = np.s_[top : top + down, left : left + across]
            columns, rows = (round(float(np.linalg.norm(e)) * texels) for e in frame[1:])
            texture, at = (
                _texture(photo, columns, rows),
                (u[part] * columns - 0.5, v[part] * rows - 0.5),
            )
            seen = cv2.remap(texture, *at, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            image[part] = cv2.copyTo(seen, is_seen[part], image[part].copy())
        rng = np.random.default_rng(self.seed)
        blurred, gain = (
            cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.6),
            rng.uniform(0.8, 1.1),
        )
        noise = cv2.merge([rng.standard_normal((height, width), np.float32)] * 3)
        return np.asarray(cv2.addWeighted(blurred, gain, noise, 2, 0, dtype=cv2.CV_8U))


@lru_cache(64)
def _texture(photo: Photo, columns: int, rows: int) -> Array:
    return cv2.resize(photo.load(color=True), (columns, rows), interpolation=cv2.INTER_AREA)
