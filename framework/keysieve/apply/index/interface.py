"""`keysieve.Index`: the calls with which a program builds, changes and searches an index."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias, overload

from keysieve.apply.detection import detector_from, working_photo
from keysieve.apply.fitting import PathLike
from keysieve.apply.folders import list_photos
from keysieve.apply.index import building, file
from keysieve.apply.index.changes import OUTGROWN, Changes, added, changes_between, following
from keysieve.apply.index.contents import Contents
from keysieve.apply.index.searching import Hit, Query, hits_for
from keysieve.apply.selection import Selectors, plan_for
from keysieve.compute.threads import parallel_map, using_threads
from keysieve.contracts.detectors import Detector
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.queries import RetrievalData
from keysieve.contracts.reducers import Reducer
from keysieve.contracts.registry import make_plugin, usual_task
from keysieve.core.arrays import Array
from keysieve.core.errors import KeysieveError, warn
from keysieve.core.files import check_target, mark_own
from keysieve.core.geometry import Box
from keysieve.core.options import build_options
from keysieve.core.settings import DEFAULT_MAX_SIZE, Settings
from keysieve.images.photos import Photo
from keysieve.stages.retriever import check_retrieval
from keysieve.stages.selection import Budget
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import Cache

Images: TypeAlias = PathLike | Iterable[PathLike] | Mapping[str, PathLike | Array]


class Index:
    """A thinned index of photographs. Any number of threads may search it, also while it changes.

    `len(index)`, `name in index` and `list(index)` tell which images it has.
    """

    def __init__(self, contents: Contents, cache: PathLike | None = None) -> None:
        """Programs call `build` or `load` instead."""
        self._contents, self._lock = contents, threading.Lock()
        self._cache = None if cache is None else Path(cache).expanduser().absolute()
        self._stored: file.Stored | None = None

    @classmethod
    def build(
        cls,
        images: Images,
        selector: Selectors = building.SELECTOR,
        *,
        budget: Budget = None,
        detector: str | Detector = "fast_sift",
        encoder: str | Encoder = building.ENCODER,
        reducer: str | Reducer = "none",
        rerank: int = building.RERANK,
        max_size: int = DEFAULT_MAX_SIZE,
        seed: int = 0,
        device: str = "auto",
        cache: PathLike | None = None,
        skip_unreadable: bool = False,
    ) -> Self:
        """Train a vocabulary on the images, thin them, and index what is kept.

        Args:
            images: A folder, a list of files, or a dict from names to files or to arrays in
                OpenCV's layout.
            selector: As for `select`; `useful` unless set.
            encoder: A name or an `Encoder`; `asmk` unless set.
            budget: The most to keep of each image. Unset: what the selector's own rule keeps, or a
                quarter if it only ranks.
            rerank: How many of the nearest images a search verifies; 30 unless set. With 0, no
                positions are stored.
            cache: A folder for features and other costly results. Unset: they are held in memory
                during each call.
            skip_unreadable: Leave out damaged images with a warning, rather than stop.
        """
        task, numbers = usual_task(RetrievalData).name, {"max_size": max_size, "rerank": rerank}
        given = numbers | {"seed": seed, "skip_unreadable": skip_unreadable}
        settings: Settings = build_options(Settings, given, "")
        coder: Encoder = _plugin(Encoder, encoder).for_task(task)
        shrinker: Reducer = _plugin(Reducer, reducer)
        plan = plan_for(selector, budget, task, {}).for_encoder(coder)
        check_retrieval(plan, coder, shrinker, rerank)
        finder = detector_from(detector, {})
        is_folder = isinstance(images, str | os.PathLike) and not _path(images).is_file()
        folder = _path(images).resolve() if is_folder else None
        if not (photos := _photos(images, folder)):
            raise KeysieveError("An index must be built from at least one image.")
        root = None if cache is None else _path(cache).absolute()
        with _working(Workspace(finder, max_size, seed, device=device), root) as workspace:
            contents, _ = building.build(workspace, plan, photos, settings, coder, shrinker, folder)
        lean = replace(contents.retriever, workspace=contents.workspace_for())
        return cls(replace(contents, retriever=lean), cache)

    @classmethod
    def load(cls, path: PathLike, *, device: str = "auto", cache: PathLike | None = None) -> Self:
        """Open a file that `save` or `keysieve index` wrote. `cache` speeds up changes."""
        stored = file.read(_path(path), device)
        index = cls(stored.contents, cache)
        index._stored = stored
        return index

    def save(self, path: PathLike | None = None) -> None:
        """Write the file whole, by default where it was loaded from or last saved.

        What another program has added to that file or removed from it meanwhile is kept too. Any
        other file at `path` is replaced.
        """
        with self._lock:
            if path is None and self._stored is None:
                raise KeysieveError("This index has no file yet. Give save a path.")
            target = self._stored.path if path is None and self._stored else _path(path or "")
            check_target(target, overwrite=True)
            self._stored = file.write(self._contents, target, self._stored)
            self._contents = self._stored.contents

    def add(self, images: Images, *, skip_unreadable: bool = False) -> Changes:
        """Add a file, or images as `build` takes them. One whose name is taken replaces that one.

        A file in the index's folder is named by its path in it, and any other by its full path.
        """
        with self._lock, _working(self._contents.retriever.workspace, self._cache) as workspace:
            photos = _photos(images, self._contents.folder)
            return self._become(
                added(self._contents, workspace, photos, skip_unreadable=skip_unreadable)
            )

    def update(self, folder: PathLike | None = None, *, skip_unreadable: bool = False) -> Changes:
        """Follow the additions, changes and removals in the index's folder, or in its new place."""
        with self._lock, _working(self._contents.retriever.workspace, self._cache) as workspace:
            if (
                root := self._contents.folder if folder is None else _path(folder).resolve()
            ) is None:
                raise KeysieveError("This index was not built from a folder. Give update one.")
            photos = list_photos(root)
            return self._become(
                following(self._contents, workspace, root, photos, skip_unreadable=skip_unreadable)
            )

    def remove(self, names: PathLike | Iterable[PathLike]) -> Changes:
        """Remove images by their names or their files' paths."""
        with self._lock:
            contents, gone = self._contents, set()
            contents.changeable()
            for given in [names] if isinstance(names, str | os.PathLike) else names:
                name = os.fspath(given)
                name = name if name in self else _name(_file(given), contents.folder)
                if name not in self:
                    raise KeysieveError(f"The index has no image {given}, so nothing is removed.")
                gone.add(name)
            entries = {name: e for name, e in contents.entries.items() if name not in gone}
            return self._become(replace(contents, entries=entries))

    def _become(self, contents: Contents) -> Changes:
        before, self._contents = self._contents, contents
        if contents.is_outgrown and not before.is_outgrown:
            warn(OUTGROWN)
        return changes_between(before, contents)

    @overload
    def search(
        self, query: Query, top: int = 5, *, box: Box | None = None, nearest: bool = False
    ) -> list[Hit]: ...

    @overload
    def search(
        self, query: list[Query], top: int = 5, *, box: Box | None = None, nearest: bool = False
    ) -> list[list[Hit]]: ...

    def search(
        self,
        query: Query | list[Query],
        top: int = 5,
        *,
        box: Box | None = None,
        nearest: bool = False,
    ) -> list[Hit] | list[list[Hit]]:
        """The images that show what the query shows, best first. There may be none.

        Args:
            query: A file, an array in OpenCV's layout, or what `detect` gave. A list of these gives
                a list of hits for each.
            top: The most to give.
            box: Search for this part only: left, top, right and bottom in the upright image.
            nearest: Give the most similar images even if they don't pass as matches.
        """
        with using_threads(None):
            search = partial(hits_for, self._contents, top=top, box=box, nearest=nearest)
            return (
                [*parallel_map(search, query)] if isinstance(query, list | tuple) else search(query)
            )

    @property
    def is_outgrown(self) -> bool:
        """Whether so much was added since it was built that building again would pay."""
        return self._contents.is_outgrown

    def __len__(self) -> int:
        return len(self._contents.entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents.entries)

    def __contains__(self, name: object) -> bool:
        return name in self._contents.entries


