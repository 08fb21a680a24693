"""Save a thinned, searchable index of a folder of photographs, for `keysieve search`.

examples:
  keysieve index photos --to photos.index
  keysieve index photos budget=0.1 rerank=50 --to photos.index

Unless you name others, it uses selector=useful budget=0.25 encoder=asmk.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from keysieve.errors import KeysieveError

if TYPE_CHECKING:
    from keysieve.plan import Plan

_KEYS = ("encoder", "reducer", "rerank")
_THINNING = ("selector=useful", "budget=0.25")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("overrides", nargs="*", default=[], metavar="KEY=VALUE")
    parser.add_argument("--to", type=Path, required=True, metavar="FILE", help="the file to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")


def _plan(overrides: Sequence[str]) -> "Plan":
    from keysieve.folders import SELECTION_KEYS, keys_of, plan_from

    keys = keys_of(overrides)
    given = overrides if "experiment" in keys else ["encoder=asmk", *overrides]
    if not keys.isdisjoint(SELECTION_KEYS):
        return plan_from(given, _KEYS)
    plan = plan_from([*_THINNING, *given], _KEYS)
    return plan if plan.encoder.uses_keypoints() else plan_from(given, _KEYS)


def run(args: Namespace) -> int:
    from rich.filesize import decimal

    from keysieve.contracts.detectors import StoredDetector
    from keysieve.files import check_target
    from keysieve.folders import SiftedFolder, check_targets, list_photos
    from keysieve.indexes import Index
    from keysieve.pipeline import workplace

    folder, path = args.folder.expanduser(), args.to.expanduser()
    plan = _plan(args.overrides).for_task("retrieval")
    if isinstance(plan.detector, StoredDetector):
        raise KeysieveError(
            f"detector={plan.detector.name} reads stored features, so `keysieve search` could not "
            "detect in a new image. Use a detector that runs here, or add yours as a plugin."
        )
    check_targets(plan, path, overwrite=args.overwrite)
    photos = list_photos(folder)
    with workplace(plan) as (bench, runner):
        sifted = SiftedFolder.of(plan, photos, bench, runner)
        index = Index.build(sifted, folder)
        check_target(path, overwrite=args.overwrite)  # It may have appeared since.
        index.save(path)
        sifted.save_selector()
    print(f"{sifted.summary()}\nWrote {path} ({decimal(path.stat().st_size)})")
    return 0
