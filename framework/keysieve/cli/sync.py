"""Send the runs that MLflow still lacks, to MLFLOW_TRACKING_URI or the embedded store."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from keysieve.core.errors import KeysieveError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "output", nargs="?", type=Path, default=Path("outputs"), help="default: outputs"
    )


def run(args: Namespace) -> int:
    from keysieve.tracking import sync

    require_runs(args.output)
    problems = sync(args.output)
    for problem in problems:
        print(problem, file=sys.stderr)
    if not problems:
        print(f"MLflow has every run in {args.output}.")
    return 1 if problems else 0


def require_runs(output: Path) -> None:
    """Refuse a folder that no run has written to."""
    if not (output / "runs").is_dir():
        raise KeysieveError(
            f"{output} holds no runs. Name the folder that was given as `output=`, "
            "or make some runs with `keysieve demo`."
        )
