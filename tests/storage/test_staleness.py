"""No result holds old work, or data that keysieve wrote itself."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import keysieve
from keysieve import Result
from keysieve.cli import terminal
from keysieve.images.reading import find_images
from keysieve.runs.results import find_runs
from runs import sequences, timeless
from users import objects, picture, python, save


@pytest.mark.parametrize("output", ["outputs", "."])
def test_nothing_that_keysieve_writes_is_read_as_data(shell, output):
    objects(Path())
    photos, data = find_images(Path()), ("dataset=folder", "dataset.root=.", f"output={output}")
    first = keysieve.evaluate(*data, "selector=fs")
    shell("-m", *data, "selector=fs,all")
    for folder in (".", "paper"):
        shell("report", output, "--export", folder)
    shell("index", ".", "--to", "photos.index")
    for name in ("found.jpg", "1/found.png"):
        shell("search", "0/a.png", "--index", "photos.index", "--draw", name)
    shutil.copytree(first.folder / "pictures", "favourites")
    assert find_images(Path()) == photos
    again = keysieve.evaluate(*data, "selector=fs")
    assert (again.benchmark, timeless(again)) == (first.benchmark, timeless(first))


PLUGIN = """
import importlib, json
from dataclasses import dataclass
from pathlib import Path
import cv2, numpy as np
from keysieve.api import ImageModel, Needs, Selector, hookimpl

HERE = Path(__file__).parent

@dataclass
class Network(ImageModel):
    name = "network"
    weights: str = "../" + "models/weights.txt"

    def run(self, images):
        return [np.loadtxt(self.weights, int, ndmin=1) for _ in images]

@dataclass
class Mine(Selector):
    name = "mine"

    def needs(self):
        return Needs(models=(Network(),))

    def select(self, features, context):
        import elsewhere
        package = importlib.import_module("".join(["to", "ols"]))
        count = (
            package.COUNT
            + importlib.import_module(package.__name__ + ".deep").COUNT
            + elsewhere.COUNT
            + json.loads(next(HERE.glob("*.json")).read_text())
            + int(cv2.imread(str(next(HERE.glob("m*k.png"))), 0)[0, 0])
            + int(cv2.imread(str(next((HERE / "assets").iterdir())), 0)[0, 0])
            + int(Path("../models/named.txt").read_text())
            + int(context.output(Network())[0])
        )
        return features.strongest_first()[:count]

@hookimpl
def keysieve_selectors():
    return [Mine]
"""
SELECT = """
import keysieve
result = keysieve.evaluate(
    "dataset=warped", "dataset.root=photos", "dataset.views=1", "selector=mine", "controls=[]",
    "pictures=0", mlflow=False,
)
print(int(result.metrics["keypoints_kept"]), "selection" in result.provenance["computed"])
"""


class Project:
    """A plugin that keeps as many points as the sum of numbers in all kinds of files."""

    def __init__(self, root, form, monkeypatch):
        self.work, self.library = root / "work", root / "library"
        home = self.work / "tools" if form == "package" else self.work
        self.files = {
            self.work / "tools/__init__.py": "COUNT = %d",
            self.work / "tools/deep.py": "COUNT = %d",
            self.library / "elsewhere.py": "COUNT = %d",
            home / "table.json": "%d",
            home / "mask.png": None,
            home / "assets/1.png": None,
            root / "models/named.txt": "%d",
            root / "models/weights.txt": "%d",
        }
        for path in self.files:
            self.write(path, 1)
        (home / "mine.py").write_text(PLUGIN)
        save(self.work / "photos/a.png", picture(0, 160))
        self.path = self.library
        if form == "file":
            monkeypatch.setenv("KEYSIEVE_PLUGINS", str(home / "mine.py"))
        else:
            (info := self.library / "mine.egg-info").mkdir()
            (info / "PKG-INFO").write_text("Name: mine\nVersion: 0\n")
            (info / "entry_points.txt").write_text("[keysieve]\nmine = tools.mine\n")

    def write(self, path, number):
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.files[path]:
            path.write_text(self.files[path] % number)
        else:
            save(path, np.full((2, 2), number, np.uint8))
        os.utime(path, (1e9, 1e9))

    def run(self, script=SELECT):
        return python("-c", script, cwd=self.work, path=self.library).strip()


@pytest.fixture(params=["file", "package"])
def project(request, tmp_path, monkeypatch):
    return Project(tmp_path, request.param, monkeypatch)


def test_editing_anything_that_a_plugin_uses_renews_its_result(project):
    assert project.run() == "8 True"
    # A package differs from a lone file in where its own files lie, which are these.
    own = [path for path in project.files if "tools" in path.parts]
    for count, path in enumerate(own if len(own) > 2 else project.files, 9):
        project.write(path, 2)
        assert project.run() == f"{count} True", path


def test_a_running_program_notices_an_edited_data_file(project):
    table = next(path for path in project.files if path.suffix == ".json")
    edit = f"open({str(table)!r}, 'w').write('5')"
    assert project.run(SELECT + edit + SELECT).splitlines() == ["8 True", "12 True"]


BUSY = """
from keysieve.cli import main
for command in [
    "-m dataset=warped dataset.root=photos dataset.views=1 selector=fs output=.",
    "report . --export paper",
    "select photos selector=graph save_selector=s.sieve --to kept.npz",
    "select photos selector=fs --to kept.h5",
    "index photos --to photos.index",
    "search photos/a.png --index photos.index --draw found.png",
]:
    assert main(command.split()) == 0
