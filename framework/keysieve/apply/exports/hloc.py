"""hloc's feature, match and pair files, in the pixels as hloc reads them."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from keysieve.apply.exports.images import KeptImage, kept_images
from keysieve.apply.exports.matches import VerifiedPair, verified_pairs
from keysieve.apply.folders import ThinnedFolder
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.vocabulary import as_floats, transformed
from keysieve.core.arrays import Array
from keysieve.core.errors import KeysieveError
from keysieve.core.files import atomically
from keysieve.core.listing import SIGNATURE


def unit_descriptors(image: KeptImage) -> Array:
    """(N, D) float32 rows of unit length, since hloc's matchers take inner products.

    SIFT becomes RootSIFT, as hloc's own does. Bits become signs, which keeps the Hamming order.
    """
    features = image.features
    values = as_floats(features.descriptors, features.metric)
    if features.metric == "hamming":
        values = 2 * values - 1
    elif image.is_sift:
        values = transformed(values, "l2", "root")
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12))


def _columns(image: KeptImage) -> dict[str, Array]:
    """In float32: hloc's default of float16 rounds positions past 2,048 to even pixels."""
    features = image.stored(of_tiff=False)
    columns = {
        "keypoints": features.xy,
        "descriptors": unit_descriptors(image).T,
        "scores": features.response,
        "scales": None if features.size is None else features.size / 2,
        "oris": features.angle,
        "image_size": np.array(features.image_size),
    }
    return {name: column for name, column in columns.items() if column is not None}


class _Unfailing(io.FileIO):
    """Keeps a failed write from HDF5, which would crash the process as it closes the file."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        view, done = memoryview(data).cast("B"), 0
        try:
            while done < len(view) and self.error is None:
                done += super().write(view[done:])
        except OSError as error:
            self.error = error
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return size or 0


@contextmanager
def _hdf5(path: Path) -> Iterator[tuple[Any, Callable[[object], bool]]]:
    """A new file, and a test of whether writing to it still works."""
    import h5py

    with _Unfailing(path, "w+") as disk:
        with h5py.File(disk, "w") as file:
            file.attrs["origin"] = np.bytes_(SIGNATURE)
            yield file, lambda _: disk.error is None
        if disk.error is not None:
            raise disk.error


def _write_features(path: Path, images: Iterable[KeptImage]) -> None:
    """Features that came from such a file keep their arrays as they were."""
    with _hdf5(path) as (file, works):
        for image in takewhile(works, images):
            group = file.create_group(image.name)
            for name, array in {
                **(image.more.hloc or _columns(image)),
                **image.more.arrays,
            }.items():
                group[name] = array.astype(np.bytes_) if array.dtype.kind == "U" else array
            for name, attributes in image.more.attributes.items():
                if name in group:
                    held = group[name].attrs
                    held.update({key: attributes[key] for key in attributes if key not in held})


def _write_matches(path: Path, thinned: ThinnedFolder, pairs: Sequence[VerifiedPair]) -> None:
    """For each point of the first image, its row in the second or -1, and a score."""
    names = [photo.id.replace("/", "-") for photo in thinned.photos]
    with _hdf5(path) as (file, works):
        for first, second, indices, confidences, _ in takewhile(works, pairs):
            group = file.create_group(f"{names[first]}/{names[second]}")
            rows = np.full(thinned.thinning.counts[first], -1, np.int32)
            scores = np.zeros(len(rows), np.float32)
            rows[indices[:, 0]], scores[indices[:, 0]] = indices[:, 1], confidences
            group["matches0"], group["matching_scores0"] = rows, scores


def match_files(path: Path) -> tuple[Path, Path]:
    """Where the matches and the pairs go, beside a feature file."""
    return path.with_name(f"{path.stem}-matches.h5"), path.with_name(f"{path.stem}-pairs.txt")


def check_pair_names(names: Sequence[str]) -> None:
    """Refuse names that hloc's match and pair files would confuse."""
    seen: dict[str, str] = {}
    for name in names:
        if len(name.split()) > 1:
            raise KeysieveError(f"hloc's pair file can't hold the space in '{name}'. Rename it.")
        if (other := seen.setdefault(name.replace("/", "-"), name)) != name:
            raise KeysieveError(f"hloc's match file can't tell {other} from {name}. Rename one.")


def write_hloc(
    path: Path, folder: Path, thinned: ThinnedFolder, matcher: Matcher | None
) -> list[VerifiedPair]:
    """Write the feature file, and with a `matcher` the `match_files` too. Gives the pairs."""
    pairs, names = [], [photo.id for photo in thinned.photos]
    with ExitStack() as stack:  # No file replaces an old one until all are written.
        _write_features(stack.enter_context(atomically(path)), kept_images(thinned, folder))
        if matcher is not None:
            features = (image.features for image in kept_images(thinned, folder))
            pairs = [*verified_pairs(thinned, matcher, [(f.xy, f.image_size) for f in features])]
            matches, listing = (stack.enter_context(atomically(each)) for each in match_files(path))
            _write_matches(matches, thinned, pairs)
            lines = (f"{names[pair.first]} {names[pair.second]}\n" for pair in pairs)
            listing.write_text("".join(lines), "utf-8")
    return pairs
