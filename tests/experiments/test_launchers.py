"""Sweeps under Hydra's launchers, and one run on a Dask cluster, against a single process."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from keysieve import KeysieveError, Result
from keysieve.compute.threads import core_count
from keysieve.runs.results import find_runs
from runs import finish, run, start, timeless


@pytest.mark.parametrize(
    ("launcher", "package"),
    [("joblib", "hydra_joblib_launcher"), ("submitit_local", "hydra_submitit_launcher")],
)
def test_launchers_give_the_same_results_and_share_the_cores(small, tmp_path, launcher, package):
    pytest.importorskip(f"hydra_plugins.{package}")
    output = tmp_path / "out (1)"
    arguments = [*small["oxford"], "cache=null", "selector=graph,random", f"output={output}"]
    printed = finish(start("-m", f"hydra/launcher={launcher}", *arguments, cwd=tmp_path))
    found = [Result.load(folder) for folder in find_runs([output])]
    expected = [run(tmp_path, *small["oxford"], f"selector={name}") for name in ("graph", "random")]
    assert [*map(timeless, found)] == [*map(timeless, expected)]
    assert {result.provenance["threads"] for result in found} == {max(1, core_count() // 2)}
    assert "Report:" in printed
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out (1)", "runs"]


SCENES = (
    "dataset.rooms=3", "dataset.views=4", "max_size=240", "selector=tracks", "budget=64",
    "controls=[]", "pictures=0",
)  # fmt: skip


def test_scenes_give_the_same_results_under_a_launcher(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    pytest.importorskip("pycolmap")
    tasks = "task=localization,reconstruction"
    finish(start("-m", "hydra/launcher=joblib", tasks, *SCENES, cwd=tmp_path))
    for result in map(Result.load, find_runs([tmp_path / "outputs"])):
        assert timeless(result) == timeless(run(tmp_path / "own", f"task={result.task}", *SCENES))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    file, processes = tmp_path / "scheduler.json", []

    def dask(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", file]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    try:
        dask("scheduler", "--port", "0")
        for _ in range(2):
            dask("worker", "--nthreads", "1", "--no-nanny")
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_dask_cluster_gives_the_same_result_though_a_worker_is_killed(small, tmp_path, cluster):
    address, workers = cluster
    arguments = [*small["oxford"], "selector=graph", "selector@then=useful"]
    with ThreadPoolExecutor(1) as thread:
        spread = thread.submit(run, tmp_path, *arguments, "cache=null", f"scheduler={address}")
        wait_for(lambda: spread.done() or len(list(tmp_path.glob("cache/features/*/*"))) >= 5)
        assert not spread.done(), spread.result()
        workers[0].kill()
    assert timeless(spread.result()) == timeless(run(tmp_path, *arguments))
    computed_here = spread.result().provenance["computed"]
    assert computed_here["features"] == 1  # The sample that options are checked against.
    assert not {"words", "selection"} & set(computed_here)
    scenes = "task=localization", *SCENES
    spread = run(tmp_path / "spread", *scenes, f"scheduler={address}")
    assert timeless(spread) == timeless(run(tmp_path, *scenes))


def test_a_scheduler_that_is_not_there_is_named(small, tmp_path):
    pytest.importorskip("distributed")
    with pytest.raises(KeysieveError, match="scheduler=nowhere://"):
        run(tmp_path, *small["vgg"], "scheduler=nowhere://127.0.0.1:1")


def test_workers_that_hold_a_plugin_from_before_an_edit_are_refused(small, tmp_path, cluster):
    source = (
        "from dataclasses import dataclass\nfrom keysieve.api import Selector\n"
        "@dataclass\nclass Mine(Selector):\n    name = 'mine'\n"
        "    def select(self, features, context):\n        return features.strongest_first()[:%d]\n"
    )
    arguments = "--plugin", "mine.py", *small["vgg"], "selector=mine", f"scheduler={cluster[0]}"
    (tmp_path / "mine.py").write_text(source % 5)
    finish(start(*arguments, cwd=tmp_path))
    (tmp_path / "mine.py").write_text(source % 50)
    assert "Restart the workers" in finish(start(*arguments, cwd=tmp_path), status=1)
