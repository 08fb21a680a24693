"""What the benchmarks share: a row of results, a timer, and the table they print."""

import platform
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from keysieve.parallel import thread_count

Value = TypeVar("Value")


@dataclass(frozen=True)
class Row:
    """One comparison. It meets its target when `peer_seconds / seconds` reaches `target`."""

    work: str
    peer: str
    seconds: float
    peer_seconds: float
    target: float
    note: str = ""

    @property
    def ratio(self) -> float:
        """How many times faster than the peer keysieve was."""
        return self.peer_seconds / self.seconds


def best_of(function: Callable[[], Value], runs: int = 3) -> tuple[float, Value]:
    """Return the shortest wall-clock time of `runs` calls, in seconds, and the last result."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def processor_name() -> str:
    """The processor's model, with its family where Linux tells: virtual machines blur the name."""
    if platform.system() != "Linux":
        return platform.processor()
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    facts = {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
    if "model name" not in facts:
        return platform.machine()
    return f"{facts['model name']} (family {facts.get('cpu family')}, model {facts.get('model')})"


def print_table(rows: Iterable[Row]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"{processor_name()}, {thread_count()} threads\n")
    print("| Work | Peer | keysieve (s) | Peer (s) | Times faster | Target | Note |")
    print("|---|---|---:|---:|---:|---|---|", flush=True)
    for row in rows:
        verdict = "met" if row.ratio >= row.target else "missed"
        print(
            f"| {row.work} | {row.peer} | {row.seconds:.3g} | {row.peer_seconds:.3g} "
            f"| {row.ratio:.2f} | {row.target:g}, {verdict} | {row.note} |",
            flush=True,
        )
