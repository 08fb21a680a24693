"""A rendered room, saved as COLMAP projects in the forms that people have."""

from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from keysieve_plugins.datasets.rooms import Rooms
from users import save

HALF = "PINHOLE 320 240 260 260 160 120"


@cache
def room(views=6):
    """The scene, and its images in grey at half size, for which `HALF` is the camera."""
    [scene] = Rooms(rooms=1, views=views).load(0).scenes
    images = [cv2.resize(p.load(), (320, 240), interpolation=cv2.INTER_AREA) for p in scene.photos]
    return scene, images


def project(folder, *, camera=HALF, model="sparse/0", names="{}.png", views=6, write=save):
    """A text model without 3D points. `write` saves one image, and may change it."""
    scene, images = room(views)
    (folder / model).mkdir(parents=True, exist_ok=True)
    lines = ["# Image list with two lines of data per image:"]
    for number, (image, pixels) in enumerate(zip(scene.images, images, strict=True)):
        name = names.format(f"{number:02}")
        write(folder / "images" / name, pixels)
        turn = np.roll(Rotation.from_matrix(image.pose.rotation).as_quat(), 1)
        lines += [" ".join(map(str, [number + 1, *turn, *image.pose.translation, 1, name])), ""]
    (folder / model / "images.txt").write_text("\n".join(lines) + "\n")
    (folder / model / "cameras.txt").write_text(f"1 {camera}\n")
    (folder / model / "points3D.txt").touch()
    return folder
