"""Compiled steps of the graph selector. They visit only points that share a word."""

import numpy as np

from keysieve.api import Array, compiled


@compiled()
def _previous_users(words: Array) -> Array:
    """For each entry of `words`, flattened, the entry before it with the same word, or -1."""
    flat = words.ravel()
    latest, previous = np.empty(flat.max() + 1, np.int32), np.empty(len(flat), np.int32)
    for word in flat:
        latest[word] = -1
    for entry in range(len(flat)):
        previous[entry], latest[flat[entry]] = latest[flat[entry]], entry
    return previous


@compiled(inline="always")
def _root(parents: Array, point: int) -> int:
    while parents[point] != point:
        parents[point] = parents[parents[point]]
        point = parents[point]
    return point


@compiled()
def component_roots(words: Array, x: Array, y: Array, sigma: Array, c: float) -> Array:
    """One member of its component for each point. Points must come in order of x."""
    count, depth = words.shape
    previous, parents = _previous_users(words), np.arange(count)
    owners = np.empty(count * depth, np.int32)
    for entry in range(count * depth):
        owners[entry] = entry // depth
    # run[entry] skips the users of a word that are known to be in the entry's own component,
    # so a pattern in which every point links to every other costs no more than any other image.
    run = previous.copy()
    for a in range(count):
        reach = c * 3 * sigma[a]  # Sizes that may link differ by less than a factor of two.
        for own in range(a * depth, (a + 1) * depth):
            entry = previous[own]
            while entry >= 0 and x[a] - x[owners[entry]] < reach:
                b = owners[entry]
                limit = c * (sigma[a] + sigma[b])
                is_near = (x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 < limit * limit
                # Either order may pass 0.5 < ratio < 1.5, which leaves ratios under two.
                if is_near and max(sigma[a], sigma[b]) < 2 * min(sigma[a], sigma[b]):
                    parents[_root(parents, a)] = _root(parents, b)
                entry = run[entry] if _root(parents, a) == _root(parents, b) else previous[entry]
        for own in range(a * depth, (a + 1) * depth):
            entry = previous[own]
            if entry >= 0 and _root(parents, a) == _root(parents, owners[entry]):
                run[own] = run[entry]
    for point in range(count):
        parents[point] = _root(parents, point)
    return parents


@compiled()
def most_shared_words(words: Array, enough: int) -> Array:
    """For each point, the most words it shares with one other point, counting up to `enough`."""
    count, depth = words.shape
    flat, most = words.ravel(), np.zeros(count, np.int32)
    previous = _previous_users(words)
    last = np.empty(flat.max() + 1, np.int32)
    for entry in range(len(flat)):
        last[flat[entry]] = entry
    shared, counted_for = np.zeros(count, np.int32), np.full(count, -1, np.int32)
    for a in range(count):
        for word in words[a]:
            entry = last[word]
            while entry >= 0 and most[a] < enough:
                b = entry // depth
                if b != a:
                    shared[b] = shared[b] + 1 if counted_for[b] == a else 1
                    counted_for[b] = a
                    most[a] = max(most[a], shared[b])
                entry = previous[entry]
    return most
