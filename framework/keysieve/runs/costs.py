"""What a selection costs and saves, in bytes and in seconds."""

from dataclasses import replace
from functools import partial
from statistics import fmean
from time import perf_counter

import numpy as np

from keysieve.compute.threads import using_threads
from keysieve.compute.timing import quickest
from keysieve.runs.predictions import Predictions
from keysieve.stages.selection import SelectorChain

_MOST_TIMED, _FEWEST_TIMED = 20, 5
_TIMING_SECONDS = 1.0


def sizes(predictions: Predictions) -> dict[str, float]:
    """Counts of points, and the bytes that they and their index take."""
    predictor, thinning = predictions.predictor, predictions.thinning
    stored = len(predictor.split.stored)
    point = predictor.workspace.features(predictor.split.stored[0]).bytes_per_point
    weights = sum(k.weights.nbytes for k in thinning.kept[:stored] if k.weights is not None)
    size = point * sum(thinning.counts[:stored]) + weights
    whole = point * sum(thinning.offered[:stored])
    return {
        "keypoints_detected": fmean(thinning.offered),
        "keypoints_kept": fmean(thinning.counts),
        "kept_fraction": sum(thinning.counts) / max(sum(thinning.offered), 1),
        "images_without_points": thinning.counts.count(0),
        "storage_bytes": size,
        "storage_saved": (whole - size) / max(whole, 1),
        **predictions.stored["sizes"],
    }


def times(chain: SelectorChain, predictions: Predictions, *, with_all: bool) -> dict[str, float]:
    """The seconds of each stage after detection, and of one query."""
    predictor = predictions.predictor
    # A selector pays for a vocabulary only if the task would not have trained it anyway.
    shared = predictor.retriever.vocabularies if predictor.retriever else {}
    words = {v.key: v.entry.seconds for stage in chain.stages for v in stage.vocabularies.values()}
    fit = sum(stage.state.seconds for stage in chain.stages)
    fit += sum(seconds for key, seconds in words.items() if key not in shared)
    select = predictions.thinning.seconds
    seconds = {**predictor.seconds, "fit": fit, "select": select, "selection": fit + select}
    seconds |= predictions.stored["seconds"] | _query_seconds(predictions, with_all)
    return {f"time_{stage}_s": value for stage, value in seconds.items()}


def _query_seconds(predictions: Predictions, with_all: bool) -> dict[str, float]:
    """Mean seconds per item on one thread, in turns with all points so that load is shared."""
    predictor, thinnings = predictions.predictor, {"query": predictions.thinning}
    if with_all and predictions.thinning.counts != predictor.all_points.counts:
        thinnings["query_all"] = predictor.all_points
    contexts = {
        name: replace(predictor.context(each, predictor.index(each, keep=True)), is_timed=True)
        for name, each in thinnings.items()
    }
    items, task = predictor.split.items, predictor.workspace.ready(predictor.task)
    spent: dict[str, list[float]] = {name: [] for name in contexts}
    with using_threads(1):
        deadline = perf_counter() + _TIMING_SECONDS
        for turn, item in enumerate(
            np.random.default_rng(0).permutation(len(items))[:_MOST_TIMED], 1
        ):
            for name in list(contexts)[:: 1 if turn % 2 else -1]:
                answer = partial(task.answer, items[item], contexts[name])
                spent[name].append(quickest(answer, predictor.key))
            if turn >= _FEWEST_TIMED and perf_counter() > deadline:
                break
    seconds = {name: fmean(values) for name, values in spent.items()}
    return {"query_all": seconds["query"]} | seconds if with_all else seconds
