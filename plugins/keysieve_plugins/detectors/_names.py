"""Matches a dataset's images with the names that another program knew them by."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from keysieve.api import KeysieveError, photos_in


def _parts(name: str) -> tuple[str, ...]:
    text = unicodedata.normalize("NFC", name).replace("\\", "/").casefold()
    return tuple(part for part in text.split("/") if part not in ("", "."))


def _stem(file: str) -> str:
    return file.rpartition(".")[0] or file


class Names:
    """A stored name fits if it ends the image's path, or the image's id ends it.

    Letter case and the extension may differ. The longest fit wins.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._names):
            file = _parts(name)[-1]
            for stem in {file, _stem(file)}:
                self._by_stem[stem].append(name)
        self._neighbours: dict[Path, dict[str, list[Path]]] = {}

    def _best(self, image_id: str, path: Path) -> list[str]:
        if image_id in self._names:
            return [image_id]
        *folders, file = _parts(str(path.absolute()))
        own_folders, fits = _parts(image_id)[:-1], {}
        for name in self._by_stem.get(_stem(file), ()):
            *theirs, their_file = _parts(name)
            pairs = enumerate(zip(reversed(theirs), reversed(folders), strict=False))
            shared = next((n for n, (a, b) in pairs if a != b), min(len(theirs), len(folders)))
            if shared >= min(len(theirs), len(own_folders)):
                fits[name] = shared, their_file == file
        return [name for name, fit in fits.items() if fit == max(fits.values())]

    def _rivals(self, image_id: str, path: Path, name: str) -> list[str]:
        """The dataset's other images that the same name would be taken for."""
        is_relative = path.as_posix().endswith(image_id)
        root = path.parents[image_id.count("/") if is_relative else 0]
        if root not in self._neighbours:
            by_stem = defaultdict(list)
            for other in (root / each.id for each in photos_in(root)):
                by_stem[_stem(_parts(other.name)[-1])].append(other)
            self._neighbours[root] = by_stem
        others = self._neighbours[root].get(_stem(_parts(path.name)[-1]), ())
        ids = {other.relative_to(root).as_posix(): other for other in others if other != path}
        return [each for each, other in ids.items() if self._best(each, other) == [name]]

    def find(self, image_id: str, path: Path) -> str:
        """The one stored name that means this image and no other."""
        best = self._best(image_id, path)
        advice = f"Store the features under each image's relative path, such as {image_id}."
        if not best:
            raise KeysieveError(
                f"no features are stored for it, among names such as {min(self._names)}. {advice}"
            )
        if len(best) > 1:
            raise KeysieveError(f"both {best[0]} and {best[1]} could be its features. {advice}")
        if best != [image_id] and (rivals := self._rivals(image_id, path, best[0])):
            raise KeysieveError(f"{best[0]} could mean this image or {rivals[0]}. {advice}")
        return best[0]
