"""What a selection costs and saves, in bytes and in seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from time import perf_counter

import numpy as np

from keysieve.compute.threads import as_one_task
from keysieve.compute.timing import quickest
from keysieve.core.digests import joined
from keysieve.runs.predictions import Predictions, Predictor, predict
from keysieve.stages.selection import SelectorChain, selects_bare
from keysieve.stages.thinning import Thinning

_MOST_TIMED, _FEWEST_TIMED = 20, 5
_TIMING_SECONDS = 1.0


def sizes(predictions: Predictions) -> dict[str, float]:
    """Counts of points, and the bytes that they and their index take."""
    predictor, thinning = predictions.predictor, predictions.thinning
    stored = len(predictor.split.stored)
    point = predictor.workspace.features(predictor.split.stored[0]).bytes_per_point
    weights = sum(k.weights.nbytes for k in thinning.kept[:stored] if k.weights is not None)
    # Of the stored images alone, so that the figures compare whether or not queries are thinned.
    kept, offered = thinning.counts[:stored], thinning.offered[:stored]
    size, whole = point * sum(kept) + weights, point * sum(offered)
    return {
        "keypoints_detected": fmean(offered),
        "keypoints_kept": fmean(kept),
        "kept_fraction": sum(kept) / max(sum(offered), 1),
        "images_without_points": thinning.counts.count(0),
        "storage_bytes": size,
        "storage_saved": (whole - size) / max(whole, 1),
        **predictions.stored["sizes"],
    }


def pooled_sizes(sizes: Sequence[Mapping[str, float]], counts: Sequence[int]) -> dict[str, float]:
    """The sizes of splits that each thin images of their own, `counts` of them."""
    offered = [
        count * each["keypoints_detected"] for each, count in zip(sizes, counts, strict=True)
    ]
    weights: dict[str, Sequence[float]] = {"keypoints_detected": counts, "keypoints_kept": counts}
    weights |= dict.fromkeys(
        ("kept_fraction", "storage_saved"), offered if any(offered) else counts
    )
    columns = {name: [each[name] for each in sizes] for name in sizes[0]}
    return {
        name: fmean(values, weights[name]) if name in weights else sum(values)
        for name, values in columns.items()
    }


def times(
    chain: SelectorChain, predictions: Predictions, *, with_all: bool, share: float
) -> dict[str, float]:
    """The seconds of each stage after detection, and of one query.

    Args:
        share: This split's share of the time that a run spends on timing queries.
    """
    predictor = predictions.predictor
    # A selector pays for a vocabulary only if the task would not have trained it anyway.
    shared = predictor.retriever.vocabularies if predictor.retriever else {}
    words = {v.key: v.entry.seconds for stage in chain.stages for v in stage.vocabularies.values()}
    fit = sum(stage.state.seconds for stage in chain.stages)
    fit += sum(seconds for key, seconds in words.items() if key not in shared)
    select = predictions.thinning.seconds
    seconds = {**predictor.seconds, "fit": fit, "select": select, "selection": fit + select}
    kept, whole = _detection_seconds(chain, predictions)
    seconds |= {"extract": kept + fit + select, "extract_all": whole}
    thinnings = {"query": predictions.thinning}
    if with_all and predictions.thinning.counts != predictor.all_points.counts:
        thinnings["query_all"] = predictor.all_points
    if predictor.task.has_queries:
        queries = _query_seconds(predictor, thinnings, share)
    else:
        stages = (
            predict(predictor, t, keep_index=True).stored["seconds"] for t in thinnings.values()
        )
        totals = (sum(each.values()) / len(predictor.split.items) for each in stages)
        queries = dict(zip(thinnings, totals, strict=True))
    seconds |= predictions.stored["seconds"] | {"query_all": queries["query"]} | queries
    return {f"time_{s}_s": value for s, value in seconds.items() if with_all or s != "query_all"}


def _detection_seconds(chain: SelectorChain, predictions: Predictions) -> tuple[float, float]:
    """Detection in the thinned images as the selection leaves it, and in full.

    Where only kept points need describing, they are billed their share of that step.
    """
    workspace, thinning = predictions.predictor.workspace, predictions.thinning
    whole, saved, is_bare = 0.0, 0.0, selects_bare(chain.selectors)
    for kept, count in zip(thinning.kept, thinning.counts, strict=True):
        entry = workspace.detected(kept.view.photo)
        whole += entry.seconds
        saved += is_bare * entry["describe_seconds"] * (1 - count / max(len(entry["xy"]), 1))
    return whole - saved, whole


def pooled_times(
    times: Sequence[Mapping[str, float]], chains: Sequence[SelectorChain], items: Sequence[int]
) -> dict[str, float]:
    """The times of splits that each thin images of their own. A fit that they share counts once."""
    names = dict.fromkeys(name for each in times for name in each)
    columns = {name: [each.get(name, 0.0) for each in times] for name in names}
    pooled = {
        name: fmean(values, items) if name.startswith("time_query") else sum(values)
        for name, values in columns.items()
    }
    fit = sum(dict(zip((c.key for c in chains), columns["time_fit_s"], strict=True)).values())
    pooled["time_extract_s"] += fit - pooled["time_fit_s"]
    return pooled | {"time_fit_s": fit, "time_selection_s": fit + pooled["time_select_s"]}


def _query_seconds(
    predictor: Predictor, thinnings: Mapping[str, Thinning], share: float
) -> dict[str, float]:
    """Mean seconds per item on one thread, in turns with all points so that load is shared."""
    contexts = {
        name: replace(predictor.context(each, predictor.index(each, keep=True)), is_timed=True)
        for name, each in thinnings.items()
    }
    items, task = predictor.split.items, predictor.workspace.ready(predictor.task)
    kind = joined(*(predictor.workspace.key_of(p) for p in (task, predictor.matcher) if p))
    kind += predictor.retriever.key if predictor.retriever else ""
    spent: dict[str, list[float]] = {name: [] for name in contexts}
    with as_one_task():
        deadline = perf_counter() + share * _TIMING_SECONDS
        for turn, item in enumerate(
            np.random.default_rng(0).permutation(len(items))[:_MOST_TIMED], 1
        ):
            for name in list(contexts)[:: 1 if turn % 2 else -1]:
                answer = partial(task.answer, items[item], contexts[name])
                spent[name].append(quickest(answer, kind))
            if turn >= share * _FEWEST_TIMED and perf_counter() > deadline:
                break
    return {name: fmean(values) for name, values in spent.items()}
