"""Finding a dataset's files, and splitting the lines that people edit."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from keysieve.api import KeysieveError, Photo, photos_in


def existing(value: str, option: str) -> Path:
    """The file or folder that a dataset option names."""
    path = Path(value).expanduser().absolute()
    if not path.exists():
        raise KeysieveError(f"dataset.{option}: {path} does not exist. Check the path.")
    return path


def root_folder(root: str | None, dataset: str) -> Path:
    """The folder that `dataset.root` names."""
    if not root:
        raise KeysieveError(
            f"dataset={dataset} needs its folder: add dataset.root=DIR. "
            "`keysieve fetch --help` lists the public sets that can be downloaded."
        )
    path = existing(root, "root")
    if not path.is_dir():
        raise KeysieveError(
            f"dataset.root: {path} is a file. Name a folder; if this is an archive, unpack it."
        )
    return path


def some_photos(folder: Path, option: str = "root") -> list[Photo]:
    """The images below a folder that must hold at least one."""
    if photos := photos_in(folder):
        return photos
    raise KeysieveError(f"dataset.{option}: there are no images in or below {folder}.")


def split_fields(line: str) -> list[str]:
    """Split a line of numbers at spaces, tabs, semicolons and commas.

    A comma between digits is a decimal comma when something else separates the numbers.
    """
    fields = [field.strip(",") for field in re.split(r"[\s;\"'\[\]]+", line)]
    fields = [field for field in fields if field]
    if len(fields) > 2 and all(re.fullmatch(r"[^,]*|[-+]?\d+,[^,.]+", field) for field in fields):
        return [field.replace(",", ".") for field in fields]
    return [part for field in fields for part in field.split(",") if part]


def fold(name: str) -> str:
    """The form in which names are compared: no letter case, one spelling of accents."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def stem(photo: Photo) -> str:
    """An image's file name without folders and extension, in lower case."""
    return fold(PurePosixPath(photo.id).stem)


def renumbered(path: Path, number: int) -> Path:
    """`path` with the last number in its name replaced, keeping any leading zeros."""
    return path.with_stem(re.sub(r"\d+(?=\D*$)", lambda old: f"{number:0{len(old[0])}}", path.stem))


class PhotoFinder:
    """Finds images by the names that label files use.

    A name is the end of a relative path, with either slash, in any letter case, with or without
    the extension.
    """

    def __init__(self, root: Path, photos: Sequence[Photo]) -> None:
        self.root = root
        above = rf"^{re.escape(root.as_posix())}/|^(.*?/)??{re.escape(root.name)}/"
        self._above = re.compile(above, re.IGNORECASE)
        self.photos = {photo.id: photo for photo in photos}
        self._by_ending: dict[str, list[Photo]] = defaultdict(list)
        for photo in photos:
            *folders, file = fold(photo.id).split("/")
            for start in range(len(folders) + 1):
                for last in {file, file.rpartition(".")[0]}:
                    self._by_ending["/".join([*folders[start:], last])].append(photo)
        places = {photo.id.rpartition("/")[0] for photo in photos}
        suffixes = Counter(photo.id.rpartition(".")[2] for photo in photos)
        self._usual_folder = next(iter(places)) if len(places) == 1 else ""
        self._usual_suffix = "." + max(suffixes, key=suffixes.__getitem__, default="jpg")
        self._suffixes = tuple(f".{suffix.lower()}" for suffix in (*suffixes, "jpg", "png"))

    def matches(self, name: str) -> list[Photo]:
        """The images on disk that `name` could mean."""
        path = self._relative(name)
        if path in self.photos:
            return [self.photos[path]]
        found = self._by_ending.get(fold(path), [])
        whole = [photo for photo in found if photo.id.count("/") == path.count("/")]
        return whole if "/" in path and whole else found

    def find(self, name: str, source: object) -> Photo:
        """The image that `source` calls `name`; if the disk lacks it, where it was expected."""
        found = self.matches(name)
        if len(found) > 1:
            raise KeysieveError(
                f"{source}: '{name}' could be {found[0].id} or {found[1].id}. "
                f"Give its path below {self.root}, or remove one of the two."
            )
        if found:
            return found[0]
        path = self._relative(name)
        if not self.has_extension(path):
            path += self._usual_suffix
        if "/" not in path and self._usual_folder:
            path = f"{self._usual_folder}/{path}"
        return self.photos.setdefault(path, Photo(path, self.root / path))

    def has_extension(self, name: str) -> bool:
        """Whether `name` ends as an image file's name does."""
        return name.lower().endswith(self._suffixes)

    def _relative(self, name: str) -> str:
        """`name` from the root down, also if it starts higher up or on another computer."""
        path = re.sub(r"[\\/]+", "/", name).removeprefix("./")
        if fold(path) in self._by_ending:
            return path
        return self._above.sub("", path, count=1)
