"""Write the kept features of a folder of photographs for NumPy, hloc or COLMAP.

examples:
  keysieve select photos --to kept.npz
  keysieve select photos selector=anms budget=2000 --to features.h5
  keysieve select photos selector=useful budget=0.25 --to database.db

Unless you name a selector, `learned` keeps a quarter of the points.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from keysieve.errors import KeysieveError

if TYPE_CHECKING:
    from keysieve.exports.images import KeptImage
    from keysieve.folders import SiftedFolder
    from keysieve.plan import Plan

_FORMATS = {".npz": "npz", ".h5": "hloc", ".hdf5": "hloc", ".db": "colmap"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("overrides", nargs="*", default=[], metavar="KEY=VALUE")
    parser.add_argument("--to", type=Path, required=True, metavar="FILE", help="the file to write")
    parser.add_argument(
        "--format", choices=("npz", "hloc", "colmap"), help="default: by .npz, .h5 or .db"
    )
    parser.add_argument(
        "--task",
        choices=("matching", "retrieval"),
        default="matching",
        help="what the features are for; some selectors' defaults depend on it (default: matching)",
    )
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--overwrite", action="store_true", help="replace an existing file")
    existing.add_argument("--add", action="store_true", help="add to an existing COLMAP database")


def _plan(args: Namespace) -> "Plan":
    from keysieve.folders import SELECTION_KEYS, keys_of, plan_from
    from keysieve.stages.selection import effective_budget

    is_chosen = not keys_of(args.overrides).isdisjoint(SELECTION_KEYS)
    plan = plan_from([*([] if is_chosen else ["selector=learned"]), *args.overrides])
    selectors = [selector.for_task(args.task) for selector in plan.selectors]
    settings = replace(plan.settings, budget=effective_budget(plan.settings.budget, selectors))
    return replace(plan, selectors=selectors, settings=settings)


def _refuse_undecodable(names: Sequence[str]) -> None:
    for name in names:
        try:
            name.encode()
        except UnicodeEncodeError:
            raise KeysieveError(f"{name}: its name is not UTF-8 text. Rename it.") from None


def _images(sifted: "SiftedFolder", folder: Path) -> Iterator["KeptImage"]:
    from keysieve.contracts.detectors import StoredArrays, StoredDetector
    from keysieve.exports.images import KeptImage

    evidence, detector = sifted.trainer.evidence, sifted.plan.detector
    with evidence.runner.progress("Writing", len(sifted.photos)) as advance:
        for position, photo in enumerate(sifted.photos):
            rows, weights = sifted.best_first(position)
            features = evidence.bench.original_features(photo).take(rows)
            if isinstance(detector, StoredDetector):
                more = detector.stored_arrays(photo, rows)
            else:
                detected_at = evidence.bench.features(photo).image_size
                shrinkage = max(features.image_size) / max(detected_at)
                more = StoredArrays(attributes={"keypoints": {"uncertainty": shrinkage}})
            is_sift = detector.name == "sift"
            yield KeptImage(photo.id, folder / photo.id, features, weights, is_sift, more)
            advance(1)


def run(args: Namespace) -> int:
    from keysieve.exports.colmap import check_colmap, write_colmap
    from keysieve.exports.hloc import write_hloc
    from keysieve.exports.npz import write_npz
    from keysieve.files import check_target
    from keysieve.folders import SiftedFolder, check_targets, list_photos
    from keysieve.pipeline import workplace

    folder, path = args.folder.expanduser(), args.to.expanduser()
    if (kind := args.format or _FORMATS.get(path.suffix.lower())) is None:
        raise KeysieveError(f"--to {path}: end the name in .npz, .h5 or .db, or give --format.")
    if args.add and kind != "colmap":
        raise KeysieveError("--add is only for a COLMAP database.")
    if kind == "colmap" and path.is_file() and not (args.add or args.overwrite):
        raise KeysieveError(f"{path} exists already. Extend it with --add, or use --overwrite.")
    plan, photos = _plan(args), list_photos(folder)
    check_targets(plan, path, overwrite=args.overwrite, extends=args.add)
    _refuse_undecodable([photo.id for photo in photos])
    if kind == "colmap":
        check_colmap(path.resolve(), [photo.id for photo in photos], add=args.add)

    with workplace(plan) as (bench, runner):
        sifted = SiftedFolder.of(plan, photos, bench, runner)
        check_target(path, overwrite=args.overwrite or args.add)  # It may have appeared since.
        if kind == "colmap":
            names = [photo.id for photo in sifted.photos]
            counts = dict(zip(names, sifted.thinning.counts, strict=True))
            write_colmap(path.resolve(), folder, counts, _images(sifted, folder), add=args.add)
        else:
            (write_npz if kind == "npz" else write_hloc)(path, _images(sifted, folder))
        sifted.save_selector()
    if kind == "colmap" and plan.detector.name != "sift":
        print(
            f"Warning: COLMAP can't match the descriptors of detector={plan.detector.name}, so "
            "the database has only keypoints. Import your own matches, or use detector=sift.",
            file=sys.stderr,
        )
    print(f"{sifted.summary()}\nWrote {path}")
    return 0
