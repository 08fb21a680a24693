"""Sends the per-image stages of a run to a Dask cluster that shares the cache folder."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from keysieve.compute.runner import Item, Runner, Value, apply_to_chunk, chunks
from keysieve.compute.threads import leave_cores_to_caller, using_threads
from keysieve.core.errors import KeysieveError

_CONNECT_SECONDS = 20


@cache
def _prepare_worker() -> None:
    leave_cores_to_caller()


def _task(function: Callable[[Item], Value], chunk: Sequence[Item]) -> list[Value]:
    _prepare_worker()  # Dask already runs one task on each core.
    with using_threads(1):
        return apply_to_chunk(function, chunk)


class ClusterRunner(Runner):
    """Distributes work through a Dask client. Tasks only fill the cache, so they can be retried."""

    def __init__(self, client: Any, *, quiet: bool) -> None:
        super().__init__(quiet=quiet)
        self._client = client

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Runner, quiet=True), ()  # A worker keeps its tasks to itself.

    def distribute(
        self, label: str, function: Callable[[Item], Value], items: Sequence[Item]
    ) -> list[Value]:
        threads = max(1, sum(self._client.nthreads().values()))
        futures = [
            self._client.submit(_task, function, chunk, pure=False)
            for chunk in chunks(items, threads)
        ]
        try:
            return list(self._tracked(label, (future.result() for future in futures), len(items)))
        finally:
            self._client.cancel(futures)


@contextmanager
def cluster_runner(
    address: str, cache_folder: Path, code: Callable[[], object], *, quiet: bool
) -> Iterator[Runner]:
    """Connect to the scheduler at `address`, and check its workers.

    They must see the cache folder, and `code()` must give there what it gives here.
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise KeysieveError(
            'scheduler needs Dask: run `pip install ".[dask]"` in a clone of keysieve.'
        ) from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise KeysieveError(f"scheduler={address} can't be reached: {error}") from error
    with client:
        probe = cache_folder / f".probe-{uuid.uuid4().hex}"
        probe.touch()
        try:
            seen = client.run(Path.exists, probe)
        finally:
            probe.unlink()
        if blind := [worker for worker, sees in seen.items() if not sees]:
            raise KeysieveError(
                f"The Dask worker {blind[0]} can't see {cache_folder}. Set `cache` to a folder "
                "that has the same path on every machine."
            )
        own, theirs = code(), client.run(code)
        if stale := [worker for worker, key in theirs.items() if key != own]:
            raise KeysieveError(
                f"The Dask worker {stale[0]} runs another version of keysieve or of a plugin. "
                "Restart the workers after an edit or an upgrade."
            )
        yield ClusterRunner(client, quiet=quiet)
