"""The photographs that ship inside scikit-image and scikit-learn, which need no download.

The two lists share no photograph, so a selector that learns from one can be scored on the other.
"""

from importlib.resources import files
from pathlib import Path

_BENCHMARK = (
    "astronaut.png", "camera.png", "chelsea.png", "coffee.png", "coins.png", "gravel.png",
    "rocket.jpg", "text.png",
)  # fmt: skip
_TRAINING = (
    "brick.png", "grass.png", "hubble_deep_field.jpg", "ihc.png", "moon.png",
    "motorcycle_left.png", "motorcycle_right.png", "page.png", "retina.jpg",
)  # fmt: skip
_TRAINING_SCENES = ("china.jpg", "flower.jpg")


def benchmark_photographs() -> list[Path]:
    """The photographs that `warped` and `views` score when given no folder."""
    return [Path(str(files("skimage") / "data" / name)) for name in _BENCHMARK]


def training_photographs() -> list[Path]:
    """The photographs that a selector may learn from when given no folder."""
    scenes = [files("sklearn") / "datasets" / "images" / name for name in _TRAINING_SCENES]
    return [
        Path(str(file)) for file in (*(files("skimage") / "data" / n for n in _TRAINING), *scenes)
    ]
