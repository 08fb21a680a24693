"""What the benchmarks share: a row of results, a timer, the table and the command line."""

import argparse
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from keysieve.compute.threads import thread_count

Value = TypeVar("Value")


@dataclass(frozen=True)
class Row:
    """One comparison."""

    work: str
    peer: str
    seconds: float
    peer_seconds: float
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


def python(*arguments: object) -> str:
    """Run a new interpreter, and give what it prints."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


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
    print("| Work | Peer | keysieve (s) | Peer (s) | Times faster | Note |")
    print("|---|---|---:|---:|---:|---|", flush=True)
    for row in rows:
        print(
            f"| {row.work} | {row.peer} | {row.seconds:.3g} | {row.peer_seconds:.3g} "
            f"| {row.ratio:.2f} | {row.note} |",
            flush=True,
        )


def main(rows: Sequence[Callable[[Path, Path], Iterable[Row]]]) -> None:
    """Print the `rows` that the command line names, each a function of DATA and SCRATCH."""
    named = {row.__name__: row for row in rows}
    parser = argparse.ArgumentParser(
        description=str(sys.modules["__main__"].__doc__).split("\n")[0]
    )
    parser.add_argument(
        "data", type=Path, help="the folder that holds oxford700, stockholm and scenes"
    )
    parser.add_argument("scratch", type=Path, help="where to keep features between runs")
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(named)}; default: all")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(named):
        parser.error(f"unknown rows: {', '.join(sorted(unknown))}")
    names = options.rows or named
    print_table(row for name in names for row in named[name](options.data, options.scratch))