"""


def test_outputs_photographs_and_environments_beside_a_plugin_cost_no_hit(tmp_path, monkeypatch):
    project = Project(tmp_path, "file", monkeypatch)
    assert project.run() == "8 True"
    project.run(BUSY)
    save(project.work / "holiday/b.jpg", picture(1, 160))
    (project.work / "run.log").write_text("A log")
    (project.work / "env/lib").mkdir(parents=True)
    for name in ("env/pyvenv.cfg", "env/lib/module.py"):
        (project.work / name).touch()
    assert project.run() == "8 False"


def test_a_hard_link_made_during_a_run_costs_no_hit(project, tmp_path):
    """uv links installed files into each new environment, which changes their ctime."""
    link = """
import os, pathlib, keysieve.storage.fingerprints, keysieve_plugins
plugins = pathlib.Path(keysieve_plugins.__file__).parent
for file in [*pathlib.Path().rglob("*.py"), *plugins.rglob("sift.py")]:
    os.chmod(file, file.stat().st_mode)
"""
    assert project.run(link + SELECT) == "8 True"
    assert project.run() == "8 False"


def test_every_file_of_the_framework_is_in_its_key(tmp_path):
    shutil.copytree(Path(keysieve.__file__).parent, copy := tmp_path / "keysieve")
    script = "from keysieve.storage.fingerprints import framework_key; print(framework_key())"
    keys = [python("-c", script, cwd=tmp_path)]
    (copy / "moved").mkdir()
    (copy / "images/warps.py").rename(copy / "moved/warps.py")
    (copy / "images/warps.py").write_text("from keysieve.moved.warps import Warp")
    keys.append(python("-c", script, cwd=tmp_path))
    with (copy / "moved/warps.py").open("a") as file:
        file.write("BLUR = 2\n")
    keys += [python("-c", script, cwd=tmp_path) for _ in range(2)]
    assert len(set(keys)) == 3 and keys[2] == keys[3]


def test_an_image_that_is_edited_during_a_sweep_is_read_again(shell, tmp_path, monkeypatch):
    def edit(_result):
        if not edited:
            edited.append(save(tmp_path / "vgg/s0/img1.png", picture(5, 200)))

    edited, data = [], ("dataset=vgg", f"dataset.root={sequences(tmp_path / 'vgg', 1)}")
    monkeypatch.setattr(terminal, "show_job", edit)
    shell("-m", *data, "selector=strongest", "budget=0.1,0.2,0.3", "controls=[]", "pictures=0")
    results = [Result.load(folder) for folder in find_runs([tmp_path / "outputs"])]
    first, second, third = (result.metrics["keypoints_detected"] for result in results)
    assert first != second == third
