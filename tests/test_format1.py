"""Files that users have kept must go on opening. Never write those in format1/ again."""

from pathlib import Path

import numpy as np
import pytest

import keysieve
from keysieve.indexes import Index
from keysieve.photos import Photo
from keysieve.results import Result
from users import picture, turned

FILES = Path(__file__).parent / "format1"


def test_a_result_opens():
    result = Result.load(FILES / "run")
    assert (result.task, result.options()["selector"]) == ("matching", "anms")
    assert set(result.verdicts) == {"all", "random", "strongest"}
    scores = [row[result.primary] for row in result.items()]
    assert len(scores) == 3
    assert np.mean(scores) == pytest.approx(result.metrics[result.primary])


def test_a_selector_opens():
    features = keysieve.detect(picture(0))
    kept = keysieve.select(features, FILES / "graph.sieve")
    assert 0 < len(kept) < len(features)
    assert kept.weights.shape == kept.indices.shape


@pytest.mark.parametrize("number", range(3))
def test_an_index_opens(number):
    query = Photo("query", turned(picture(number))[0][..., ::-1].copy())
    assert Index.load(FILES / "photos.index").search(query)[0].name == f"{number}.png"
