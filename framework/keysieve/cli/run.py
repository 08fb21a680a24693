"""Run an experiment, or a sweep of them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keysieve.experiments.compose import Grid


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="run every combination of values a,b,c"
    )
    parser.add_argument(
        "-cd", "--config-dir", "-cp", "--config-path", type=Path, action="append", default=[],
        metavar="DIR", help="a folder of your own experiment files",
    )  # fmt: skip
    parser.add_argument("-cn", "--config-name", metavar="NAME", help="the same as experiment=NAME")
    parser.add_argument(
        "-c", "--cfg", nargs="?", const="job", choices=["job"], help="print the config and stop"
    )


def run(args: Namespace) -> int:
    import yaml

    from keysieve.cli import terminal
    from keysieve.experiments.compose import Grid
    from keysieve.runs import jobs
    from keysieve.tracking import mirror

    named = [f"experiment={args.config_name}"] if args.config_name else []
    grids = Grid.parse([*named, *args.overrides], [path.expanduser() for path in args.config_dir])
    if args.cfg:
        print(yaml.safe_dump(grids[0].first()[0], sort_keys=False, allow_unicode=True), end="")
        return 0
    experiment = grids[0].experiment
    if args.multirun or experiment.sweeps or "sweeper" in experiment.values.get("hydra", {}):
        return _sweep(grids)
    result = jobs.run_config(grids[0].only())
    terminal.show_run(result)
    mirror(result.folder.parents[1])
    return 0


def _sweep(grids: Sequence["Grid"]) -> int:
    from keysieve.cli import terminal
    from keysieve.experiments.sweep import results_of, run_grids
    from keysieve.report import may_replace, write_report
    from keysieve.runs.plan import Plan
    from keysieve.runs.records import new_id
    from keysieve.tracking import mirror

    plan = Plan.from_config(grids[0].first()[0])
    swept = [o.key for grid in grids for o in grid.overrides if len(o.values) > 1]
    if len(grids) == 1 and not any(key.startswith("dataset") for key in swept):
        plan.dataset.load(plan.settings.seed)  # A missing folder is one message, not one a job.
    sweep, output = new_id(), plan.settings.output_folder
    run_grids(grids, sweep, output, terminal.show_job)
    results = results_of(sweep, output)
    terminal.show_sweep(results)
    if any(result.status == "finished" for result in results):
        page = output / "sweeps" / sweep / "report.html"
        write_report(results, page)
        if may_replace(latest := output / "report.html"):
            _copy(page, latest)
            page = latest
        print(f"Report: {page}")
    for folder in dict.fromkeys(result.folder.parents[1] for result in results):
        mirror(folder)
    return int(any(result.status == "failed" for result in results))


def _copy(source: Path, target: Path) -> None:
    from keysieve.core.files import atomically

    with atomically(target) as partial:
        partial.write_bytes(source.read_bytes())
