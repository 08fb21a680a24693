"""Finds ground truth that contradicts its images, and would give a wrong score unnoticed."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from keysieve.core.errors import KeysieveError

if TYPE_CHECKING:
    from keysieve.contracts.queries import Query, RetrievalData

_LISTED = 20
_BOX_MARGIN = 0.05


def _contradictions(data: "RetrievalData") -> Iterator[tuple[str, str]]:
    """Pairs of ids of one picture, of which the first answers a query and the second doesn't."""
    by_content: dict[object, list[str]] = defaultdict(list)
    for photo in data.database:
        by_content[photo.source_key, photo.crop].append(photo.id)
    copies = {name: names for names in by_content.values() if len(names) > 1 for name in names}
    for query in data.queries:
        right = query.positives | query.hard
        same = {name: copies[name] for name in right if name in copies}
        same[query.photo.id] = by_content.get((query.photo.source_key, query.photo.crop), [])
        for name, names in same.items():
            wrong = (other for other in names if other not in right and other not in query.junk)
            yield from ((name, other) for other in wrong if other != name)


def find_copies(data: "RetrievalData") -> tuple[list[str], list[str]]:
    """The ids of copies to leave out, and warnings. Copies with different labels are refused."""
    pairs = sorted({tuple(sorted(pair)) for pair in _contradictions(data)})
    if wrong := [pair for pair in pairs if not data.published.issuperset(pair)]:
        listing = "".join(f"\n  {first} and {second}" for first, second in wrong[:_LISTED])
        raise KeysieveError(
            f"{len(wrong)} pair(s) of images are the same picture under two labels, or both "
            f"labelled and among the distractors:{listing}\nRemove one of each."
        )
    warnings = [
        f"{len(pairs)} pair(s) of images are the same picture with different labels, such as "
        f"{first} and {second}. They are scored as labelled."
        for first, second in pairs[:1]
    ]
    # A query would find its own copy first, whatever is kept of it.
    originals = {query.photo.key: query.photo.id for query in reversed(data.queries)}
    listed = {photo.id for photo in data.database}
    copies = {
        photo.id: originals[photo.key]
        for photo in data.database
        if originals.get(photo.key) in listed
        and originals[photo.key] != photo.id
        and photo.id not in data.published
    }
    warnings += [
        f"Left out {len(copies)} exact copies of other images, such as {copy}, which is {original}."
        for copy, original in list(copies.items())[:1]
    ]
    return list(copies), warnings


def refuse_stray_box(query: "Query") -> None:
    """Refuse a box that reaches well outside its image, as after the images were resized."""
    if query.box is None:
        return
    width, height = query.photo.size()
    left, top, right, bottom = query.box
    overhang = max(-left, -top, right - width, bottom - height)
    is_apart = left >= width or top >= height or min(right, bottom) < 0
    if is_apart or overhang > 1 + _BOX_MARGIN * max(width, height):
        raise KeysieveError(
            f"The box of query {query.id} ({left:g} {top:g} {right:g} {bottom:g}) reaches outside "
            f"{query.photo.id}, which is {width} x {height} pixels. Give left, top, right and "
            "bottom in the upright image's pixels; if the images were resized, resize the boxes."
        )
