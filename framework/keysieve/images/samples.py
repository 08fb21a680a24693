"""The photographs that ship inside scikit-image and scikit-learn, which need no download.

The two lists share no photograph, so a selector that learns from one can be scored on the other.
A shipped selector learns from the second, so it holds only photographs whose licence allows that.
"""

from importlib.util import find_spec
from pathlib import Path

_BENCHMARK = (
    "astronaut.png", "camera.png", "chelsea.png", "coffee.png", "coins.png", "gravel.png",
    "rocket.jpg", "text.png",
)  # fmt: skip
_TRAINING = (
    "brick.png", "grass.png", "hubble_deep_field.jpg", "ihc.png", "motorcycle_left.png",
    "motorcycle_right.png", "retina.jpg",
)  # fmt: skip
_TRAINING_SCENES = ("china.jpg", "flower.jpg")


def _inside(package: str, folder: str, names: tuple[str, ...]) -> list[Path]:
    """Files of a package, found without the second that importing it takes."""
    spec = find_spec(package)
    assert spec is not None and spec.origin is not None
    return [Path(spec.origin).parent / folder / name for name in names]


def benchmark_photographs() -> list[Path]:
    """The photographs that `warped` and `views` score when given no folder."""
    return _inside("skimage", "data", _BENCHMARK)


def training_photographs() -> list[Path]:
    """The photographs that a selector may learn from when given no folder."""
    scenes = _inside("sklearn", "datasets/images", _TRAINING_SCENES)
    return [*_inside("skimage", "data", _TRAINING), *scenes]
