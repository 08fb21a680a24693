"""Serve the MLflow dashboard of an output folder on this computer."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from keysieve.cli import sync


def add_arguments(parser: ArgumentParser) -> None:
    sync.add_arguments(parser)
    parser.add_argument("--port", type=int, default=5000, help="default: 5000; 0 takes a free one")


def run(args: Namespace) -> int:
    from keysieve.tracking.dashboard import HOST, listen, serve
    from keysieve.tracking.store import LocalStore
    from keysieve.tracking.syncing import sync_to

    sync.require_runs(args.output)
    store = LocalStore(args.output.resolve())
    with listen(args.port) as listener, suppress(KeyboardInterrupt):
        for problem in sync_to(args.output, ""):
            print(problem, file=sys.stderr)
        if not store.database.exists():
            return 1
        address = f"http://{HOST}:{listener.getsockname()[1]}"
        print(f"The dashboard is at {address} (Ctrl-C stops it). Its tables of runs:")
        sys.stdout.flush()
        serve(
            store,
            listener,
            lambda name, route: print(f"  {name}\n    {address}{route}", flush=True),
        )
    return 0
