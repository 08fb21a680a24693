"""From `keysieve new-plugin` to an installed plugin that is swept, and edited afterwards."""

import os
import re
import runpy
import shutil
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

import keysieve
from keysieve.authoring.scaffold import package_files
from keysieve.contracts.registry import KINDS, registry
from keysieve.runs.results import Result, find_runs
from users import picture, python, save

ROOT = Path(__file__).parents[2]
SMALL = "dataset.root=photos", "dataset.views=1", "pictures=0"
SELECTOR = """
from dataclasses import dataclass
from keysieve.api import Selector, hookimpl

@dataclass
class First(Selector):
    name = "{name}"

    def select(self, features, context):
        {helper}
        return features.strongest_first()[: COUNT + {extra}]

@hookimpl
def keysieve_selectors():
    return [First]
"""


def selector_source(name="first", helper="COUNT = 3", extra=0):
    return SELECTOR.format(name=name, helper=helper, extra=extra)


def finished(output="outputs"):
    results = [Result.load(folder) for folder in find_runs([Path(output)])]
    assert [result.error for result in results] == [""] * len(results)
    return results


@pytest.fixture
def photos(shell, monkeypatch):
    monkeypatch.setattr("keysieve.tracking.mirror", lambda output: None)
    monkeypatch.setattr("keysieve.experiments.sweep.mirror", lambda output: None)
    for number in range(2):
        save(Path(f"photos/{number}.png"), picture(number, 200))


@pytest.mark.parametrize("kind", KINDS)
def test_each_template_passes_its_own_test_and_runs(shell, photos, monkeypatch, kind):
    name = f"new_{kind}"
    shell("new-plugin", kind, name, "--to", "package")
    project = tomllib.loads(Path("package/pyproject.toml").read_text())["project"]
    assert project["dependencies"] == []  # pip would look for keysieve on PyPI.
    module = project["entry-points"]["keysieve"][name]

    Path(f"package/src/{name}-0.dist-info").mkdir()
    Path(f"package/src/{name}-0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 0\n")
    points = f"[keysieve]\n{name} = {module}\n"
    Path(f"package/src/{name}-0.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend("package/src")
    monkeypatch.setenv("KEYSIEVE_PLUGINS", os.pathsep * (1 + list(KINDS).index(kind)))  # Rescan.

    runpy.run_path(f"package/tests/test_{name}.py")["test_it_keeps_the_contract"]()
    data = ["dataset=views"] if kind in ("encoder", "reducer") else []
    arguments = *data, f"{kind}={name}", "dataset.root=photos", "pictures=0", "controls=[]"
    result = keysieve.evaluate(*arguments, mlflow=False)
    assert result.config[kind]["name"] == name
    if kind == "task":
        assert result.metrics["new_task_error"] < 30
    else:
        assert result.metrics["map"] > 0.7 if data else result.metrics["precision"] > 0.2


def test_new_plugin_keeps_what_exists(shell):
    Path("keysieve-mine").mkdir()
    assert "exists already" in shell.refuses("new-plugin", "selector", "mine")
    assert "taken" in shell.refuses("new-plugin", "selector", "graph")
    assert "can't name" in shell.refuses("new-plugin", "selector", "../up")
    assert [path.name for path in Path().rglob("*")] == ["keysieve-mine"]


def test_the_example_is_the_tutorial_s_plugin():
    files = package_files("selector", "spread")
    assert {name: (ROOT / "plugins/example" / name).read_text() for name in files} == files
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)
    assert blocks[0] in files["src/keysieve_spread/__init__.py"]


def test_the_example_installs_and_sweeps(photos, tmp_path):
    shutil.copytree(ROOT / "plugins/example", "example")
    installer = (
        ["uv", "pip", "install", "--python", sys.executable]
        if find_spec("uv")
        else ["pip", "install"]
    )
    # An environment that can build it itself has no need of an index.
    builds = find_spec("setuptools") and find_spec("setuptools.command.bdist_wheel")
    offline = ["--no-build-isolation", "--no-index"] if builds else []
    python("-m", *installer, *offline, "--target", "site", "./example", cwd=tmp_path)
    script = f"""
from unittest.mock import patch
from keysieve.cli import main
patch("keysieve.tracking.mirror").start()
assert main(["plugins", "spread"]) == 0
assert main(["selector=spread", "selector.cells=many"]) == 1
assert main(["-m", "selector=spread", "selector.cells=1,4", *{SMALL}]) == 0
"""
    printed = python("-c", script, cwd=tmp_path, path=tmp_path / "site")
    assert "[keysieve-spread]" in printed and "selector.cells=8" in printed
    assert "selector.cells=many is not valid" in printed
    one_cell, four = finished()
    assert set(four.verdicts) == {"all", "random", "strongest"}
    strongest = one_cell.controls["strongest"]["match_yield"]
    assert one_cell.metrics["match_yield"] == strongest != four.metrics["match_yield"]


