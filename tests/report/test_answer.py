"""The recommendation: what it names, how sure it is, and that its command works."""

import shlex
from pathlib import Path

import numpy as np
import pytest

import keysieve
from keysieve.report.answer import answer
from keysieve.report.benchmarks import split
from keysieve.runs.measures import Measure
from keysieve.runs.results import find_runs
from runs import photographs

NOISE = np.tile(np.repeat([1, -1], 2), 30)


def advice(results, tolerance=None):
    return answer(*split(results, tolerance))


def test_it_rests_on_the_interval_and_follows_the_tolerance(run):
    losses = {0.1: 0.2 * NOISE + 0.01, 0.25: 0.002 + 0.02 * NOISE, 0.5: 0.001 * NOISE}
    runs = [run(budget=budget, loss=loss, groups=60) for budget, loss in losses.items()]
    found = advice(runs)
    assert found.headline == "Use graph, 25%: it loses at most 0.02"
    assert found.lines["Rivals"] == "With as many points, it is better than random (0.600)."
    assert found.lines["Size"] == "250 points an image take 250 kB in place of 1 MB, 75% less."
    assert found.lines["Smaller"].startswith("graph, 10% scores 0.690")
    assert advice(runs, 0.1).headline == "Use graph, 10%: it loses at most 0.1"
    newest = run(budget=0.75, groups=60, options={"tolerance": 0.1})
    assert advice([*runs, newest]).entry.runs == runs[:1]


@pytest.mark.parametrize("groups", [4, 10])
def test_the_data_that_it_asks_for_would_settle_it(run, groups):
    def sample(count):
        return advice([run(groups=count, loss=0.004 + 0.01 * np.resize(NOISE, 2 * count))])

    found = sample(groups)
    assert found.status == "try" and f"{groups} landmarks can't" in found.lines["Certainty"]
    needed = int(found.lines["Certainty"].split()[-3])
    assert sample(needed).status == "use" and sample(needed // 2).status == "try"


def test_a_clear_loss_is_advice_to_keep_all_points(run):
    found = advice([run(budget=0.1, loss=0.2), run(budget=0.5, loss=0.1)])
    assert found.headline == "Keep all points: no smaller run comes within 0.02"
    assert found.lines["Closest"].startswith("graph, 50%.") and not found.command
    assert advice([run(budget=None)]).headline == "No points were dropped"


def test_the_change_is_that_of_the_figures_as_they_are_written(run):
    result = run(loss=-0.0532)
    result.metrics["map"], result.controls["all"]["map"] = 0.8916, 0.8384
    result.items = run(loss=-0.0532).items
    accuracy = advice([result]).lines["Accuracy"]
    assert "0.892 in mAP, against 0.838" in accuracy and "+0.054" in accuracy
    assert Measure("n", "n", "count").difference(11.04, 1234.6) == 11 - 1235


def test_a_much_quicker_selector_is_named(run):
    quick = run(selector="anms", loss=0.05)
    quick.metrics["time_selection_s"] = 0.007
    assert "anms, 50% selects in 7 ms and scores 0.650." in advice([run(), quick]).lines["Rivals"]


@pytest.mark.parametrize("seed", range(12))
def test_it_never_names_a_run_that_its_table_shows_beaten(run, seed):
    rng, runs = np.random.default_rng(seed), []
    for encoder in ("a", "b"):
        ceiling = rng.uniform(0, 0.03)
        for budget in (0.1, 0.5):
            loss, options = rng.uniform(-0.02, 0.04), {"encoder": {"name": encoder}}
            runs.append(run(budget=budget, loss=loss, ceiling=ceiling, options=options))
    found = advice(runs)
    chosen, best = found.entry.metrics, max(each.controls["all"]["map"] for each in runs)
    rivals = [
        r.metrics["map"] for r in runs if r.metrics["storage_bytes"] <= chosen["storage_bytes"]
    ]
    assert chosen["map"] == max(rivals)
    assert found.is_advised == any(each.metrics["map"] >= best - 0.02 for each in runs)
    assert not found.is_advised or chosen["map"] >= best - 0.02


@pytest.mark.parametrize(
    ("overrides", "made"),
    [
        (
            [
                "experiment=for_retrieval",
                "dataset.detail=0.9",
                "selector=useful",
                "encoder.bits=64",
            ],
            "index",
        ),
        (
            ["experiment=for_matching", "selector=anms", "selector@then=largest", "detector=orb"],
            "h5",
        ),
    ],
)
def test_a_preset_ends_in_a_command_that_runs(shell, overrides, made):
    folder = photographs(Path("my photos"), 4)
    printed = shell(*overrides, f"dataset.root={folder}", "budget=0.5", "tolerance=1", "pictures=0")
    headline, command = (
        next(line for line in printed.splitlines() if words in line)
        for words in ("Try ", "Apply it")
    )
    assert printed.index(headline) < printed.index("against all")
    assert headline in Path("outputs/report.html").read_text().replace("&gt;", ">")
    arguments = shlex.split(command.partition("keysieve ")[2])
    assert {o for o in overrides if not o.startswith(("exp", "dataset"))} < set(arguments)
    assert "Wrote" in shell(*arguments) and arguments[-1].endswith(made)


def test_the_page_has_every_run_of_its_folder_and_figures_that_compare(shell, small):
    shared = "selector=strongest", "budget=0.3", "pictures=0", "controls=[all]"
    shell("-m", *small["views"], *shared, "apply_to=stored,both")
    shell(*small["vgg"], *shared)
    results = [*map(keysieve.Result.load, find_runs([Path("outputs")]))]
    page = Path("outputs/report.html").read_text()
    assert len(results) == 3 and all(result.id in page for result in results)
    assert page.index("vgg, matching") < page.index("views, retrieval")
    assert results[0].metrics["keypoints_kept"] == results[1].metrics["keypoints_kept"]
