"""Save a thinned, searchable index of a folder of photographs, for `keysieve search`.

examples:
  keysieve index photos --to photos.index
  keysieve index photos budget=0.1 --to small.index
  keysieve index photos --to photos.index --update

Unless you name others, it uses selector=useful budget=0.25 encoder=asmk rerank=30.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from keysieve.core.errors import KeysieveError, warn

if TYPE_CHECKING:
    from keysieve.apply.index.contents import Contents
    from keysieve.runs.plan import Plan

_KEYS = ("encoder", "reducer", "rerank")
_FREE = ("skip_unreadable", "output", "cache", "cache_limit", "workers", "scheduler", "device")
"""Options that may differ between building an index and updating it."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("overrides", nargs="*", default=[], metavar="KEY=VALUE")
    parser.add_argument("--to", type=Path, required=True, metavar="FILE", help="the file to write")
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument(
        "--update", action="store_true", help="bring an existing index in line with the folder"
    )
    existing.add_argument("--overwrite", action="store_true", help="replace an existing file")


def _plan(overrides: Sequence[str]) -> "Plan":
    from keysieve.apply.index.building import BUDGET, ENCODER, RERANK, SELECTOR
    from keysieve.cli.folders import SELECTION_KEYS, keys_of, plan_from
    from keysieve.contracts.queries import RetrievalData

    keys = keys_of(overrides)
    given = overrides if "experiment" in keys else [f"encoder={ENCODER}", *overrides]
    thinning = [f"selector={SELECTOR}", f"budget={BUDGET}"] * keys.isdisjoint(SELECTION_KEYS)
    plan = plan_from([*thinning, *given], _KEYS)
    if not plan.encoder.uses_keypoints():
        plan = plan_from(given, _KEYS)
    elif "rerank" not in keys and not plan.settings.rerank:
        plan = replace(plan, settings=replace(plan.settings, rerank=RERANK))
    return plan.for_data(RetrievalData)


def _build(args: Namespace, folder: Path, path: Path) -> None:
    from keysieve.apply.folders import list_photos
    from keysieve.apply.index import building, file
    from keysieve.cli.folders import check_targets
    from keysieve.core.files import check_target

    plan = _plan(args.overrides)
    if path.is_file() and not args.overwrite:
        raise KeysieveError(f"{path} exists already. Add --update, or --overwrite to build anew.")
    check_targets(plan, path, overwrite=args.overwrite)
    photos = list_photos(folder)
    with plan.workspace() as workspace:
        contents, thinned = building.build(
            workspace, plan.selection, photos, plan.settings, plan.encoder, plan.reducer, folder
        )
        check_target(path, overwrite=args.overwrite)  # It may have appeared since.
        file.write(contents, path, None)
        thinned.save_selector(plan.settings.save_selector)
    print(thinned.summary())


def _refuse_other_options(plan: "Plan", keys: set[str], contents: "Contents") -> None:
    """The options that an index was built with may be repeated, so one command serves for both."""
    from keysieve.contracts.registry import describe
    from keysieve.runs.plan import CHAIN
    from keysieve.runs.results import flatten

    thinner, retriever = contents.changeable(), contents.retriever
    workspace, asked = retriever.workspace, flatten(plan.config())
    plugins = {
        **dict(zip(CHAIN, thinner.chain.selectors, strict=False)),
        **{"detector": workspace.detector, "encoder": retriever.encoder.plugin},
        "reducer": retriever.reducer,
    }
    built = flatten({slot: describe(plugin) for slot, plugin in plugins.items()})
    built |= {"budget": thinner.budget, "rerank": retriever.reranker.plugin.depth}
    built |= {"max_size": workspace.max_size, "seed": workspace.seed}
    for key in sorted(key.rpartition("@")[2] for key in keys.difference(_FREE)):
        if key not in built:
            raise KeysieveError(
                f"{key} applies only to building. Leave it out, or use --overwrite."
            )
        if asked.get(key) != built[key]:
            raise KeysieveError(
                f"The index was built with {key}={built[key]}, and an update keeps that. Leave "
                f"{key} out, or build it anew with --overwrite."
            )


def _update(args: Namespace, folder: Path, path: Path) -> bool:
    """Gives whether the file was written."""
    from keysieve.apply.folders import list_photos
    from keysieve.apply.index import file
    from keysieve.apply.index.changes import OUTGROWN, changes_between, following
    from keysieve.cli.folders import keys_of
    from keysieve.core.files import check_target
    from keysieve.stages.workspace import Workspace

    plan = _plan(args.overrides)
    stored = file.read(path, plan.settings.device)
    before, built = stored.contents, stored.contents.retriever.workspace
    _refuse_other_options(plan, keys_of(args.overrides), before)
    check_target(path, overwrite=True)
    settings = replace(plan.settings, max_size=built.max_size, seed=built.seed)
    plugins = [*before.changeable().chain.selectors, before.retriever.encoder.plugin]
    with Workspace.open(built.detector, settings, plugins, quiet=False) as workspace:
        photos, may_skip = list_photos(folder), settings.skip_unreadable
        after = following(before, workspace, folder, photos, skip_unreadable=may_skip)
        same = [after.entries.get(name) is entry for name, entry in before.entries.items()]
        if is_new := not all(same) or len(after.entries) != len(same) or folder != before.folder:
            file.write(after, path, stored)
    added, changed, removed = map(len, changes_between(before, after))
    counts = f"{added:,} added, {changed:,} changed, {removed:,} removed"
    print(f"{counts}. The index has {len(after.entries):,} image(s).")
    if after.is_outgrown:
        warn(f"{OUTGROWN} To do so, use --overwrite.")
    return is_new


def run(args: Namespace) -> int:
    from rich.filesize import decimal

    folder, path = args.folder.expanduser().resolve(), args.to.expanduser()
    if not (args.update and path.exists()):
        _build(args, folder, path)
    elif not _update(args, folder, path):
        return 0
    print(f"Wrote {path} ({decimal(path.stat().st_size)})")
    return 0
