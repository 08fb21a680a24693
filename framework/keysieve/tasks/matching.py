"""Matching: pair the points of two views, verify them, and score them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from keysieve import drawing
from keysieve.arrays import Array
from keysieve.contracts.datasets import MatchingData, Pair
from keysieve.contracts.matchers import Matcher
from keysieve.errors import KeysieveError
from keysieve.features import Features
from keysieve.fingerprints import plugin_key
from keysieve.geometry import rescale_points, size_of
from keysieve.keys import digest, random_stream
from keysieve.metrics.matching import score_matches, score_points, share
from keysieve.runner import Runner
from keysieve.stages.bench import Bench
from keysieve.stages.fitted import View
from keysieve.stages.thinning import Kept
from keysieve.stages.training import Trainer
from keysieve.tasks.base import Chance, Outcome, Picture, Trial
from keysieve.timing import timed

PICTURE_SIZE = 640
_INLIERS_BY_CHANCE = 10  # RANSAC fits any four matches, and a few more fall in line.


class _Scored(NamedTuple):
    scores: dict[str, float]
    match_seconds: float
    verify_seconds: float
    matches: Array
    correct: Array


def checked_matches(returned: Array, reference: Features, target: Features) -> Array:
    """What a matcher returned, or an error that says what is wrong."""
    matches = np.asarray(returned)
    if not matches.size:
        return np.empty((0, 2), np.intp)
    if matches.ndim != 2 or matches.shape[1] != 2 or matches.dtype.kind not in "iu":
        raise KeysieveError(f"it must return (M, 2) integers, not {matches.dtype} {matches.shape}")
    if (matches < 0).any() or (matches >= (len(reference), len(target))).any():
        raise KeysieveError("it returned rows that the images don't have")
    return matches


class MatchingTrial(Trial):
    """All pairs of a dataset. Models are fitted on the reference images that are no target."""

    evidence_description = "reference images"

    def __init__(
        self, data: MatchingData, bench: Bench, runner: Runner, matcher: Matcher, repeats: int
    ) -> None:
        self._pairs, self._bench, self._runner = data.pairs, bench, runner
        self._matcher, self._repeats = matcher, repeats
        references = {pair.reference.id: pair.reference for pair in data.pairs}
        targets = {pair.target.id: pair.target for pair in data.pairs}
        self.stored = [View(photo) for photo in references.values()]
        self.probes = [View(photo) for photo in targets.values()]
        first = {name: position for position, name in enumerate(references)}
        second = {name: position for position, name in enumerate(targets, len(references))}
        self._positions = [(first[p.reference.id], second[p.target.id]) for p in data.pairs]
        self.labels = [(pair.id, pair.group) for pair in data.pairs]
        barred = {photo.key for photo in targets.values()}
        self.evidence = [photo for photo in references.values() if photo.key not in barred]
        scored = [*targets.values(), *references.values()]
        self.unseen = {key: photo.id for photo in scored for key in (photo.key, photo.source_key)}
        has_truth = all(pair.homography is not None for pair in data.pairs)
        self.primary = "homography_auc_10px" if has_truth else "correct_matches"

    def fit(self, trainer: Trainer) -> dict[str, float]:
        truth = [pair.homography for pair in self._pairs]
        options = plugin_key(self._matcher), self._repeats, self._bench.seed
        self.key = digest(options, self._positions, truth)
        return {}

    def chance(self) -> Chance:
        zeros = [0.0] * len(self._pairs)
        if self.primary == "correct_matches":
            return Chance(self.primary, zeros, zeros, _INLIERS_BY_CHANCE)
        return Chance(self.primary, zeros, zeros)

    def _features(self, kept: Sequence[Kept], item: int) -> list[Features]:
        both = []
        for view, rows, _ in (kept[position] for position in self._positions[item]):
            features = self._bench.original_features(view.photo)
            both.append(features if rows is None else features.take(rows))
        return both

    def _rng(self, pair: Pair, purpose: str) -> np.random.Generator:
        return random_stream(self._bench.seed, pair.reference.key, pair.target.key, purpose)

    def _match(self, pair: Pair, reference: Features, target: Features, repeat: int) -> Array:
        try:
            matches = self._matcher.match(reference, target, self._rng(pair, f"match {repeat}"))
            return checked_matches(matches, reference, target)
        except KeysieveError as error:
            raise KeysieveError(f"matcher={self._matcher.name} on {pair.id}: {error}") from error

    def _score_pair(self, pair: Pair, reference: Features, target: Features) -> _Scored:
        scores: dict[str, float] = {}
        visible = 0
        if pair.homography is not None:
            scores, visible = score_points(reference, target, pair.homography)
        runs, matching, verifying = [], [], []
        for repeat in range(self._repeats):
            if repeat == 0 or self._matcher.is_random:
                matches, spent = timed(
                    partial(self._match, pair, reference, target, repeat),
                    self._bench.kind(repr(self._matcher)) if len(reference) and len(target) else "",
                )
                matching.append(spent)
            rng = self._rng(pair, f"verify {repeat}")
            (run, correct), spent = timed(
                partial(score_matches, reference, target, matches, pair.homography, rng)
            )
            verifying.append(spent)
            runs.append(run)
        scores = {name: float(np.mean([run[name] for run in runs])) for name in runs[0]} | scores
        if pair.homography is not None:
            # A match just outside the shared area can be correct without counting as visible.
            scores["matching_score"] = min(1.0, share(scores["correct_matches"], visible))
        seconds = float(np.mean(matching)), float(np.mean(verifying))
        return _Scored(scores, *seconds, matches, correct)

    def score(self, kept: Sequence[Kept], *, again: bool) -> Outcome:
        def score_item(item: int) -> tuple[_Scored, dict[str, float]]:
            reference, target = self._features(kept, item)
            scored = self._score_pair(self._pairs[item], reference, target)
            return scored, {
                "keypoints_detected": len(self._bench.features(self._pairs[item].reference)),
                "keypoints_kept": len(reference),
                "time_match_s": scored.match_seconds,
            }

        results = list(self._runner.map("Matching", score_item, range(len(self._pairs))))
        pairs = [scored for scored, _ in results]
        seconds = {
            "match": sum(scored.match_seconds for scored in pairs),
            "verify": sum(scored.verify_seconds for scored in pairs),
        }
        facts = [facts for _, facts in results]
        return Outcome([scored.scores for scored in pairs], facts, {}, seconds, pairs)

    def answerer(self, kept: Sequence[Kept]) -> Callable[[int], object]:
        def answer(item: int) -> Array:
            reference, target = self._features(kept, item)
            return self._match(self._pairs[item], reference, target, repeat=0)

        return answer

    def pictures(self, kept: Sequence[Kept], outcome: Outcome, count: int) -> Iterator[Picture]:
        order = np.argsort([item["precision"] for item in outcome.items], kind="stable")
        spread = np.linspace(0, len(order) - 1, count).round().astype(int)
        for item in order[np.unique(spread)]:
            pair, scored = self._pairs[item], outcome.details[item]
            images = [self._bench.preview(p, PICTURE_SIZE) for p in (pair.reference, pair.target)]
            source, target = (
                rescale_points(features.xy[rows], features.image_size, size_of(image))
                for features, rows, image in zip(
                    self._features(kept, item), scored.matches.T, images, strict=True
                )
            )
            image = drawing.draw_matches(images[0], images[1], source, target, scored.correct)
            counts = f"{scored.correct.sum()} of {len(scored.correct)} matches are correct."
            yield Picture("matches", pair.id, f"{counts} {drawing.MATCHES_LEGEND}", image)
