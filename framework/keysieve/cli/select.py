"""Write the kept features of a folder of photographs for NumPy, hloc or COLMAP.

examples:
  keysieve select photos --to kept.npz
  keysieve select photos selector=anms budget=2000 --to features.h5
  keysieve select photos selector=tracks budget=512 --matches --to database.db

Unless you name a selector, `learned` keeps a quarter of the points, or `tracks` with --matches.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from keysieve.core.errors import KeysieveError, warn

if TYPE_CHECKING:
    from keysieve.apply.exports.matches import VerifiedPair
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
        "the one for image pairs, or for scenes with --matches)",
    )
    parser.add_argument(
        "--matches", action="store_true", help="also match and verify the images, for a mapper"
    )
    cameras = parser.add_argument_group("cameras in a COLMAP database (default: from EXIF)")
    cameras.add_argument("--single-camera", action="store_true", help="all images share one camera")
    cameras.add_argument("--camera-model", metavar="NAME", help="default: SIMPLE_RADIAL")
    cameras.add_argument(
        "--camera-params",
        metavar="NUMBERS",
        help="the shared camera's known intrinsics, such as FX,FY,CX,CY for PINHOLE",
    )
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--overwrite", action="store_true", help="replace an existing file")
    existing.add_argument("--add", action="store_true", help="add to an existing COLMAP database")


def _format(args: Namespace, path: Path) -> str:
    """The file's format, once the options are seen to suit it."""
    if (kind := args.format or _FORMATS.get(path.suffix.lower())) is None:
        raise KeysieveError(f"--to {path}: end the name in .npz, .h5 or .db, or give --format.")
    for option in ("add", "single_camera", "camera_model", "camera_params"):
        if getattr(args, option) and kind != "colmap":
            raise KeysieveError(f"--{option.replace('_', '-')} is only for a COLMAP database.")
    if args.matches and kind == "npz":
        raise KeysieveError("--matches is for COLMAP (.db) and hloc (.h5).")
    if args.matches and args.add:
        raise KeysieveError(
            "--matches would leave the added images unmatched with the old ones. Write a new "
            "database from all of them, or add without it and run COLMAP's matcher."
        )
    if kind == "colmap" and path.is_file() and not (args.add or args.overwrite):
        raise KeysieveError(f"{path} exists already. Extend it with --add, or use --overwrite.")
    return str(kind)


def _plan(args: Namespace) -> "Plan":
    from keysieve.cli.folders import SELECTION_KEYS, keys_of, plan_from
    from keysieve.contracts.registry import task_named, usual_task
    from keysieve.contracts.scenes import SceneData

    is_chosen = not keys_of(args.overrides).isdisjoint(SELECTION_KEYS)
    default = [] if is_chosen else ["selector=tracks" if args.matches else "selector=learned"]
    plan = plan_from([*default, *args.overrides], ["matcher"] * args.matches)
    task = usual_task(SceneData) if args.matches and not args.task else task_named(args.task)
    selection, matcher = plan.selection.for_task(task.name), plan.matcher.for_task(task.name)
    return replace(plan, named_task=task, selection=selection, matcher=matcher)


def _refuse_undecodable(names: Sequence[str]) -> None:
    for name in names:
        try:
            name.encode()
        except UnicodeEncodeError:
            raise KeysieveError(f"{name}: its name is not UTF-8 text. Rename it.") from None


def run(args: Namespace) -> int:
    from keysieve.apply.exports import colmap, hloc, npz
    from keysieve.apply.exports.cameras import CameraOptions
    from keysieve.apply.exports.images import kept_images
    from keysieve.apply.folders import list_photos, thin_folder
    from keysieve.cli.folders import check_targets
    from keysieve.core.files import check_target

    folder, path = args.folder.expanduser(), args.to.expanduser()
    kind, plan, photos = _format(args, path), _plan(args), list_photos(folder)
    names, matcher = [photo.id for photo in photos], plan.matcher if args.matches else None
    paths = [path, *(hloc.match_files(path) if args.matches and kind == "hloc" else ())]
    for each in paths:
        check_targets(plan, each, overwrite=args.overwrite, extends=args.add)
    _refuse_undecodable(names)
    if kind == "colmap":
        colmap.check_colmap(path.resolve(), names, add=args.add)
        given = args.camera_model, args.camera_params
        cameras = CameraOptions.parse(*given, is_shared=args.single_camera)
        cameras.check([folder / name for name in names])
    elif args.matches:
        hloc.check_pair_names(names)

    with plan.workspace() as workspace:
        thinned, pairs = thin_folder(workspace, plan.selection, photos, plan.settings), []
        for each in paths:  # One may have appeared since.
            check_target(each, overwrite=args.overwrite or args.add)
        if kind == "colmap":
            where = path.resolve(), folder
            pairs = colmap.write_colmap(*where, thinned, cameras, matcher, add=args.add)
        elif kind == "hloc":
            pairs = hloc.write_hloc(path, folder, thinned, matcher)
        else:
            npz.write_npz(path, kept_images(thinned, folder))
        thinned.save_selector(plan.settings.save_selector)
    print(thinned.summary())
    if args.matches:
        _show_matches(pairs, [photo.id for photo in thinned.photos])
    elif kind == "colmap" and not plan.detector.is_sift:
        warn(
            f"COLMAP can't match the descriptors of detector={plan.detector.name}, so "
            "the database has only keypoints. Add --matches, or use detector=fast_sift."
        )
    print(f"Wrote {', '.join(map(str, paths))}")
    return 0


def _show_matches(pairs: Sequence["VerifiedPair"], names: Sequence[str]) -> None:
    print(
        f"Verified {sum(len(pair.indices) for pair in pairs):,} matches in {len(pairs):,} pair(s)."
    )
    matched = {number for pair in pairs for number in (pair.first, pair.second)}
    if lone := [name for number, name in enumerate(names) if number not in matched]:
        warn(f"{len(lone)} image(s), such as {lone[0]}, match no other, and can't join a model.")
