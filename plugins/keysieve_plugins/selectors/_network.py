"""A small neural network as plain arrays, so that saving and loading it runs no code."""

import warnings
from typing import NamedTuple

import numpy as np

from keysieve.api import Array, Collection, Record

_HIDDEN = (64, 32)
_MEMBERS = 2
_STEPS = 4000
_BATCH = 256


class Examples(NamedTuple):
    """(N, C) cues of keypoints, how well each matched from 0 to 1, and how much each counts."""

    cues: Array
    targets: Array
    weights: Array


def fit_network(examples: list[Examples], collection: Collection, *, descriptor: int = 0) -> Record:
    """Fit a few networks, whose mean is steadier than any one of them.

    The last `descriptor` cues are a descriptor's columns.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    cues, targets, weights = (
        np.concatenate(part, dtype=np.float32) for part in zip(*examples, strict=True)
    )
    mean, spread = cues.mean(axis=0), np.maximum(cues.std(axis=0), 1e-3)
    # The descriptor's many columns would otherwise drown the few others.
    spread[len(spread) - descriptor :] *= np.sqrt(max(1, descriptor / 32))
    cues -= mean
    cues /= spread

    def fit_member(seed: int) -> MLPRegressor:
        network = MLPRegressor(
            hidden_layer_sizes=_HIDDEN,
            alpha=0.02,
            learning_rate_init=2e-3,
            batch_size=min(_BATCH, len(cues)),
            max_iter=int(np.clip(_STEPS * _BATCH // len(cues), 4, 25)),
            random_state=seed,
        )
        return network.fit(cues, targets, sample_weight=weights)

    state: dict[str, Array] = {"mean": mean, "spread": spread}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Stopping early is the regulariser.
        members = list(
            collection.map(fit_member, collection.rng.integers(2**31, size=_MEMBERS).tolist())
        )
    for layer in range(len(_HIDDEN) + 1):
        state[f"weights{layer}"] = np.stack([member.coefs_[layer] for member in members])
        state[f"biases{layer}"] = np.stack([member.intercepts_[layer][None] for member in members])
    return state


def predict(state: Record, cues: Array) -> Array:
    """The networks' mean estimate for each row of `cues`, from 0 to 1 but never quite either."""
    values = (cues - state["mean"]) / state["spread"]
    layers = sum(name.startswith("weights") for name in state)
    for layer in range(layers):
        values = values @ state[f"weights{layer}"] + state[f"biases{layer}"]
        if layer < layers - 1:
            np.maximum(values, 0, out=values)
    # Softened rather than cut off at the low end, so that the order holds there too.
    return np.asarray(np.minimum(np.logaddexp(0, 50 * values.mean(axis=0)[:, 0]) / 50, 0.99))
