"""The command line: its messages, its paths and its sweeps."""

import shutil
from pathlib import Path

import pytest

from keysieve import Result
from keysieve.experiments.compose import Grid, compose
from keysieve.experiments.presets import presets
from keysieve.runs.plan import Plan
from keysieve.runs.results import find_runs
from runs import sequences
from users import python

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def results(output):
    return [Result.load(folder) for folder in find_runs([output])]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("selector=grpah", "no selector 'grpah'. Did you mean 'graph'?"),
        ("-m selector=all,grpah", "no selector 'grpah'"),
        ("selector=graph selector.gama=3", "Did you mean 'gamma'?"),
        ("selector=graph +selector.typo=3", "no option 'selector.typo' for selector=graph"),
        ("-m selector=graph,all selector.gamma=3", "no option 'selector.gamma' for selector=all"),
        ("selector=graph selector.gamma=many", "selector.gamma=many is not valid"),
        ("-m selector=graph selector.gamma=5,0", "selector.gamma=0 must be at least 1"),
        ("selecter=graph", "Did you mean 'selector'?"),
        ("vocabulary.sise=5", "Did you mean 'size'?"),
        ("then.gamma=3", "add selector@then=NAME"),
        ("budget=1.5", "must be a share"),
        ("budget=true", "budget=True"),
        ("budget=25%", "budget=25%"),
        ("apply_to=query", "Choose from: both, stored"),
        ("controls=[randm]", "Did you mean 'random'?"),
        ("selector=all,graph", "keysieve -m"),
        ("dataset=vgg", "dataset.root"),
        ("dataset=vgg dataset.root=nowhere", "nowhere"),
        ("-m dataset=vgg dataset.root=nowhere selector=all,fs", "nowhere"),
        ("reducer=pca", "reducer=pca would have no effect: dataset=warped is scored by task=mat"),
        ("dataset=views matcher=flann", "task=retrieval, which doesn't use it"),
        ("dataset=views encoder=cnn selector=graph", "ignores keypoints"),
        ("dataset=views encoder=vlad selector=graph selector.weights=image", "would ignore"),
        ("experiment=graph_storag", "Did you mean 'graph_storage'?"),
        ("plugin", "Did you mean 'plugins'?"),
        ("plugins grpah", "Did you mean 'graph'?"),
        ("-m hydra/launcher=joblb", "joblb"),
    ],
)
def test_mistakes_get_one_message_before_any_work(shell, tmp_path, arguments, message):
    printed = shell.refuses(*arguments.split())
    assert message in printed
    assert printed.count("Error") == 1
    assert not (tmp_path / "outputs").exists()


def test_more_words_than_descriptors_are_refused_from_a_few_images(shell, small, tmp_path):
    printed = shell.refuses(*small["oxford"], "cache=new", "vocabulary.size=100000")
    assert "100,000 words are more than the roughly" in printed
    assert len(list(tmp_path.glob("new/features/*/*"))) < 20


def test_a_run_ends_with_a_table_and_a_verdict(shell, small):
    printed = shell(*small["oxford"], "selector=fs")
    assert "(fs: stand-in)" in printed
    assert "against random" in printed
    assert "not distinguishable" in printed
    assert "an interval needs 5 sequences" in shell(*small["vgg"], "selector=fs")


