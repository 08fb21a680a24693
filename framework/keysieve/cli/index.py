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

from keysieve.core.errors import KeysieveError

if TYPE_CHECKING:
    from keysieve.runs.plan import Plan

_KEYS = ("encoder", "reducer", "rerank")
_THINNING = ("selector=useful", "budget=0.25")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("overrides", nargs="*", default=[], metavar="KEY=VALUE")
    parser.add_argument("--to", type=Path, required=True, metavar="FILE", help="the file to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")


def _plan(overrides: Sequence[str]) -> "Plan":
    from keysieve.cli.folders import SELECTION_KEYS, keys_of, plan_from

    keys = keys_of(overrides)
    given = overrides if "experiment" in keys else ["encoder=asmk", *overrides]
    if not keys.isdisjoint(SELECTION_KEYS):
        return plan_from(given, _KEYS)
    plan = plan_from([*_THINNING, *given], _KEYS)
    return plan if plan.encoder.uses_keypoints() else plan_from(given, _KEYS)


def run(args: Namespace) -> int:
    from rich.filesize import decimal

    from keysieve.apply.folders import list_photos, thin_folder
    from keysieve.apply.index import Index
    from keysieve.cli.folders import check_targets
    from keysieve.contracts.detectors import StoredDetector
    from keysieve.contracts.queries import RetrievalData
    from keysieve.core.files import check_target

    folder, path = args.folder.expanduser(), args.to.expanduser()
    plan = _plan(args.overrides).for_data(RetrievalData)
    if isinstance(plan.detector, StoredDetector):
        raise KeysieveError(
            f"detector={plan.detector.name} reads stored features, so `keysieve search` could not "
            "detect in a new image. Use a detector that runs here, or add yours as a plugin."
        )
    check_targets(plan, path, overwrite=args.overwrite)
    photos = list_photos(folder)
    with plan.workspace() as workspace:
        thinned = thin_folder(workspace, plan.selection, photos, plan.settings, [plan.encoder])
        index = Index.build(thinned, folder, plan.encoder, plan.reducer, plan.settings.rerank)
        check_target(path, overwrite=args.overwrite)  # It may have appeared since.
        index.save(path)
        thinned.save_selector(plan.settings.save_selector)
    print(f"{thinned.summary()}\nWrote {path} ({decimal(path.stat().st_size)})")
    return 0
