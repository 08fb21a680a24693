"""Print the best matches for an image in an index that `keysieve index` wrote.

examples:
  keysieve search query.jpg --index photos.index
  keysieve search query.jpg --index photos.index --box 100 50 400 300 --draw matches.jpg

Each line holds a rank, a score and a path, with tabs between them.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from keysieve.core.errors import ImageError, KeysieveError, warn

if TYPE_CHECKING:
    from keysieve.core.arrays import Array
    from keysieve.core.geometry import Box

_MOST_DRAWN = 10
_TILE_SIZE = 256


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("image", type=Path, metavar="IMAGE")
    parser.add_argument("--index", type=Path, required=True, metavar="FILE")
    parser.add_argument("--top", type=int, default=5, metavar="N", help="matches (default: 5)")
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


def _tile(path: Path) -> "Array":
    import numpy as np

    from keysieve.core.geometry import fit_within, resize, size_of
    from keysieve.images.reading import read_image

    try:
        image = read_image(path, color=True)
    except ImageError as error:
        warn(f"{error}. If the photographs have moved, give --folder.")
        return np.full((1, 1, 3), 200, np.uint8)
    return resize(image, fit_within(size_of(image), _TILE_SIZE))


def _draw(path: Path, query: Path, box: "Box | None", matches: Sequence[Path]) -> None:
    from keysieve.compute.threads import parallel_map
    from keysieve.images.drawing import draw_ranking, save_picture
    from keysieve.images.reading import read_image

    tiles = list(parallel_map(_tile, matches))
    save_picture(path, draw_ranking(read_image(query, color=True), box, tiles, [None] * len(tiles)))


def run(args: Namespace) -> int:
    from keysieve.apply.index import Index
    from keysieve.core.files import check_target
    from keysieve.images.photos import Photo

    query, box = args.image.expanduser(), args.box and tuple(args.box)
    if args.top < 1:
        raise KeysieveError(f"--top {args.top} must be at least 1.")
    if box and not (box[0] < box[2] and box[1] < box[3]):
        raise KeysieveError("--box takes LEFT TOP RIGHT BOTTOM, not a width and a height.")
    if args.draw:
        check_target(args.draw.expanduser(), overwrite=args.overwrite)
    index = Index.load(args.index.expanduser())
    hits = index.search(Photo(str(query), query), box)[: args.top]
    for rank, (name, score) in enumerate(hits, 1):
        print(rank, f"{score:.5f}", name if name.isprintable() else repr(name), sep="\t")
    if args.draw:
        folder = (args.folder or index.folder).expanduser()
        _draw(args.draw.expanduser(), query, box, [folder / h.name for h in hits[:_MOST_DRAWN]])
    return 0
