"""What to use, in plain words. The terminal and the page both open with this."""

import shlex
from collections import defaultdict
from dataclasses import dataclass, replace
from math import ceil
from typing import Literal

from keysieve.report import wording
from keysieve.report.baseline import Baseline
from keysieve.report.benchmarks import Benchmark
from keysieve.report.entries import Entry, label
from keysieve.runs.measures import count

_NO_ADVICE = "No recommendation: this benchmark can't tell selectors apart"
_AT_CHANCE = (
    "Even with all points, the scores are about what guessing gives. Check that the ground truth "
    "belongs to these images and that the detector suits them, or add images."
)
_SAME_SIZE = 1.05
_MUCH_QUICKER, _WORTH_SAVING_S = 5, 0.5


@dataclass
class Answer:
    """A headline, what backs it under short headings, and the entry that it is about.

    Attributes:
        status: "use" if the entry is shown to be within the tolerance, "try" if it probably is,
            "keep" if all points are better kept, and "none" if the runs can't say.
    """

    status: Literal["use", "try", "keep", "none"]
    headline: str
    lines: dict[str, str]
    entry: Entry
    command: str = ""

    @property
    def is_advised(self) -> bool:
        return self.status in ("use", "try")


def answer(benchmark: Benchmark) -> Answer:
    """The smallest run that is shown to be within the tolerance, or else the likeliest."""
    baseline, best = benchmark.baseline, benchmark.entries[0]
    if (baseline.entry if baseline else best).is_at_chance:
        return Answer("none", _NO_ADVICE, {"Why": _AT_CHANCE}, best)
    if baseline is None:
        lines = {"Accuracy": f"{_score(benchmark, best)}. Add `all` to `controls` to see the loss."}
        return Answer("none", "No recommendation: all points were not scored", lines, best)
    whole = baseline.value("storage_bytes") or 0
    front = benchmark.pareto_front("storage_bytes")
    smaller = [entry for entry in front if entry.size < whole and not entry.is_at_chance]
    likely = [entry for entry in smaller if baseline.is_likely(entry)]
    likely = [entry for entry in likely if not _is_beaten(entry)] or likely
    if not likely:
        return _keep_all(benchmark, baseline, whole)
    sure = [entry for entry in likely if baseline.is_within(entry) and not _is_beaten(entry)]
    entry = sure[0] if sure else max(likely, key=lambda entry: _least_gain(baseline, entry))
    name, accepted = benchmark.label(entry), wording.tolerance(entry.measure, benchmark.tolerance)
    lines = {
        "Accuracy": _accuracy(benchmark, baseline, entry),
        "Certainty": _certainty(benchmark, baseline, entry),
        "Size": _size(entry, whole),
        "Time": _time(benchmark, entry),
        "Rivals": " ".join([*_controls(entry), *_quicker(benchmark, entry)]),
        "Smaller": _smaller(benchmark, baseline, likely[0]) if likely[0].size < entry.size else "",
    }
    lines = {heading: text for heading, text in lines.items() if text}
    command = shlex.join(entry.runs[-1].provenance.get("command", ()))
    found = Answer("try", f"Try {name}: it probably loses under {accepted}", lines, entry, command)
    is_lossless = (baseline.change(entry).worst(entry.measure.sign) or 0) >= 0
    loss = "nothing" if is_lossless else f"at most {accepted}"
    return replace(found, status="use", headline=f"Use {name}: it loses {loss}") if sure else found


def best_per_budget(benchmark: Benchmark) -> list[Entry]:
    """The top entry at each budget that was set, smallest first."""
    best: dict[str, Entry] = {}
    for entry in benchmark.entries:
        if entry.options.get("budget") is not None:
            best.setdefault(entry.shown("budget"), entry)
    return sorted(best.values(), key=lambda entry: entry.metrics.get("kept_fraction", 1))


def _keep_all(benchmark: Benchmark, baseline: Baseline, whole: float) -> Answer:
    pipeline, measure = _pipeline(benchmark, baseline), baseline.entry.measure
    closest = next((e for e in benchmark.entries if not e.keeps_all or e.size < whole), None)
    if closest is None:
        score = f"{measure.text(baseline.quality)} in {measure.label}"
        lines = {
            "Accuracy": f"All points{pipeline} score {score}.",
            "Next": "Add a selector and a budget, as in selector=balanced budget=0.25.",
        }
        return Answer("none", "No points were dropped", lines, baseline.entry)
    accepted = wording.tolerance(measure, benchmark.tolerance)
    lines = {
        "Closest": f"{benchmark.label(closest)}. {_accuracy(benchmark, baseline, closest)}",
        "Size": _size(closest, whole),
        "Rivals": " ".join(_controls(closest)),
        "Next": "Try a larger budget or another selector, or raise `tolerance`.",
    }
    best_case = baseline.change(closest).worst(-measure.sign)
    if best_case is None or best_case <= baseline.margin:
        lines["Next"] += f" With so few {benchmark.group_noun}s, the loss may also be chance."
    headline = f"Keep all points{pipeline}: no smaller run comes within {accepted}"
    return Answer("keep", headline, {k: text for k, text in lines.items() if text}, closest)


def _pipeline(benchmark: Benchmark, baseline: Baseline) -> str:
    named = [n for n in benchmark.pipeline_options if baseline.entry.options.get(n) is not None]
    return f" ({label(baseline.entry, named)})" if named else ""


