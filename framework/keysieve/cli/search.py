"""Print the images of an index that show what each query shows.

examples:
  keysieve search query.jpg --index photos.index
  keysieve search query.jpg --index photos.index --box 100 50 400 300 --draw matches.jpg
  keysieve search a.jpg b.jpg --index photos.index --json

Each line holds a rank, a score, a path and the inliers, with tabs between them, or else says
"no match". With several queries, each line ends with its query.
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from keysieve.core.errors import ImageError, KeysieveError, warn

if TYPE_CHECKING:
    from keysieve.apply.index.searching import Hit
    from keysieve.core.arrays import Array
    from keysieve.core.geometry import Box

_MOST_DRAWN = 10
_TILE_SIZE = 256


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE")
    parser.add_argument("--index", type=Path, required=True, metavar="FILE")
    parser.add_argument("--top", type=int, default=5, metavar="N", help="matches (default: 5)")
    parser.add_argument(
        "--nearest", action="store_true", help="list the most similar images even if none matches"
    )
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each query")
    parser.add_argument(
        "--box",
        type=float,
        nargs=4,
        metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"),
        help="search for this part of the upright image, in pixels",
    )
    parser.add_argument(
        "--draw", type=Path, metavar="FILE", help="draw up to ten matches in a .jpg or .png"
    )
    parser.add_argument(
        "--folder", type=Path, help="where the indexed photographs are now, for --draw"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing picture")


def _tile(path: Path | None) -> "Array":
    import numpy as np

    from keysieve.core.geometry import fit_within, resize, size_of
    from keysieve.images.reading import read_image

    try:
        if path is not None:
            image = read_image(path, color=True)
            return resize(image, fit_within(size_of(image), _TILE_SIZE))
    except ImageError as error:
        warn(f"{error}. If the photographs have moved, give --folder.")
    return np.full((1, 1, 3), 200, np.uint8)


def _draw(path: Path, query: Path, box: "Box | None", matches: Sequence[Path | None]) -> None:
    from keysieve.compute.threads import parallel_map
    from keysieve.images.drawing import draw_ranking, save_picture
    from keysieve.images.reading import read_image

    tiles = list(parallel_map(_tile, matches))
    save_picture(path, draw_ranking(read_image(query, color=True), box, tiles, [None] * len(tiles)))


def _plain(name: str) -> str:
    return name if name.isprintable() else repr(name)


def _print(args: Namespace, query: str, hits: "Sequence[Hit]") -> None:
    if args.json:
        print(json.dumps({"query": query, "hits": [hit._asdict() for hit in hits]}), flush=True)
        return
    rows = [
        [str(rank), f"{score:.5f}", _plain(image), "-" if inliers is None else str(inliers)]
        for rank, (image, score, inliers) in enumerate(hits, 1)
    ]
    for row in rows or [["no match"]]:
        print(*row, *[_plain(query)] * (len(args.images) > 1), sep="\t", flush=True)


def run(args: Namespace) -> int:
    from keysieve.apply.index import file
    from keysieve.apply.index.searching import check_request, hits_for
    from keysieve.compute.threads import parallel_map, using_threads
    from keysieve.core.files import check_target

    box = args.box and tuple(args.box)
    check_request(args.top, box)
    if len(args.images) > 1 and (box or args.draw):
        raise KeysieveError("--box and --draw are for one query. Search with each on its own.")
    if args.draw:
        check_target(args.draw.expanduser(), overwrite=args.overwrite)
    contents = file.read(args.index.expanduser(), "auto").contents
    if not (contents.retriever.reranker.plugin.depth or args.nearest):
        warn(f"{args.index} holds no positions, so the nearest images are listed unverified.")

    def search(query: str) -> "list[Hit] | KeysieveError":
        try:
            return hits_for(contents, query, args.top, box, nearest=args.nearest)
        except KeysieveError as error:
            return error

    status = 0
    with using_threads(None):
        found = (parallel_map if len(args.images) > 1 else map)(search, args.images)
        for query, hits in zip(args.images, found, strict=True):
            if isinstance(hits, KeysieveError):
                status = 1
                print(f"Error: {hits}", file=sys.stderr)
                if args.json:
                    print(json.dumps({"query": query, "hits": [], "error": str(hits)}))
                continue
            _print(args, query, hits)
            if args.draw:
                moved = (
                    replace(contents, folder=args.folder.expanduser()) if args.folder else contents
                )
                paths = [moved.path_of(hit.image) for hit in hits[:_MOST_DRAWN]]
                _draw(args.draw.expanduser(), Path(query).expanduser(), box, paths)
    return status
