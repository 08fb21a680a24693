"""Deciding which runs MLflow still lacks, and sending them.

`<output>/.mlflow/<destination>/` holds an empty file for each run that arrived whole. A run without
one is sent again, which completes what an interrupted attempt left and never duplicates it.
"""

import hashlib
import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from keysieve.core.errors import KeysieveError, warn
from keysieve.core.files import atomically, mark_own
from keysieve.runs.results import RESULT_FILE, Result
from keysieve.tracking.environment import quiet_mlflow
from keysieve.tracking.internals import follow_move
from keysieve.tracking.store import LocalStore

_LOCK_TIMEOUT_S = 120


def mirror(output: Path) -> None:
    """Send new runs to MLflow. A failure costs no result, so it is only a warning."""
    for warning in sync(output):
        warn(warning)


def end_sweep(output: Path, sweep: str, status: str) -> None:
    """Have the next sync mark a sweep's parent run as "FAILED" or "KILLED", if it was."""
    if status != "FINISHED":
        with suppress(OSError):  # No failure of the mirror may hide the sweep's own.
            mark_own(output / "sweeps")
            with atomically(output / "sweeps" / f"{sweep}.{status}") as marker:
                marker.touch()


def sync(output: Path) -> list[str]:
    """Mirror new runs to `MLFLOW_TRACKING_URI`, or else to the output folder's own store.

    Returns:
        Warnings about what could not be mirrored; the next call tries those runs again.
    """
    return sync_to(output, os.environ.get("MLFLOW_TRACKING_URI", ""))


def sync_to(output: Path, uri: str) -> list[str]:
    """As `sync`, to the store at `uri`; an empty `uri` is the output folder's own."""
    try:
        return _sync(output.resolve(), uri) if (output / "runs").is_dir() else []
    except Exception as error:  # No failure of the mirror may cost a result.
        return [
            _without_passwords(
                f"MLflow at {uri or LocalStore(output).database} was not updated "
                f"({_brief(error)}). No result is lost: send them later with "
                f"`keysieve sync {output}`."
            )
        ]


def _sync(output: Path, uri: str) -> list[str]:
    store = LocalStore(output)
    destination = hashlib.sha256(uri.encode()).hexdigest()[:16] if uri else "local"
    receipts = output / ".mlflow" / destination
    receipts.parent.mkdir(exist_ok=True)
    with FileLock(receipts.with_suffix(".lock"), timeout=_LOCK_TIMEOUT_S), quiet_mlflow():
        if not uri:
            if not store.database.exists():
                shutil.rmtree(receipts, ignore_errors=True)
                store.create()
            follow_move(store.database, store.artifacts_uri)
        receipts.mkdir(exist_ok=True)
        pending = _pending(output / "runs", receipts)
        markers = (f for s in ("FAILED", "KILLED") for f in output.glob(f"sweeps/*.{s}"))
        stopped = [marker for marker in markers if not (receipts / marker.name).exists()]
        ended = output.glob("sweeps/*/answers.json")
        answered = [file for file in ended if not (receipts / f"{file.parent.name}.ended").exists()]
        if not (pending or stopped or answered):
            return []

        from keysieve.tracking.sender import Sender

        sender = Sender(uri) if uri else Sender(store.uri, store.artifacts_uri)
        problems = []
        for folder in pending:
            try:
                sender.send(Result.load(folder))
                (receipts / folder.name).touch()
            except Exception as error:
                # One bad run must not hold up the rest, but a dead server ends the attempt.
                sender.check_connection()
                problems.append(_without_passwords(f"{folder} is not in MLflow: {_brief(error)}"))
        for marker in stopped:
            jobs = (
                folder
                for folder in output.glob(f"runs/{marker.stem}-*")
                if (receipts / folder.name).exists()
            )
            with suppress(KeysieveError):  # A run that has been damaged since it was sent.
                sender.end_sweep(map(Result.load, jobs), marker.suffix[1:])
            (receipts / marker.name).touch()
        for file in answered:
            with suppress(
                KeysieveError, ValueError, FileNotFoundError
            ):  # Damaged or removed since.
                about = json.loads(file.read_bytes()).items()
                sent = [
                    (output / "runs" / run, each)
                    for run, each in about
                    if (receipts / run).exists()
                ]
                sender.describe_sweep(file.parent, [(Result.load(run), each) for run, each in sent])
            (receipts / f"{file.parent.name}.ended").touch()
        return problems


def _pending(runs: Path, receipts: Path) -> list[Path]:
    """Whole runs without a receipt. Only names are compared: no old run is opened."""
    names = set(os.listdir(runs)) - set(os.listdir(receipts))  # noqa: PTH208
    folders = [runs / name for name in sorted(names) if not name.startswith(".")]
    return [folder for folder in folders if (folder / RESULT_FILE).is_file()]


def _brief(error: Exception) -> str:
    return str(error).partition("\n")[0][:300] or type(error).__name__


def _without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
