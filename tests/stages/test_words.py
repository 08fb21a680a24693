"""One search for a point's many words also answers the request for its few."""

import numpy as np
import pytest

from keysieve import NeighborIndex
from keysieve.api import Vocabulary
from keysieve.stages import thinning
from runs import run, timeless


@pytest.mark.parametrize("exact", [False, True])
def test_a_long_search_narrows_to_exactly_the_short_one(exact):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(12_000, 7)) @ rng.normal(size=(7, 32)) * 12 + 128).clip(0, 255)
    base, queries = np.split(rows.astype(np.uint8), [9000])
    index = NeighborIndex(base, exact)
    short = index.search(queries, 2)
    for count in (3, 50):
        found = index.search(queries, count)
        np.testing.assert_equal(index.narrowed(queries, found, 2), short)
    assert exact or (found[0][:, :2] != short[0]).any()


def test_graph_searches_once_and_large_collections_keep_no_long_lists(small, tmp_path, monkeypatch):
    searches, assign = [], Vocabulary.assign

    def counting(self, descriptors, count):
        searches.append(count)
        return assign(self, descriptors, count)

    def graph(name):
        overrides = "selector=graph", "vocabulary.size=1000", "controls=[]", "cache=null"
        result = run(tmp_path / name, *small["oxford"], *overrides)
        words = (tmp_path / name / "cache/words").glob("*/*")
        return timeless(result), sum(path.stat().st_size for path in words)

    monkeypatch.setattr(Vocabulary, "assign", counting)
    scores, size = graph("small")
    assert searches == [50] * 20
    monkeypatch.setattr(thinning, "_MOST_WITH_LONG_LISTS", 10)
    same, smaller = graph("large")
    assert searches == [50] * 40 and same == scores and smaller < size / 10