def test_a_file_reaches_the_workers_of_a_launcher(photos, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    Path("tools").mkdir()
    Path("tools/mine.py").write_text(selector_source(helper="from counts import COUNT"))
    Path("tools/counts.py").write_text("COUNT = 9")
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    arguments = ["-m", "--plugin", "tools/mine.py", "selector=first", "budget=5,20", *launcher]
    script = f"""
from unittest.mock import patch
from keysieve.cli import main
patch("keysieve.tracking.mirror").start()
assert main([*{arguments}, *{SMALL}]) == 0
"""
    python("-c", script, cwd=tmp_path)
    assert [result.metrics["keypoints_kept"] for result in finished()] == [5, 9]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import absent_library", "absent_library"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "offers no plugin"),
        (selector_source().replace("@dataclass", ""), "must be a dataclass"),
        (selector_source().replace("keysieve_selectors", "keysieve_selector"), "unknown hook"),
    ],
)
def test_a_faulty_plugin_is_named_and_the_others_load(shell, tmp_path, source, reason):
    faulty, sound = (tmp_path / f"{word}_{tmp_path.name}.py" for word in ("faulty", "sound"))
    faulty.write_text(source), sound.write_text(selector_source("sound"))
    listing = shell("plugins", "--plugin", faulty, "--plugin", sound)
    assert re.search(rf"{faulty.name} failed to load: .*{reason}", listing)
    assert {"sound", "graph"} <= set(registry().classes["selector"])
    assert faulty.name in shell.refuses("selector=first")


def test_two_plugins_cannot_share_a_name(shell):
    Path("rival.py").write_text(selector_source("graph"))
    message = shell.refuses("plugins", "--plugin", "rival.py")
    assert re.search(r"Graph from keysieve, and First from .*rival\.py", message)


RUN = """
import keysieve, sys
from keysieve.apply.folders import list_photos, thin_folder
from keysieve.runs.plan import Plan
from keysieve.stages.workspace import Workspace
from pathlib import Path
plan = Plan.from_config({"selector": "first"})
%s
with Workspace.open(plan.detector, plan.settings, [], quiet=True) as workspace:
    thinned = thin_folder(workspace, plan.selection, list_photos(Path("photos")), plan.settings)
print(thinned.thinning.counts[0], sorted(workspace.cache.computed))
"""


def rewrite(path, old, new):
    """An edit that Python's bytecode check can't see: the size and the second stay the same."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("form", ["file", "package"])
def test_edits_renew_the_selection_and_nothing_before_it(photos, tmp_path, monkeypatch, form):
    site = tmp_path / "site"
    (site / "mine").mkdir(parents=True)
    helper = site / "mine/counts.py"
    helper.write_text("COUNT = 3")
    if form == "file":
        plugin = site / "lone.py"
        plugin.write_text(selector_source(helper="from mine.counts import COUNT"))
        monkeypatch.setenv("KEYSIEVE_PLUGINS", str(plugin))
    else:
        plugin = site / "mine/__init__.py"
        plugin.write_text(selector_source(helper="from .counts import COUNT"))
        (site / "mine.egg-info").mkdir()
        (site / "mine.egg-info/PKG-INFO").write_text("Name: mine\nVersion: 0\n")
        (site / "mine.egg-info/entry_points.txt").write_text("[keysieve]\nmine = mine\n")

    def run(meanwhile=""):
        return python("-c", RUN % meanwhile, cwd=tmp_path, path=site).strip()

    assert run() == "3 ['features', 'selection']"
    assert run() == "3 []"
    rewrite(helper, "3", "4")
    assert run() == "4 ['selection']"
    rewrite(plugin, "+ 0", "+ 1")
    # Edited again once it is imported: the old code's result must not pass for the new code's.
    edit = f"p = Path({str(plugin)!r}); p.write_text(p.read_text().replace('+ 1', '+ 2'))"
    assert run(edit) == "5 ['selection']"
    assert run() == "6 ['selection']"
