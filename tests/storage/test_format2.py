"""Indexes that users have kept must go on opening and changing. Never write format2/ again."""

from pathlib import Path

import pytest

from keysieve import Index
from users import picture, turned

FILE = Path(__file__).parent / "format2/photos.index"


def test_an_index_is_searched_and_changed(tmp_path):
    index, query = Index.load(FILE), turned(picture(0, 160), -8)[0]
    hits = {hit.image: hit.inliers for hit in index.search(query)}
    assert hits == pytest.approx({"0a.png": 53, "0b.png": 51}, rel=0.2)
    index.remove("0b.png")
    index.add({"new": picture(4, 160)})
    index.save(tmp_path / "changed")
    found = Index.load(tmp_path / "changed").search([query, turned(picture(4, 160))[0]])
    assert [[hit.image for hit in hits] for hits in found] == [["0a.png"], ["new"]]