def _least_gain(baseline: Baseline, entry: Entry) -> tuple[float, float]:
    """To two decimals, so that a smaller run wins a tie."""
    change, sign = baseline.change(entry), entry.measure.sign
    worst = change.worst(sign)
    return round(sign * change.mean if worst is None else worst, 2), -entry.size


def _is_beaten(entry: Entry) -> bool:
    """Whether a control that keeps no more points is shown to be better."""
    intervals = (entry.against(control) for control in entry.controls if control != "all")
    return any(each and each.verdict(entry.measure.sign) == "worse" for each in intervals)


def _text(entry: Entry, name: str, value: float | None = None) -> str:
    return entry.runs[0].measure(name).text(entry.metrics.get(name) if value is None else value)


def _score(benchmark: Benchmark, entry: Entry) -> str:
    direction = "" if entry.measure.higher_is_better else " (lower is better)"
    return f"It scores {_text(entry, benchmark.primary)} in {entry.measure.label}{direction}"


def _accuracy(benchmark: Benchmark, baseline: Baseline, entry: Entry) -> str:
    measure, worst = entry.measure, baseline.change(entry).worst(entry.measure.sign)
    likely = wording.signed(measure.difference(entry.quality, baseline.quality))
    return (
        f"{_score(benchmark, entry)}, against {measure.text(baseline.quality)} with all points"
        f"{_pipeline(benchmark, baseline)}. The likely change is {likely}"
    ) + ("." if worst is None else f", and at worst {wording.signed(measure.sign * worst)}.")


def _needed(benchmark: Benchmark, baseline: Baseline, entry: Entry) -> str:
    noun = benchmark.group_noun
    if (needed := baseline.groups_needed(entry)) is None:
        return f"It is so near the tolerance that even many more {noun}s may not."
    step = 1 if needed < 20 else 10
    return f"About {count(step * ceil(needed / step), noun)} would."


def _certainty(benchmark: Benchmark, baseline: Baseline, entry: Entry) -> str:
    if baseline.is_within(entry):
        return ""
    have = count(len({row["group"] for row in entry.items}), benchmark.group_noun)
    return f"{have} can't settle this. {_needed(benchmark, baseline, entry)}"


def _smaller(benchmark: Benchmark, baseline: Baseline, entry: Entry) -> str:
    return (
        f"{benchmark.label(entry)} scores {_text(entry, entry.primary)} in "
        f"{_text(entry, 'storage_bytes')} and may do too, but this data can't show that. "
        f"{_needed(benchmark, baseline, entry)}"
    )


def _size(entry: Entry, whole: float) -> str:
    saved = f", {_text(entry, 'storage_saved', 1 - entry.size / whole)} less" * (entry.size < whole)
    return (
        f"{_text(entry, 'keypoints_kept')} points an image take {_text(entry, 'storage_bytes')} "
        f"in place of {_text(entry, 'storage_bytes', whole)}{saved}."
    )


def _time(benchmark: Benchmark, entry: Entry) -> str:
    metrics, noun, sentences = entry.metrics, benchmark.item_noun, []
    if metrics.get("time_selection_s"):
        sentences.append(f"Selecting takes {_text(entry, 'time_selection_s')} for these images.")
    if "time_query_s" in metrics and "time_query_all_s" in metrics and not entry.keeps_all:
        own, whole = _text(entry, "time_query_s"), _text(entry, "time_query_all_s")
        payback = metrics.get("payback_queries")
        sentences.append(
            f"Each {noun} then takes {own}, against {whole}, so no time is saved."
            if payback is None
            else f"Each {noun} then takes {own} in place of {whole}, which repays that after "
            f"{count(ceil(payback), noun)}."
        )
    return " ".join(sentences)


def _quicker(benchmark: Benchmark, entry: Entry) -> list[str]:
    """The best run of that size whose selector is much quicker."""
    spent = entry.metrics.get("time_selection_s", 0)
    for other in benchmark.entries if spent > _WORTH_SAVING_S else ():
        is_quick = other.metrics.get("time_selection_s", spent) * _MUCH_QUICKER < spent
        if is_quick and other.size <= _SAME_SIZE * entry.size and not other.keeps_all:
            seconds, score = _text(other, "time_selection_s"), _text(other, other.primary)
            return [f"{benchmark.label(other)} selects in {seconds} and scores {score}."]
    return []


def _controls(entry: Entry) -> list[str]:
    phrases = {"better": "better than", "worse": "worse than"}
    phrases["not distinguishable"] = "not clearly different from"
    rivals, unequal = defaultdict(list), []
    for control in entry.controls:
        interval = entry.against(control)
        phrase = interval and phrases.get(interval.verdict(entry.measure.sign))
        if control in ("all", entry.selector) or not phrase or entry.keeps_all:
            continue
        score = _text(entry, f"{entry.primary}_of_{control}")
        name = f"{entry.with_caveat(control)} ({score})"
        if shortfall := entry.shortfall(control):
            unequal.append(f"It is {phrase} {name}, which keeps {shortfall}.")
        else:
            rivals[phrase].append(name)
    verdicts = ", and ".join(f"{phrase} {' and '.join(names)}" for phrase, names in rivals.items())
    return [f"With as many points, it is {verdicts}."] * bool(rivals) + unequal
