"""Scores of one ranking, under the Oxford, Revisited and UKBench protocols."""

from functools import cache

import numpy as np

from keysieve.arrays import Array

PRECISION_RANKS = (1, 5, 10)
_GUESSES = 200


def positive_ranks(rank_of: Array, positives: Array, ignored: Array) -> Array:
    """The sorted 0-based ranks of the positives once the ignored images are removed.

    `rank_of[i]` is the rank of image i; `positives` and `ignored` are image indices.
    """
    ranks = np.sort(rank_of[np.setdiff1d(positives, ignored)])
    return np.asarray(ranks - np.searchsorted(np.sort(rank_of[np.unique(ignored)]), ranks))


def average_precision(ranks: Array) -> float:
    """Oxford's trapezoidal average precision, from the ranks of all positives."""
    return float(_precisions(ranks).mean())


def _precisions(ranks: Array) -> Array:
    found = np.arange(ranks.shape[-1])
    before = np.where(ranks == 0, 1, found / np.maximum(ranks, 1))
    return np.asarray((before + (found + 1) / (ranks + 1)) / 2)


@cache
def ap_by_chance(positives: int, images: int) -> tuple[float, float]:
    """The mean and the deviation of the average precision of rankings at random, by simulation."""
    if not positives:
        return 0.0, 0.0
    rng = np.random.default_rng(0)
    ranks = np.sort([rng.choice(images, positives, replace=False) for _ in range(_GUESSES)])
    scores = _precisions(ranks).mean(axis=1)
    return float(scores.mean()), float(scores.std())


def precision_at(ranks: Array, k: int, *, stop_at_last: bool = False) -> float:
    """The share of positives in the top k; Revisited stops at the last positive."""
    depth = min(k, int(ranks[-1]) + 1) if stop_at_last else k
    return int(np.count_nonzero(ranks < depth)) / depth


def score_ranking(
    ranking: Array, *, positives: Array, junk: Array, hard: Array, itself: Array, protocol: str
) -> dict[str, float]:
    """Every metric that is defined for one query. All arguments hold database indices.

    Args:
        ranking: The whole database, best first.
        positives: Easy and hard ones.
        itself: The query's own image, if the database has it.
    """
    rank_of = np.empty_like(ranking)
    rank_of[ranking] = np.arange(len(ranking))
    settings = {"map": (positives, junk), "map_without_self": (positives, np.append(junk, itself))}
    if protocol == "revisited":
        easy = np.setdiff1d(positives, hard)
        settings["map_easy"] = easy, np.append(junk, hard)
        settings["map_medium"] = positives, junk
        settings["map_hard"] = hard, np.append(junk, easy)
    ranks = {name: positive_ranks(rank_of, *setting) for name, setting in settings.items()}
    scores = {name: average_precision(found) for name, found in ranks.items() if len(found)}
    if len(found := ranks["map"]):
        for k in PRECISION_RANKS:
            scores[f"precision_at_{k}"] = precision_at(
                found, k, stop_at_last=protocol == "revisited"
            )
        if protocol == "ukbench":
            scores["ns_score"] = float(np.count_nonzero(found < 4))
    return scores