ODD_NAMES = ["my photos (2), final", "相片 é", "a=b [x] 'q' ${y} 50%", "007", "a,b"]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_paths_are_typed_plainly(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()
    config = compose([f"dataset.root={name}", f"output=new {name}".replace("${y}", "")])
    assert (config["dataset"]["root"], config["output"]) == (
        name,
        f"new {name}".replace("${y}", ""),
    )


def test_a_sweep_over_odd_paths_survives_a_failed_job(shell, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    first, second, broken = (tmp_path / name for name in ODD_NAMES[:3])
    shutil.copytree(sequences(first, 1), broken)
    sequences(second, 2)
    (broken / "s0/H1to2p").write_text("0 0 0\n0 0 0\n0 0 0\n")
    roots = f"dataset.root=~/{first.name},{broken},{second.name}"
    printed = shell.refuses("-m", "dataset=vgg", roots, "selector=fs", "output=~/out, (é)")

    output = tmp_path / "out, (é)"
    assert [result.status for result in results(output)] == ["finished", "failed", "finished"]
    assert "H1to2p" in results(output)[1].error
    assert "1 of 3 jobs failed" in printed
    assert "Traceback" not in printed
    assert "H1to2p" in (output / "report.html").read_text("utf-8")
    assert (output / "mlflow.db").is_file()


def test_a_plugin_that_exits_fails_only_its_job(shell, small, tmp_path):
    (tmp_path / "quitter.py").write_text(
        "import sys\nfrom dataclasses import dataclass\nfrom keysieve.api import Selector\n"
        "@dataclass\nclass Quitter(Selector):\n    name = 'quitter'\n"
        "    def select(self, features, context):\n        sys.exit(3)\n"
    )
    shell.refuses("-m", "--plugin", "quitter.py", *small["vgg"], "selector=quitter,fs")
    failed, finished = results(tmp_path / "outputs")
    assert (failed.error, finished.status) == ("SystemExit: 3", "finished")
    assert "sys.exit(3)" in (failed.folder / "traceback.txt").read_text()


HYDRA_STYLE = """\
# @package _global_
defaults:
  - override /dataset: views
  - override /selector: graph
  - _self_
selector:
  gamma: 7
budget: 0.5
"""
PLAIN = "dataset: views\nselector: {name: graph, gamma: 7}\nbudget: 0.5\n"
DOTTED = "Dataset: Views \nselector.gamma: 7\n\n\nselector: graph\nBudget: 0.5\n"


@pytest.mark.parametrize("text", [HYDRA_STYLE, PLAIN, DOTTED])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_users_experiment_composes(shell, tmp_path, text, encoding):
    path = tmp_path / "conf/experiment/mine.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(f"{text}# Café\n", encoding, newline="\r\n")
    expected = shell(
        "--cfg", "job", "dataset=views", "selector=graph", "selector.gamma=7", "budget=0.5"
    )
    assert "gamma: 7" in expected
    assert shell(f"experiment={path}", "--cfg") == expected
    assert shell("--config-dir", "conf", "experiment=mine", "--cfg") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("selector: [graph\n", "line 1"),
        ("- graph\n", "key: value"),
        ("", "key: value"),
        ("selector: grpah\n", "Did you mean 'graph'?"),
        ("selector: {name: graph, gama: 3}\n", "Did you mean 'gamma'?"),
        ("budgett: 3\n", "mine.yaml: there is no option 'budgett'. Did you mean 'budget'?"),
        ("selecter: graph\n", "Did you mean 'selector'?"),
        ("datset: {name: views}\n", "Did you mean 'dataset'?"),
        ("sweep: [selector=fs]\n", "Did you mean 'sweeps'?"),
        ("sweeps: {selector: fs}\n", "must list lines of overrides"),
        ("selector: [fs, anms]\n", "use `sweeps`"),
        ("budget: 3\nbudget.size: 4\n", "no option 'budget.size'"),
        ("budget: 0.1\nbudget: 0.2\n", "budget"),
        ("budget: 0,25\n", "budget=0,25"),
    ],
)
def test_a_faulty_experiment_names_the_cause(shell, tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    assert message in shell.refuses("experiment=mine.yaml")


@pytest.mark.parametrize("name", presets())
def test_every_preset_composes(name):
    grids = Grid.parse([f"experiment={name}"])
    plans = [Plan.from_config(grid.first()[0]) for grid in grids]
    if name == "hpatches_glue_factory":  # A protocol, which leaves the selector to the user.
        assert [plan.dataset.shorter_side for plan in plans] == [480]
        return
    assert grids[0].experiment.sweeps
    assert any(plan.selection.thins for plan in plans) or any(
        len(override.values) > 1 for grid in grids for override in grid.overrides
    )


def test_listing_plugins_imports_nothing_heavy(tmp_path):
    script = (
        "import sys; from keysieve.cli import main; main(['plugins']);"
        "print({'numba', 'sklearn', 'scipy', 'mlflow', 'hydra', 'torch'} & set(sys.modules))"
    )
    printed = python("-c", script, cwd=tmp_path)
    assert "  graph " in printed
    assert printed.endswith("set()\n")


@pytest.mark.parametrize("text", ["2024_01", "1.10", "007", "1e3", "no", "12:30", "0x1F", "true"])
def test_text_stays_as_it_was_typed(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(
        f"dataset: {{name: vgg, sequences: [{text}, b]}}\ndataset.root: {text}\noutput: {text}\n"
        f"vocabulary:\n  train: {text}\nbudget: 1.00\nmax_size: 1_000\n"
    )
    typed = [f"{key}={text}" for key in ("dataset.root", "output", "vocabulary.train")]
    typed += ["dataset=vgg", f"dataset.sequences=[{text},b]", "budget=1.00", "max_size=1_000"]
    for arguments in ([f"experiment={tmp_path / 'mine.yaml'}"], typed):
        plan = Plan.from_config(compose(arguments))
        assert {plan.dataset.root, plan.settings.output, plan.settings.vocabulary.train} == {text}
        assert plan.dataset.sequences == [text, "b"]
        assert (repr(plan.settings.budget), plan.settings.max_size) == ("1.0", 1000)


@pytest.mark.parametrize(
    "text",
    [
        "sweeps: selector=anms,fs name='a b' controls=[all, random]",
        "sweeps: |\n  selector=anms,fs name='a b' controls=[all, random]\n\n",
    ],
)
def test_sweeps_may_be_one_string(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    [grid] = Grid.parse([f"experiment={tmp_path / 'mine.yaml'}"])
    assert [each.values for each in grid.overrides] == [
        ["anms", "fs"],
        ["a b"],
        [["all", "random"]],
    ]


@pytest.mark.parametrize("more", ["hydra.job.chdir=true", "output=out_${seed}"])
def test_a_sweep_finds_its_jobs_wherever_hydra_puts_them(shell, tmp_path, more):
    sequences(tmp_path / "vgg")
    printed = shell("-m", "dataset=vgg", "dataset.root=vgg", "selector=fs", "seed=0,1", more)
    found = [result for folder in tmp_path.glob("out*") for result in results(folder)]
    assert [result.status for result in found] == ["finished"] * 2
    page = Path(printed.split("Report: ")[1].strip()).read_text("utf-8")
    assert all(result.id in page for result in found)
    assert len(list(tmp_path.rglob("mlflow.db"))) == len(list(tmp_path.glob("out*")))


def test_a_budget_in_quotes_keeps_its_meaning():
    for text in ("1.0", "1"):
        assert repr(Plan.from_config({"budget": text}).settings.budget) == text
