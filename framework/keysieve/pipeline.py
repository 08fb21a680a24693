"""One run, from a plan to its folder. It knows nothing of Hydra or MLflow."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from time import perf_counter

import cv2

from keysieve.cache import Cache, processor
from keysieve.comparison import Comparison
from keysieve.contracts.datasets import MatchingData, RetrievalData
from keysieve.contracts.selectors import Selector
from keysieve.errors import ImageError, KeysieveError
from keysieve.features import Features
from keysieve.files import mark_own
from keysieve.parallel import thread_count, using_threads
from keysieve.plan import Plan, check_plugin_fits
from keysieve.records import write_pictures, writing
from keysieve.results import ITEMS_FILE, Result, write_csv
from keysieve.runner import Runner
from keysieve.settings import Settings
from keysieve.stages.bench import Bench
from keysieve.stages.evidence import Evidence
from keysieve.stages.saved import SavedSieve, descriptor_type
from keysieve.stages.training import Trainer
from keysieve.summary import summarise
from keysieve.tasks import data as datasets
from keysieve.tasks.base import Trial
from keysieve.tasks.data import Data
from keysieve.tasks.labels import refuse_stray_box, without_copies
from keysieve.tasks.matching import MatchingTrial
from keysieve.tasks.retrieval import RetrievalTrial, query_folds


@contextmanager
def workplace(plan: Plan, *, quiet: bool = False) -> Iterator[tuple[Bench, Runner]]:
    """The cache, threads and workers that the plan's settings ask for."""
    settings = plan.settings
    mark_own(settings.cache_folder)
    bench = Bench(Cache(settings.cache_folder), plan.detector, settings.max_size, settings.seed)
    with using_threads(settings.workers):
        if settings.scheduler is None:
            yield bench, Runner(quiet=quiet)
        else:
            from keysieve.cluster import cluster_runner

            plugins = [plan.detector, *plan.fittables(), *plan.controls.values()]
            place = settings.scheduler, settings.cache_folder
            with cluster_runner(*place, [*map(type, plugins)], quiet=quiet) as runner:
                yield bench, runner


def load(plan: Plan) -> tuple[Plan, Data]:
    """List the dataset, and settle the plan for the task that it poses. This is quick."""
    data = plan.dataset.load(plan.settings.seed)
    datasets.check_data(data, plan.dataset.name)
    path = plan.settings.save_selector
    if path is not None and Path(path).expanduser().exists():
        raise KeysieveError(
            f"save_selector={path} exists already. Remove it, or give another name."
        )
    return plan.for_task("matching" if isinstance(data, MatchingData) else "retrieval"), data


def _trials(plan: Plan, data: Data, bench: Bench, runner: Runner) -> list[tuple[Trial, Trainer]]:
    settings = plan.settings
    trials: list[Trial]
    if isinstance(data, MatchingData):
        trials = [MatchingTrial(data, bench, runner, plan.matcher, settings.repeats)]
    else:
        parts, keep = (plan.encoder, plan.reducer, settings.rerank), settings.save_rankings
        trials = [
            RetrievalTrial(data, queries, bench, runner, parts, keep_rankings=keep)
            for queries in query_folds(data, settings.folds)
        ]
    scored = frozenset(photo.source_key for photo in datasets.photos_of(data))
    return [
        (
            trial,
            Trainer(
                Evidence(bench, runner, trial.evidence, trial.evidence_description),
                settings.vocabulary,
                scored,
                frozenset(replace(view.photo, crop=None).key for view in trial.probes),
            ),
        )
        for trial in trials
    ]


def _checked_trials(
    plan: Plan, data: Data, bench: Bench, runner: Runner, result: Result
) -> tuple[Data, list[tuple[Trial, Trainer]], float]:
    """Refuse what can be refused from a few images, then detect in all; also gives its seconds."""
    datasets.read_all(data, runner)
    warnings: list[str] = []
    if isinstance(data, RetrievalData):
        for query in data.queries:
            refuse_stray_box(query)
        data, warnings = without_copies(data)
        datasets.check_data(data, plan.dataset.name)
    trials = _trials(plan, data, bench, runner)
    trial, trainer = trials[0]
    if plan.saved is not None:
        plan.saved.refuse_seen({key: id for each, _ in trials for key, id in each.unseen.items()})
    plan.check_features(bench.features(trial.stored[0].photo))
    trainer.refuse_hopeless_size(w for plugin in plan.fittables() for w in plugin.needs().words)
    seconds = datasets.detect_all(data, bench, runner)
    result.warnings += warnings
    return data, trials, seconds


