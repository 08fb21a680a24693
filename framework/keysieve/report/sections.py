"""All that the page and the exports show of one benchmark."""

import re
from collections import Counter
from dataclasses import dataclass

from keysieve.report import leaderboard
from keysieve.report.answer import Answer, answer
from keysieve.report.benchmarks import Benchmark
from keysieve.report.charts import Chart, Palette
from keysieve.report.figures import declared_figures
from keysieve.report.latex import to_latex
from keysieve.report.tables import Table, to_csv, to_markdown
from keysieve.report.tradeoffs import group_views, tradeoff_charts
from keysieve.runs.measures import count

FORMATS = {"csv": ("CSV", to_csv), "md": ("Markdown", to_markdown), "tex": ("LaTeX", to_latex)}


@dataclass
class Section:
    """A benchmark's answer, and its charts and tables by the part of the page that holds them."""

    benchmark: Benchmark
    answer: Answer
    parts: dict[str, list[Chart | Table]]
    notes: list[str]

    @property
    def key(self) -> str:
        """A name that is safe in a link and a file name."""
        return _slug(f"{self.benchmark.name[:30]} {self.benchmark.sample.benchmark[:8]}")

    @property
    def title(self) -> str:
        return f"{self.benchmark.name}, {self.benchmark.sample.task}"

    @property
    def views(self) -> list[Chart | Table]:
        return [view for views in self.parts.values() for view in views]

    def stem(self, view: Chart | Table) -> str:
        """The name of a view's exported files."""
        name = _slug(view.title)
        namesakes = [id(other) for other in self.views if _slug(other.title) == name]
        number = namesakes.index(id(view)) + 1
        return f"{self.key}_{name}" + (f"_{number}" if number > 1 else "")


def section(benchmark: Benchmark) -> Section:
    """Work out what there is to say about a benchmark."""
    advice, palette = answer(benchmark), Palette()
    tradeoffs = tradeoff_charts(benchmark, palette)
    groups = group_views(benchmark, advice.entry, palette)
    declared, notes = declared_figures(benchmark, palette)
    budgets = leaderboard.budget_table(benchmark, advice)
    parts: dict[str, list[Chart | Table]] = {
        "declared": declared,
        "budgets": [budgets] if budgets else [],
        "tradeoffs": [*tradeoffs],
        "leaderboard": [leaderboard.leaderboard(benchmark, advice)],
        "featured": [*leaderboard.featured_tables(benchmark)],
        "costs": [leaderboard.cost_table(benchmark)],
        "groups": [*(groups or ())],
        "metrics": [leaderboard.metrics_table(benchmark)],
    }
    return Section(benchmark, advice, parts, notes + _notes(benchmark))


def _notes(benchmark: Benchmark) -> list[str]:
    runs = [run for entry in benchmark.entries for run in entry.runs]
    warnings = Counter(warning for run in runs for warning in dict.fromkeys(run.warnings))
    notes = [
        warning if number == len(runs) else f"{warning} ({number} of {len(runs)} runs)"
        for warning, number in warnings.items()
    ]
    if skipped := benchmark.dataset.get("skipped"):
        more = f" and {len(skipped) - 20} more" if len(skipped) > 20 else ""
        notes.append(f"Unreadable images were skipped: {', '.join(skipped[:20])}{more}.")
    if benchmark.replaced_runs:
        older = count(benchmark.replaced_runs, "older run")
        notes.append(f"Left out: {older} repeated later with the same options and seed.")
    return notes


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "untitled"
