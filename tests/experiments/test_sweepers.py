"""Hydra's sweep grammar, and sweepers that choose options by what the jobs return."""

import re
from pathlib import Path

import pytest
import yaml

from keysieve import Result
from keysieve.experiments import sweep
from keysieve.experiments.compose import Grid
from keysieve.runs.results import find_runs
from keysieve.tracking.store import LocalStore

OPTUNA = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra.sweeper.sampler.seed=0"


@pytest.fixture
def swept(shell, small):
    def command(*arguments, status=0):
        if "optuna" in str(arguments):
            pytest.importorskip("optuna")
        quick = "controls=[]", "pictures=0", "repeats=1"
        return shell(*small["vgg"], *quick, *arguments, status=status)

    return command


def results():
    return [Result.load(folder) for folder in find_runs([Path("outputs")])]


def sweep_status():
    from mlflow import MlflowClient

    client = MlflowClient(LocalStore(Path("outputs").resolve()).uri)
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
    return {run.info.status for run in runs if run.info.run_name.startswith("sweep ")}


@pytest.mark.parametrize(
    ("more", "metric", "best"),
    [
        ([], "homography_auc_10px", max),
        (["objective=storage_bytes"], "storage_bytes", min),
        (["objective=storage_bytes", "hydra.sweeper.direction=maximize"], "storage_bytes", max),
    ],
)
def test_optuna_ends_with_the_best_options_and_a_report(swept, more, metric, best):
    printed = swept("-m", *OPTUNA, "selector=strongest,anms", "budget=interval(0.02,0.5)", *more)
    trials = results()
    assert len({trial.config["budget"] for trial in trials}) == 4
    winner = best(trials, key=lambda trial: trial.metrics[metric]).config
    assert f"selector={winner['selector']['name']} budget={winner['budget']}: {metric}" in printed
    assert "Confirm them on other data" in printed and Path("outputs/report.html").is_file()
    assert sweep_status() == {"FINISHED"}


def test_a_search_space_in_a_file_trades_accuracy_against_bytes(swept):
    Path("tune.yaml").write_text("""
defaults:
  - override hydra/sweeper: optuna
  - override /hydra/sweeper/sampler: random
selector: balanced
objective: [correct_matches, storage_bytes]
hydra:
  sweeper:
    n_trials: 5
    params:
      budget: int(interval(8, 100))
      selector.spread: choice(0.01, 0.2)
""")
    printed = swept("experiment=tune.yaml", "hydra.sweeper.sampler.seed=0", "name=optuna")
    points = {
        (r.config["budget"], r.config["selector"]["spread"]): (
            r.metrics["correct_matches"],
            -r.metrics["storage_bytes"],
        )
        for r in results()
    }
    front = {
        options
        for options, (a, b) in points.items()
        if not any(c >= a and d >= b and (c, d) != (a, b) for c, d in points.values())
    }
    listed = re.findall(r"^  budget=(\d+) selector.spread=([\d.]+):", printed, re.M)
    assert len(front) > 1 and {(int(a), float(b)) for a, b in listed} == front


def test_failed_trials_are_passed_over(swept):
    printed = swept("-m", *OPTUNA, "selector=strongest,tracks", status=1)
    assert {trial.status for trial in results()} == {"failed", "finished"}
    assert "  selector=strongest: " in printed and sweep_status() == {"FAILED"}


def test_a_sweep_whose_trials_all_fail_says_why(swept):
    Path("a.txt").write_text("")
    printed = swept(
        "-m", *OPTUNA, "selector=learned", "selector.train=a.txt", "budget=1,2", status=1
    )
    assert "4 of 4 jobs failed" in printed and "The best" not in printed


@pytest.mark.parametrize(("error", "status"), [(RuntimeError, "FAILED"), (SystemExit, "KILLED")])
def test_mlflow_is_told_of_a_sweep_that_stops(swept, shell, monkeypatch, error, status):
    def stop(*_):
        raise error

    monkeypatch.setattr(sweep, "best_trials", stop)
    with pytest.raises(error):
        swept("-m", "selector=fs")
    shell("sync")
    assert sweep_status() == {status}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-m", "budget=interval(0.1,0.5)"], "hydra/sweeper=optuna"),
        (["budget=interval(0.1,0.5)"], "keysieve -m"),
        (["-m", *OPTUNA, "budget=interval(0.5,2)"], "budget=2.0"),
        (["-m", *OPTUNA, "budget=1,2", "objective=precison"], "Did you mean 'precision'"),
        (["-m", *OPTUNA, "hydra.sweeper.direction=[maximize,minimize]"], "one for each"),
        (["-m", "selector=glob(zz*)"], "matches none of adaptive_graph"),
        (["-m", "budget=glob(*)"], "plugins or experiments"),
        (["experiment=criteria_table1,hpatches_glue_factory"], "keysieve -m"),
    ],
)
def test_mistakes_get_a_message_before_any_job(swept, arguments, message):
    assert message in swept(*arguments, status=1)
    assert not Path("outputs/runs").exists()


def test_globs_choose_among_plugins_and_experiments():
    def values(argument):
        return Grid.parse([argument])[0].overrides[-1].values

    assert values("selector=glob(l*st)") == ["largest"]
    assert values("selector@then=glob([s*,an*],exclude=sal*)") == ["anms", "stability", "strongest"]
    both = Grid.parse(["experiment=glob([*gamma,*storage])"])
    assert both == Grid.parse(["experiment=graph_gamma,graph_storage"]) and len(both) > 2


def test_several_experiments_run_in_one_sweep(swept):
    for name, values in ("a", {"selector": "anms"}), ("b (2)", {"sweeps": ["budget=5,6"]}):
        Path(f"{name}.yaml").write_text(yaml.safe_dump(values))
    swept("-m", "experiment=a.yaml,b (2).yaml", "then=glob(l*st)")
    chosen = [(r.config["selector"]["name"], r.config["budget"]) for r in results()]
    assert chosen == [("anms", 0.25), ("all", 5), ("all", 6)]
    assert {(r.sweep, r.config["then"]["name"]) for r in results()} == {
        (results()[0].sweep, "largest")
    }