@contextmanager
def _working(workspace: Workspace, cache: Path | None) -> Iterator[Workspace]:
    if cache is not None:
        mark_own(cache)
    with using_threads(None):
        yield replace(workspace, cache=Cache(cache))


def _plugin(kind: Any, given: object) -> Any:
    plugin = make_plugin(kind, given) if isinstance(given, str) else given
    if not isinstance(plugin, kind):
        raise KeysieveError(f"{given!r} is neither a name nor an instance of {kind.__name__}.")
    return plugin


def _path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise KeysieveError(
            f"Expected a file's path, not {type(given).__name__}. Name arrays in a dict."
        )
    return Path(given).expanduser()


def _file(given: object) -> Path:
    """The full path. A link keeps its own name, as it does in a folder's listing."""
    return _path(given).parent.resolve() / _path(given).name


def _name(path: Path, folder: Path | None) -> str:
    return (path.relative_to(folder) if folder and path.is_relative_to(folder) else path).as_posix()


def _photos(images: Images, folder: Path | None) -> list[Photo]:
    if isinstance(images, Mapping):
        if not all(isinstance(name, str) and name for name in images):
            raise KeysieveError("The names of images must be text.")
        return [
            replace(working_photo(each, 0), id=name)
            if not isinstance(each, str | os.PathLike)
            else Photo(name, _file(each))
            for name, each in images.items()
        ]
    paths: list[Path] = []
    for given in [images] if isinstance(images, str | os.PathLike) else images:
        if (path := _path(given)).is_dir() or path.resolve() == folder:
            paths += [path.resolve() / photo.id for photo in list_photos(path)]
        else:
            paths.append(_file(path))
    return [Photo(_name(path, folder), path) for path in dict.fromkeys(paths)]
