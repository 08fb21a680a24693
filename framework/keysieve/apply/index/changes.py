"""Works out what adding photographs, or following a folder, changes in an index."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from keysieve.apply.index.building import located, stamp_of, with_photos
from keysieve.apply.index.contents import Contents, Entry
from keysieve.core.errors import ImageError, KeysieveError
from keysieve.images.photos import Photo
from keysieve.stages.detection import detect_all, readable_only
from keysieve.stages.workspace import Workspace

OUTGROWN = (
    "The collection has outgrown the vocabulary that the index was built with. It still works, "
    "but building it again would make searches more accurate."
)


class Changes(NamedTuple):
    """The names that an index gained, those whose image changed, and those that it lost."""

    added: list[str]
    changed: list[str]
    removed: list[str]


def changes_between(before: Contents, after: Contents) -> Changes:
    old, new = before.entries, after.entries
    changed = [name for name in new if name in old and old[name].key != new[name].key]
    return Changes([n for n in new if n not in old], changed, [n for n in old if n not in new])


def added(
    contents: Contents,
    workspace: Workspace,
    photos: Sequence[Photo],
    gone: Sequence[str] = (),
    *,
    skip_unreadable: bool,
) -> Contents:
    """Put photographs in under their names, and take out the names `gone`.

    An image that the index has under any name is not encoded again.
    """
    contents.changeable()
    by_key = {entry.key: entry for entry in contents.entries.values()}

    def known(photo: Photo) -> Entry | None:
        own = contents.entries.get(photo.id)
        is_in_place = own and own.stamp and contents.path_of(photo.id) == photo.source
        if own and is_in_place and own.stamp == stamp_of(photo):
            return own
        with suppress(ImageError):
            entry = own if own and own.key == photo.key else by_key.get(photo.key)
            return entry and located(entry, photo, contents.folder)
        return None

    def add(readable: Sequence[Photo]) -> Contents:
        fresh = [photo for photo in readable if not found[photo.id]]
        detect_all(workspace, fresh)
        dropped = {*gone, *(photo.id for photo in fresh)}
        entries = {name: e for name, e in contents.entries.items() if name not in dropped}
        entries |= {name: entry for name, entry in found.items() if entry}
        rest = replace(contents, entries=entries)
        return with_photos(rest, workspace, fresh) if fresh else rest

    looked_up = workspace.runner.map("Reading", known, photos)
    found = {photo.id: entry for photo, entry in zip(photos, looked_up, strict=True)}
    unknown = [photo for photo in photos if not found[photo.id]]
    return readable_only(add, workspace, unknown, may_skip=skip_unreadable, may_skip_all=True)


def following(
    contents: Contents,
    workspace: Workspace,
    folder: Path,
    photos: Sequence[Photo],
    *,
    skip_unreadable: bool,
) -> Contents:
    """Bring an index in line with the photographs of its folder, which may have moved."""
    names = {photo.id for photo in photos}
    own = {name: entry.key for name, entry in contents.entries.items() if entry.source is None}
    if own and folder != contents.folder and {*own.values()}.isdisjoint(p.key for p in photos):
        raise KeysieveError(
            f"The index is of {contents.folder}, and {folder} holds none of its photographs. Name "
            "the right folder, or build another index."
        )
    gone = [name for name in own if name not in names]
    moved = replace(contents, folder=folder)
    return added(moved, workspace, photos, gone, skip_unreadable=skip_unreadable)
