"""Write the kept features of a folder of photographs for NumPy, hloc or COLMAP.

examples:
  keysieve select photos --to kept.npz
  keysieve select photos selector=anms budget=2000 --to features.h5
  keysieve select photos selector=useful budget=0.25 --to database.db

Unless you name a selector, `learned` keeps a quarter of the points.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from keysieve.core.errors import KeysieveError, warn

if TYPE_CHECKING:
    from keysieve.apply.exports.images import KeptImage
    from keysieve.apply.folders import ThinnedFolder
    from keysieve.runs.plan import Plan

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
        metavar="NAME",
        help="the task that the features are for; some selectors' defaults depend on it (default: "
        "the one for image pairs)",
    )
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--overwrite", action="store_true", help="replace an existing file")
    existing.add_argument("--add", action="store_true", help="add to an existing COLMAP database")


def _plan(args: Namespace) -> "Plan":
    from keysieve.cli.folders import SELECTION_KEYS, keys_of, plan_from
    from keysieve.contracts.registry import task_named

    is_chosen = not keys_of(args.overrides).isdisjoint(SELECTION_KEYS)
    plan = plan_from([*([] if is_chosen else ["selector=learned"]), *args.overrides])
    task = task_named(args.task)
    return replace(plan, named_task=task, selection=plan.selection.for_task(task.name))


def _refuse_undecodable(names: Sequence[str]) -> None:
    for name in names:
        try:
            name.encode()
        except UnicodeEncodeError:
            raise KeysieveError(f"{name}: its name is not UTF-8 text. Rename it.") from None


def _images(thinned: "ThinnedFolder", folder: Path) -> Iterator["KeptImage"]:
    from keysieve.apply.exports.images import KeptImage
    from keysieve.contracts.detectors import StoredArrays, StoredDetector

    workspace, detector = thinned.workspace, thinned.workspace.detector
    with workspace.runner.progress("Writing", len(thinned.photos)) as advance:
        for photo in thinned.photos:
            rows, weights = thinned.best_first(photo)
            features = workspace.original_features(photo).take(rows)
            if isinstance(detector, StoredDetector):
                more = detector.stored_arrays(photo, rows)
            else:
                detected_at = workspace.features(photo).image_size
                shrinkage = max(features.image_size) / max(detected_at)
                more = StoredArrays(attributes={"keypoints": {"uncertainty": shrinkage}})
            is_sift = detector.name == "sift"
            yield KeptImage(photo.id, folder / photo.id, features, weights, is_sift, more)
            advance(1)


def run(args: Namespace) -> int:
    from keysieve.apply.exports.colmap import check_colmap, write_colmap
    from keysieve.apply.exports.hloc import write_hloc
    from keysieve.apply.exports.npz import write_npz
    from keysieve.apply.folders import list_photos, thin_folder
    from keysieve.cli.folders import check_targets
    from keysieve.core.files import check_target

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

    with plan.workspace() as workspace:
        thinned = thin_folder(workspace, plan.selection, photos, plan.settings)
        check_target(path, overwrite=args.overwrite or args.add)  # It may have appeared since.
        if kind == "colmap":
            names = [photo.id for photo in thinned.photos]
            counts = dict(zip(names, thinned.thinning.counts, strict=True))
            write_colmap(path.resolve(), folder, counts, _images(thinned, folder), add=args.add)
        else:
            (write_npz if kind == "npz" else write_hloc)(path, _images(thinned, folder))
        thinned.save_selector(plan.settings.save_selector)
    if kind == "colmap" and plan.detector.name != "sift":
        warn(
            f"COLMAP can't match the descriptors of detector={plan.detector.name}, so "
            "the database has only keypoints. Import your own matches, or use detector=sift."
        )
    print(f"{thinned.summary()}\nWrote {path}")
    return 0