def _skip_unreadable(
    data: Data, settings: Settings, bench: Bench, runner: Runner, result: Result
) -> tuple[Data, list[str]]:
    faults = datasets.unreadable(data, bench, runner)
    listing = "".join(f"\n  {line}" for line in dict.fromkeys(faults.values()))
    if not settings.skip_unreadable and not datasets.labelled_ids(data).isdisjoint(faults):
        raise KeysieveError(
            f"{len(faults)} image(s) can't be read:{listing}\nRestore them, or set "
            "skip_unreadable=true to go on without them; that run is ranked apart."
        )
    result.warnings.append(f"Skipped {len(faults)} unreadable image(s):{listing}")
    return datasets.without(data, faults), sorted(faults)


def _usable_controls(plan: Plan, sample: Features, result: Result) -> dict[str, Selector]:
    if plan.task == "retrieval" and not plan.encoder.uses_keypoints():
        return {}
    usable = {}
    for name, control in plan.controls.items():
        try:
            check_plugin_fits(control, plan.detector, sample)
            usable[name] = control
        except KeysieveError as error:
            result.warnings.append(f"The control {name} is left out: {error}")
    return usable


@cache
def _versions() -> dict[str, str]:
    libraries = ("keysieve", "numpy", "scipy", "numba", "scikit-learn")
    versions = {name: version(name) for name in libraries}
    return {"python": platform.python_version(), "opencv": cv2.__version__, **versions}


def run(plan: Plan, data: Data, result: Result, *, quiet: bool = False) -> None:
    """Carry out a plan that `load` has settled, fill in `result`, and write its folder."""
    start, settings, skipped = perf_counter(), plan.settings, list[str]()
    mark_own(settings.output_folder / "runs")
    result.warnings += data.warnings
    with workplace(plan, quiet=quiet) as (bench, runner):
        try:
            data, trials, detection = _checked_trials(plan, data, bench, runner, result)
        except ImageError:
            data, skipped = _skip_unreadable(data, settings, bench, runner, result)
            datasets.check_data(data, plan.dataset.name)
            data, trials, detection = _checked_trials(plan, data, bench, runner, result)
        first, trainer = trials[0]
        result.task, result.primary = str(plan.task), first.primary
        result.benchmark = datasets.fingerprint(data, skipped)
        result.provenance = {"code": plan.code()}
        sample = bench.features(first.stored[0].photo)
        controls = _usable_controls(plan, sample, result)
        folds = [Comparison(plan, trial, trainer, controls) for trial, trainer in trials]

        rows = summarise(result, folds)
        shown = [*plan.fittables(), *controls.values()]
        result.caveats = {plugin.name: plugin.caveat for plugin in shown if plugin.caveat}
        result.provenance |= {
            "dataset": {
                "name": plan.dataset.name,
                "fingerprint": result.benchmark,
                "synthetic": data.synthetic,
                "images": len(datasets.photos_of(data)),
                "items": len(rows),
                "groups": len({row["group"] for row in rows}),
                "folds": len(folds),
                "skipped": skipped,
            },
            "fitted_on": trainer.fitted_on | (plan.saved.fitted_on if plan.saved else {}),
            "versions": _versions(),
            "processor": processor(),
            "threads": thread_count(),
        }
        with writing(result, settings.output_folder) as folder:
            write_csv(folder / ITEMS_FILE, rows)
            for fold in folds if settings.save_rankings else ():
                fold.trial.write_rankings(fold.outcome, folder / "rankings")
            worst = min(folds, key=lambda f: min(i.get(result.primary, 1) for i in f.own.items))
            write_pictures(result, worst, bench, settings.pictures, folder)
            result.provenance["computed"] = dict(bench.cache.computed)
            result.metrics |= {"time_detect_s": detection, "time_wall_s": perf_counter() - start}
        if settings.save_selector is not None:
            about = plan.detector.name, descriptor_type(sample), trainer.fitted_on
            saved = SavedSieve(folds[0].sieve, *about, trainer.seen_by(folds[0].sieve.stages))
            (plan.saved or saved).save(Path(settings.save_selector).expanduser())
