"""The runs that may be ranked together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from keysieve.core.settings import DEFAULT_TOLERANCE
from keysieve.report.baseline import Baseline, best_baseline
from keysieve.report.entries import Entry, age, differing, label, merge, slot_of
from keysieve.runs.measures import Measure, count, find_measure
from keysieve.runs.plan import CHAIN
from keysieve.runs.results import Result

_TIMING_NOISE = 0.1


@dataclass(eq=False)
class Benchmark:
    """Entries scored on the same images, ground truth and protocol, best first."""

    entries: list[Entry]
    replaced_runs: int
    tolerance: float
    distinction: Sequence[str] = ()
    """What tells it from other benchmarks of the same dataset."""

    @property
    def sample(self) -> Result:
        """Any run, for what all of them share."""
        return self.entries[0].runs[0]

    @property
    def dataset(self) -> dict[str, Any]:
        return dict(self.sample.provenance.get("dataset", {}))

    @property
    def name(self) -> str:
        return self.entries[0].shown("dataset")

    @property
    def primary(self) -> str:
        return self.sample.primary

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """The quality metrics that any of the runs has."""
        return {
            n: m for entry in self.entries for run in entry.runs for n, m in run.measures.items()
        }

    def measure(self, name: str) -> Measure:
        """How to title and write any metric or option."""
        return find_measure(name, self.measures)

    @property
    def item_noun(self) -> str:
        return str(self.sample.provenance["nouns"][0])

    @property
    def group_noun(self) -> str:
        return str(self.sample.provenance["nouns"][1])

    @property
    def marks(self) -> list[str]:
        """What a reader must know before quoting a number."""
        skipped = len(self.dataset.get("skipped", ()))
        marks = ["synthetic data"] * bool(self.dataset.get("synthetic"))
        marks += [f"{count(skipped, 'image')} skipped"] * bool(skipped)
        return [*marks, *self.dataset.get("caveats", ())]

    @property
    def caption(self) -> str:
        """How each caption starts, so that an exported table still says what it is of."""
        task = [f"task {self.sample.task}"] if self.sample.config.get("task") else []
        return f"Dataset: {', '.join([self.name, *task, *self.distinction, *self.marks])}."

    @property
    def controls(self) -> list[str]:
        return list(dict.fromkeys(name for entry in self.entries for name in entry.controls))

    @cached_property
    def differing(self) -> list[str]:
        return differing(self.entries)

    @cached_property
    def pipeline_options(self) -> list[str]:
        """The differing options that also change what all points score."""
        selection = (*CHAIN, "budget", "apply_to", "controls", "draws")
        return [name for name in self.differing if slot_of(name) not in selection]

    @cached_property
    def baseline(self) -> Baseline | None:
        return best_baseline(self.entries, self.tolerance)

    @cached_property
    def newest(self) -> Result:
        return max((run for entry in self.entries for run in entry.runs), key=age)

    @cached_property
    def new_entries(self) -> list[Entry]:
        """Those of the newest sweep or single run, if there are older ones too."""
        batch = self.newest.sweep or self.newest.id
        new = [e for e in self.entries if any(batch in (run.sweep, run.id) for run in e.runs)]
        return new if len(new) < len(self.entries) else []

    def label(self, entry: Entry, *, without: Iterable[str] = ()) -> str:
        """The shortest name that tells an entry from the others."""
        options = dict.fromkeys(["selector", *self.differing, "budget"])
        return label(entry, [name for name in options if name not in without])

    def pareto_front(self, cost: str) -> list[Entry]:
        """The entries that no other equals or beats on both quality and `cost`, cheapest first.

        Times within a tenth of each other count as equal.
        """
        noise = _TIMING_NOISE if self.measure(cost).unit == "seconds" else 0
        front: list[Entry] = []
        priced = [entry for entry in self.entries if cost in entry.metrics]
        for entry in sorted(priced, key=lambda entry: (-entry.merit, entry.metrics[cost])):
            if not front or entry.metrics[cost] * (1 + noise) < front[-1].metrics[cost]:
                front.append(entry)
        return front[::-1]


def split(results: Iterable[Result], tolerance: float | None = None) -> list[Benchmark]:
    """Sort finished runs by benchmark, the newest first. Unset, `tolerance` is the newest run's."""
    groups = defaultdict(list)
    for result in sorted(results, key=age):
        if result.status == "finished":
            groups[result.benchmark, result.primary].append(result)
    benchmarks = []
    for runs in groups.values():
        entries, last = merge(runs), runs[-1].config.get("tolerance", DEFAULT_TOLERANCE)
        replaced = len(runs) - sum(len(entry.runs) for entry in entries)
        benchmarks.append(Benchmark(entries, replaced, last if tolerance is None else tolerance))
    # Those of one sweep stay in the order that it ran them in.
    started = {run.sweep or run.id: age(run) for runs in groups.values() for run in runs}
    benchmarks.sort(key=lambda each: age(each.newest))
    benchmarks.sort(key=lambda each: started[each.newest.sweep or each.newest.id], reverse=True)
    for benchmark in benchmarks:
        named = benchmark.name, benchmark.sample.task
        namesakes = [other for other in benchmarks if (other.name, other.sample.task) == named]
        if len(namesakes) > 1:
            benchmark.distinction = _distinction(benchmark, namesakes)
    return benchmarks


def _distinction(benchmark: Benchmark, namesakes: Sequence[Benchmark]) -> list[str]:
    others = [other.sample.options() for other in namesakes]
    # A seed changes the data only when the data is made from it.
    prefixes = ("dataset.", "metric", *["seed"] * bool(benchmark.dataset.get("synthetic")))
    return [
        f"{name}={value}"
        for name, value in benchmark.sample.options().items()
        if value is not None
        and name.startswith(prefixes)
        and any(other.get(name) != value for other in others)
    ] or [f"benchmark {benchmark.sample.benchmark[:8]}"]
