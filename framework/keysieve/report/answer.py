"""What a benchmark's runs show, in plain words."""

from collections import defaultdict
from dataclasses import dataclass

from keysieve.report import wording
from keysieve.report.benchmarks import Benchmark
from keysieve.report.entries import Entry, label

_NO_ADVICE = "No recommendation: this benchmark can't tell selectors apart"
_AT_CHANCE = (
    "Even with all points, the scores are about what guessing gives. Check that the ground truth "
    "belongs to these images and that the detector suits them, or add images."
)


@dataclass
class Answer:
    """A headline, the sentences that back it, and the entry that they are about."""

    headline: str
    sentences: list[str]
    entry: Entry
    no_loss: bool = False


def answer(benchmark: Benchmark) -> Answer:
    """Name the smallest run with no loss, or else the best one, and say how sure that is."""
    contenders = _strongest_pipeline(benchmark)
    if any(entry.is_at_chance for entry in contenders):
        return Answer(_NO_ADVICE, [_AT_CHANCE], contenders[0])
    thinned = [entry for entry in contenders if not entry.keeps_all]
    lossless = [entry for entry in thinned if entry.has_no_loss and not _is_beaten(entry)]
    if lossless:
        entry = min(lossless, key=lambda entry: entry.metrics["kept_fraction"])
        lead = "Fewest points with no loss"
    elif thinned:
        entry = thinned[0]
        interval = entry.against("all")
        judged = interval is not None and interval.low is not None
        judged = judged and not any(entry.has_no_loss for entry in thinned)
        lead = "No run is shown to be lossless. " * judged + "Best that drops points"
    else:
        entry, lead = contenders[0], "No points were dropped. Best score"
    sentences = [_cost(entry), *_against_all(benchmark, entry), *_against_rivals(entry)]
    if (best := benchmark.entries[0]).merit > entry.merit:
        sentences.append(
            f"The best {best.measure.label} here is {_score(best)}, from {benchmark.label(best)}."
        )
    if len(contenders) < len(benchmark.entries):
        sentences.append(
            f"This is for {label(entry, benchmark.pipeline_options)}, the pipeline that scores "
            "best. In the tables, each run is compared with all points in its own pipeline."
            if any(entry.options.get(name) is not None for name in benchmark.pipeline_options)
            else "In the tables, each run is compared with all points in its own pipeline."
        )
    return Answer(f"{lead}: {benchmark.label(entry)}", sentences, entry, bool(lossless))


def best_per_budget(benchmark: Benchmark) -> list[Entry]:
    """The top entry at each budget that was set, smallest first."""
    best: dict[str, Entry] = {}
    for entry in benchmark.entries:
        if entry.options.get("budget") is not None:
            best.setdefault(entry.shown("budget"), entry)
    return sorted(best.values(), key=lambda entry: entry.metrics.get("kept_fraction", 1))


def _strongest_pipeline(benchmark: Benchmark) -> list[Entry]:
    """Entries of the best pipeline that drops points: losing nothing in a weak one is no advice."""
    pipelines = defaultdict(list)
    for entry in benchmark.entries:
        pipelines[tuple(map(entry.shown, benchmark.pipeline_options))].append(entry)
    return max(
        pipelines.values(),
        key=lambda entries: (
            not any(entry.is_at_chance for entry in entries),
            not all(entry.keeps_all for entry in entries),
            entries[0].measure.sign
            * entries[0].metrics.get(f"{benchmark.primary}_of_all", entries[0].quality),
        ),
    )


def _is_beaten(entry: Entry) -> bool:
    """Whether a control that keeps no more points is shown to be better."""
    intervals = filter(None, map(entry.against, entry.controls))
    return any(interval.verdict(entry.measure.sign) == "worse" for interval in intervals)


def _score(entry: Entry) -> str:
    return entry.measure.text(entry.quality)


def _cost(entry: Entry) -> str:
    share, points, size = (
        entry.runs[0].measure(name).text(entry.metrics.get(name))
        for name in ("kept_fraction", "keypoints_kept", "storage_bytes")
    )
    everything = entry.metrics.get(f"{entry.primary}_of_all")
    return (
        (
            f"It keeps {share} of the points ({points} an image, {size} in all). Its "
            f"{entry.measure.label} is {_score(entry)}"
        )
        + ("" if entry.measure.higher_is_better else " (lower is better)")
        + (
            "."
            if everything is None or entry.keeps_all
            else f", against {entry.measure.text(everything)} with all points."
        )
    )


def _against_all(benchmark: Benchmark, entry: Entry) -> list[str]:
    if entry.keeps_all:
        return []
    interval = entry.against("all")
    if interval is None:
        return ["The control `all` was not run, so the loss is unknown."]
    if interval.low is None or interval.high is None:
        return [
            f"There are too few {benchmark.group_noun}s for an interval, so this may be chance."
        ]
    verb = "rules out" if entry.has_no_loss else "does not rule out"
    meaning = f"{verb} a loss of {wording.margin(entry.measure)}"
    if interval.verdict(entry.measure.sign) == "worse" and not entry.has_no_loss:
        meaning = "is more than chance"
    return [
        f"The difference is {wording.signed(interval.mean)} (95% interval "
        f"{wording.signed(interval.low)} to {wording.signed(interval.high)}), which {meaning}."
    ]


def _against_rivals(entry: Entry) -> list[str]:
    phrases = {
        "better": "better than",
        "worse": "worse than",
        "not distinguishable": "not distinguishable from",
    }
    rivals, unequal = defaultdict(list), []
    for control in entry.controls:
        interval, name = entry.against(control), entry.with_caveat(control)
        phrase = interval and phrases.get(interval.verdict(entry.measure.sign))
        if control in ("all", entry.selector) or not phrase:
            continue
        if shortfall := entry.shortfall(control):
            unequal.append(f"It is {phrase} {name}, which keeps {shortfall}.")
        elif not entry.keeps_all:
            rivals[phrase].append(name)
    verdicts = ", and ".join(f"{phrase} {' and '.join(names)}" for phrase, names in rivals.items())
    return [f"With as many points, it is {verdicts}."] * bool(rivals) + unequal
