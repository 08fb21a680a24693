"""Write one HTML page that compares runs, and export its tables and figures."""

import math
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from keysieve.core.errors import KeysieveError, suggestion
from keysieve.core.files import check_target
from keysieve.runs.results import Result, find_runs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        nargs="*",
        type=Path,
        default=[Path("outputs")],
        metavar="FOLDER",
        help="output folders or single runs (default: outputs)",
    )
    parser.add_argument(
        "--to", type=Path, metavar="FILE", help="default: report.html in the first folder"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a file that is not an earlier report"
    )
    parser.add_argument("--sweep", metavar="ID", help="only the runs of this sweep")
    parser.add_argument(
        "--tolerance",
        type=float,
        metavar="LOSS",
        help="the loss that you accept (default: the runs' own)",
    )
    parser.add_argument(
        "--export",
        type=Path,
        metavar="DIR",
        help="also write tables as CSV, Markdown and LaTeX, and figures as PDF and PNG",
    )


def run(args: Namespace) -> int:
    from keysieve.cli.terminal import show_answers
    from keysieve.report import export, may_replace, sections_of, write_report

    if args.tolerance is not None and not 0 <= args.tolerance < math.inf:
        raise KeysieveError(f"--tolerance {args.tolerance} must be a number of at least 0.")
    results, damaged = _load(args.folders)
    if args.sweep:
        sweeps = {result.sweep for result in results if result.sweep}
        if args.sweep not in sweeps:
            raise KeysieveError(
                f"No sweep is named '{args.sweep}'. {suggestion(args.sweep, sweeps)}"
            )
        results = [result for result in results if result.sweep == args.sweep]
    path = args.to.expanduser() if args.to else args.folders[0] / "report.html"
    if path.suffix.lower() not in (".html", ".htm"):
        raise KeysieveError(f"--to {path}: give a file name that ends in .html.")
    check_target(path, overwrite=args.overwrite or may_replace(path))
    try:
        sections = sections_of(results, args.tolerance)
        write_report(sections, results, path, damaged)
        show_answers(sections)
        print(f"Report: {path}")
        if args.export:
            print(f"Exported {len(export(sections, args.export))} files to {args.export}")
    except OSError as error:
        raise KeysieveError(f"Can't write there: {error}. Check --to and --export.") from error
    return 0


def _load(folders: list[Path]) -> tuple[list[Result], list[str]]:
    from keysieve.report import read_runs

    for folder in folders:
        if not find_runs([folder]):
            raise KeysieveError(
                f"{folder} holds no runs. Name an output folder, or make runs with `keysieve demo`."
            )
    results, damaged = read_runs(find_runs(folders))
    for problem in damaged:
        print(f"Left out: {problem}", file=sys.stderr)
    if not results:
        raise KeysieveError("None of the runs could be read.")
    return results, damaged
