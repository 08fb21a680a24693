"""Run an experiment, or a sweep of them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from keysieve.core.errors import KeysieveError

if TYPE_CHECKING:
    from keysieve.experiments.compose import Grid
    from keysieve.runs.results import Result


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
    from keysieve.cli.reporting import report_folder
    from keysieve.experiments.compose import Grid
    from keysieve.runs import jobs
    from keysieve.tracking import mirror

    named = [f"experiment={args.config_name}"] if args.config_name else []
    grids = Grid.parse([*named, *args.overrides], [path.expanduser() for path in args.config_dir])
    if args.cfg:
        print(yaml.safe_dump(grids[0].first()[0], sort_keys=False, allow_unicode=True), end="")
        return 0
    is_asked = args.multirun or "hydra.mode=MULTIRUN" in args.overrides
    if is_asked or all(grid.experiment.is_sweep for grid in grids):
        return _sweep(grids)
    if len(grids) > 1:
        raise KeysieveError("Several experiments are a sweep. Run them with `keysieve -m`.")
    result = jobs.run_config(grids[0].only())
    sections, page = report_folder(result.folder.parents[1], [result])
    terminal.show_answers(sections)
    terminal.show_run(result)
    terminal.show_page(page)
    mirror(result.folder.parents[1])
    return 0


def _sweep(grids: Sequence["Grid"]) -> int:
    from keysieve.cli import terminal
    from keysieve.cli.reporting import report_folder, report_sweep
    from keysieve.experiments.sweep import results_of, run_grids
    from keysieve.runs.plan import Plan
    from keysieve.runs.records import new_id

    plan = Plan.from_config(grids[0].first()[0])
    swept = [o.key for grid in grids for o in grid.overrides if len(o.values) > 1]
    if len(grids) == 1 and not any(key.startswith("dataset") for key in swept):
        plan.dataset.load(plan.settings.seed)  # A missing folder is one message, not one a job.
    sweep, output = new_id(), plan.settings.output_folder
    try:
        best = run_grids(grids, sweep, output, terminal.show_job)
    except BaseException as error:
        _tell_mlflow(
            results_of(sweep, output), "FAILED" if isinstance(error, Exception) else "KILLED"
        )
        raise
    results = results_of(sweep, output)
    own = report_sweep(output / "sweeps" / sweep, results)
    sections, page = report_folder(output, results)
    terminal.show_answers(sections)
    terminal.show_sweep(results)
    terminal.show_best(best, results)
    terminal.show_page(page or own, sections)
    has_failed = any(result.status == "failed" for result in results)
    _tell_mlflow(results, "FAILED" if has_failed else "FINISHED")
    return int(has_failed)


def _tell_mlflow(results: Sequence["Result"], status: str) -> None:
    from keysieve.tracking import end_sweep, mirror

    for folder, sweep in dict.fromkeys((r.folder.parents[1], r.sweep) for r in results):
        end_sweep(folder, sweep, status)
        if status != "KILLED":  # Ctrl-C should stop at once. The next sync sends it.
            mirror(folder)
