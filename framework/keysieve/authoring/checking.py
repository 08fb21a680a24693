"""Checks a plugin against its kind's contract. Run as a module, it is the checks' worker."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from keysieve.authoring import exercises, task_exercises
from keysieve.authoring.samples import Samples, unchanged
from keysieve.compute.threads import using_threads
from keysieve.contracts.detectors import Detector
from keysieve.contracts.plugin import Plugin
from keysieve.contracts.registry import check_class, make_plugin
from keysieve.core.digests import digest
from keysieve.core.errors import KeysieveError, explained
from keysieve.core.options import build_options, options_of

_THREADS = 3
_EXERCISES: dict[str, Callable[[Any, Samples], exercises.Cases]] = {
    "dataset": exercises.dataset_cases,
    "detector": exercises.detector_cases,
    "selector": exercises.selector_cases,
    "matcher": exercises.matcher_cases,
    "encoder": exercises.encoder_cases,
    "reducer": exercises.reducer_cases,
    "task": task_exercises.task_cases,
    "metric": task_exercises.metric_cases,
}


class ContractError(KeysieveError, AssertionError):
    """A plugin breaks its contract. Any exception that it raised is the `__cause__`."""


@contextmanager
def _checking(plugin: Plugin | type[Plugin], what: str) -> Iterator[None]:
    try:
        yield
    except ContractError:
        raise
    except Exception as error:
        label = f"{plugin.kind}={getattr(plugin, 'name', '?')}"
        is_write = "read-only" in str(error) or "readonly" in str(error)
        reason = "it changes its input; work on a copy" if is_write else explained(error)
        raise ContractError(f"{label} fails {what}: {reason}") from error


def _outputs(plugin: Plugin, detector: str, task: str, threads: int = 1) -> dict[str, str]:
    """A digest of each case's output, from a new fit. Each thread runs the case at once."""
    samples, outputs = Samples.make(make_plugin(Detector, detector), task), {}
    images = [photo.source for photo in samples.photos]
    with using_threads(1), ThreadPoolExecutor(threads) as pool:
        with _checking(plugin, "to prepare or fit"), unchanged(images):
            cases = list(_EXERCISES[plugin.kind](plugin, samples))
        for label, case in cases:
            with _checking(plugin, f"on {label}"), unchanged(images):
                runs = [pool.submit(case) for _ in range(threads)]
                outputs[label] = " ".join(sorted({digest(run.result()) for run in runs}))
    return outputs


def _in_worker(plugin: Plugin, detector: str, task: str) -> dict[str, str]:
    """`_outputs` in a new process, as under a launcher or Dask. The pickle is our own."""
    paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
    with TemporaryDirectory() as folder:
        answer = Path(folder, "outputs.json")
        worker = subprocess.run(
            [sys.executable, "-m", "keysieve.authoring.checking", answer],
            input=pickle.dumps((plugin, detector, task)),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": paths, "PYTHONHASHSEED": "random"},
        )
        if worker.returncode:
            last = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise KeysieveError(
                f"{last or 'it crashed'}. The class must be at the top level of a module that a "
                "new process can import, and rely on nothing that other code set up."
            )
        return dict(json.loads(answer.read_bytes()))


def _same(first: dict[str, str], second: dict[str, str], advice: str) -> None:
    if differing := [label for label in first if first[label] != second.get(label)]:
        raise KeysieveError(f"its output on {differing[0]} differs. {advice}")


def checks(plugin: Plugin | type[Plugin], detector: str, task: str) -> Iterator[str]:
    """Name each check once it has passed; the first that fails raises `ContractError`."""
    with _checking(plugin, "as a class of options"):
        check_class(plugin if isinstance(plugin, type) else type(plugin))
        plugin = plugin() if isinstance(plugin, type) else plugin
        options: Any = json.loads(json.dumps(options_of(plugin)))
        if options_of(build_options(type(plugin), options, f"{plugin.kind}.")) != options:
            raise KeysieveError("its options change when they are saved and read back")
    yield "its options can be saved and read back"

    first = _outputs(plugin, detector, task)
    yield from (f"valid output on {label}" for label in first)
    with _checking(plugin, "to leave its options alone"):
        if json.loads(json.dumps(options_of(plugin))) != options:
            raise KeysieveError("they key the cache, so return what it learns from fit instead")
    yield "its inputs and options are left unchanged"

    with _checking(plugin, "to repeat under one seed"):
        _same(
            first,
            _outputs(plugin, detector, task, _THREADS),
            "Draw only from the generator or seed that it is given, and keep nothing on self "
            "between calls: several threads make them at once.",
        )
    yield "it repeats under one seed, also on several threads at once"

    with _checking(plugin, "in a worker process"):
        advice = "It must not depend on hash(), the order of a set, or the state of a module."
        _same(first, _in_worker(plugin, detector, task), advice)
    yield "it gives the same in a worker process"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(_outputs(*pickle.load(sys.stdin.buffer))))
