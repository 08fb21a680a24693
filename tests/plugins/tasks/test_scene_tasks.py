from importlib.util import find_spec

import numpy as np
import pytest

from keysieve import KeysieveError
from keysieve.api import Task, make_plugin
from keysieve_plugins.datasets.rooms import Rooms
from runs import run, timeless

needs_colmap = pytest.mark.skipif(not find_spec("pycolmap"), reason="needs pycolmap")
TASKS = ["pose", "localization", pytest.param("reconstruction", marks=needs_colmap)]
SMALL = "dataset.rooms=3", "dataset.views=6", "max_size=320", "draws=1", "repeats=1"


def selector_for(task):
    return "selector=corners" if task == "pose" else "selector=tracks"


@pytest.mark.parametrize("task", TASKS)
def test_rooms_are_solved_alike_on_any_threads(task, tmp_path):
    options = f"task={task}", selector_for(task), "budget=64", *SMALL, "controls=[all,random]"
    one, many = (run(tmp_path / n, *options, f"workers={n}", "pictures=1") for n in "12")
    assert timeless(one) == timeless(many)
    scores = [
        each[one.primary] for each in (one.controls["all"], one.metrics, one.controls["random"])
    ]
    assert scores[0] > 0.85 and scores[1] > max(0.6, scores[2] + 0.1)
    thinned = 12 if task == "localization" else 18
    assert one.metrics["storage_bytes"] == thinned * 64 * 148
    assert one.metrics["keypoints_kept"] == 64 and len(one.pictures) == 2
    assert one.provenance["nouns"][1] == "image" and f"{one.primary}_vs_all_low" in one.metrics
    assert "these 3 scenes only" in one.provenance["dataset"]["caveats"][0]
    if task != "pose":
        assert one.metrics["time_fit_s"] > one.metrics["time_match_s"] > 0
        assert one.metrics["time_fit_s"] == pytest.approx(many.metrics["time_fit_s"], rel=3)
    if task == "localization":
        assert 0 < one.metrics["map_bytes"] < one.metrics["storage_bytes"]


@pytest.mark.parametrize("task", ["pose", "matching"])
@pytest.mark.parametrize("use", ["selector=tracks", "selector@then=tracks", "controls=[tracks]"])
def test_tracks_is_refused_where_it_would_see_the_answer(task, use, tmp_path):
    with pytest.raises(KeysieveError, match="would have seen the answer"):
        run(tmp_path, f"task={task}", use)


def test_selectors_learn_from_no_scored_pair_and_no_query():
    data = Rooms(rooms=5, views=7).load(0)
    [split] = make_plugin(Task, "pose").splits(data, 4)
    assert {photo.key for photo in split.training}.isdisjoint(p.key for p in data.photos())
    assert {item.group for item in split.items} == {f"room{n}" for n in range(1, 6)}
    splits = make_plugin(Task, "localization").splits(data, 4)
    assert [item.id for item in splits[1].items] == ["room2/001", "room2/004"]
    assert [photo.id for photo in splits[1].training] == [f"room2/00{n}" for n in (0, 2, 3, 5, 6)]


@needs_colmap
def test_a_saved_selector_that_has_seen_the_queries_is_refused(tmp_path):
    options = "dataset.rooms=1", *SMALL[1:], "controls=[]"
    for task in ("localization", "reconstruction"):
        run(
            tmp_path,
            f"task={task}",
            *options,
            "selector=tracks",
            f"save_selector={tmp_path / task}",
        )
    run(tmp_path, "task=localization", *options, f"load_selector={tmp_path / 'localization'}")
    with pytest.raises(KeysieveError, match=r"room1/00[14]"):
        run(tmp_path, "task=localization", *options, f"load_selector={tmp_path / 'reconstruction'}")


@pytest.mark.parametrize("task", TASKS[1:])
def test_a_large_scene_is_not_matched_exhaustively(task, tmp_path):
    options = "dataset.rooms=1", "dataset.views=50", "max_size=240", "repeats=1", "controls=[]"
    result = run(tmp_path, f"task={task}", *options, "selector=tracks", "budget=64")
    assert result.metrics[result.primary] > 0.6
    assert result.provenance["computed"]["matches"] < (900 if task == "localization" else 800)


@needs_colmap
def test_forward_motion_is_reconstructed_from_few_tracks(real_data, tmp_path):
    scenes = f"dataset.root={real_data / 'scenes'}", "dataset.scenes=[kitti,lund_street]"
    options = "task=reconstruction", "selector=tracks", "budget=256", "controls=[]"
    result = run(tmp_path, "dataset=scene", *scenes, *options)
    assert result.metrics["registered_share"] == 1
    assert np.min([row[result.primary] for row in result.items()]) > 0.8
