"""Kills, full disks, crowds and the network, with real processes."""

import multiprocessing
import os
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from keysieve import Result
from keysieve.cli import main
from keysieve.runs.results import find_runs
from runs import finish, run, start, timeless
from users import python, save

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")


def results(output):
    return sorted(map(Result.load, find_runs([output])), key=lambda result: result.started)


def mlflow_statuses(output):
    with closing(sqlite3.connect(output / "mlflow.db")) as store:
        return [status for (status,) in store.execute("SELECT status FROM runs")]


@pytest.fixture(scope="module")
def launch():
    """Starts the command in a process that has its imports behind it, so kills land in its work."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["preloaded"])
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # The server reads no other path.

    def launch_command(*arguments, file_limit=None):
        from preloaded import command

        process = context.Process(target=command, args=([*map(str, arguments)], file_limit))
        process.start()
        return process

    try:
        launch_command("plugins").join()
    finally:
        del os.environ["PYTHONPATH"]
    return launch_command


def exit_status(process):
    process.join(120)
    status = process.exitcode
    process.kill()
    return status


def test_kills_at_random_moments_lose_nothing(launch, small, tmp_path):
    rng, output = np.random.default_rng(0), tmp_path / "output"
    arguments = [*small["oxford"], "cache=null", "selector=graph", "draws=1", "pictures=1"]
    assert exit_status(launch(*arguments, f"output={tmp_path / 'first'}")) == 0
    began = time.perf_counter()
    assert exit_status(launch(*arguments, f"output={tmp_path / 'whole'}")) == 0
    duration = time.perf_counter() - began
    [whole] = results(tmp_path / "whole")

    kills, finished = 0, 0
    while kills < 21:
        if rng.random() < 0.5:
            shutil.rmtree(output / "cache", ignore_errors=True)
        process = launch(*arguments, f"output={output}")
        process.join(duration * rng.random() ** 2)
        if process.is_alive():
            os.kill(process.pid, [signal.SIGKILL, signal.SIGTERM, signal.SIGINT][kills % 3])
            kills += 1
        assert exit_status(process) is not None
        found = results(output)
        assert len(found) >= finished
        finished = len(found)
        assert all(
            timeless(result) == timeless(whole) and len(result.items()) == 5 for result in found
        )
        if (output / "mlflow.db").exists():
            assert "RUNNING" not in mlflow_statuses(output)

    assert exit_status(launch(*arguments, f"output={output}")) == 0
    assert [timeless(result) for result in results(output)] == [timeless(whole)] * (finished + 1)
    assert mlflow_statuses(output) == ["FINISHED"] * (finished + 1)


@pytest.mark.parametrize("file_limit", [0, 3_000, 30_000, 100_000])
def test_a_disk_that_takes_no_more_loses_nothing(launch, small, tmp_path, capfd, file_limit):
    arguments = [*small["oxford"], "cache=null", "selector=fs"]
    before = run(tmp_path, *arguments, "controls=[]", "max_size=100")
    exit_status(launch(*arguments, f"output={tmp_path}", file_limit=file_limit))
    assert not list(tmp_path.rglob(".partial-*"))
    assert main([*arguments, f"output={tmp_path}"]) == 0

    first, *later = results(tmp_path)
    assert first == before
    expected = timeless(run(tmp_path / "elsewhere", *small["oxford"], "selector=fs"))
    assert [timeless(result) for result in later] == [expected] * len(later)
    assert mlflow_statuses(tmp_path) == ["FINISHED"] * (1 + len(later))


def test_four_processes_share_a_new_output_folder(launch, small, tmp_path):
    arguments = [*small["oxford"], "cache=null", "selector=useful", f"output={tmp_path}"]
    assert [*map(exit_status, [launch(*arguments) for _ in range(4)])] == [0] * 4
    found = results(tmp_path)
    assert [timeless(result) for result in found] == [timeless(found[0])] * 4
    assert sum(result.provenance["computed"].get("vocabulary", 0) for result in found) == 1
    assert mlflow_statuses(tmp_path) == ["FINISHED"] * 4


def test_a_default_sweep_opens_no_network_connection(small, tmp_path):
    log = tmp_path / "network.log"
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        f"log = open({str(log)!r}, 'a', buffering=1)\n"
        "def watch(event, arguments):\n"
        "    if event in ('socket.connect', 'socket.sendto', 'socket.getaddrinfo'):\n"
        "        print(event, arguments, file=log)\n"
        "        raise OSError('this test allows no network')\n"
        "sys.addaudithook(watch)\n"
    )
    environment = {"PYTHONPATH": str(tmp_path)}
    finish(start("-m", *small["oxford"], "selector=all,graph", cwd=tmp_path, env=environment))
    assert mlflow_statuses(tmp_path / "outputs") == ["FINISHED"] * 3  # The jobs and their sweep.
    assert log.read_text() == ""


CROWDED = """
import sys
import keysieve
for selector in sys.argv[2:]:
    result = keysieve.evaluate(
        "dataset=folder", "dataset.root=" + sys.argv[1], "selector=" + selector, "folds=2",
        "encoder=rootsift", "vocabulary.size=1000", "controls=[]", "pictures=0", "workers=2",
        mlflow=False,
    )
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(result.metrics["keypoints_detected"], peak)
"""


def test_a_pattern_in_which_every_point_resembles_every_other_needs_little_memory(tmp_path):
    dots = np.zeros((1000, 1000), np.uint8)
    dots[4::9, 4::9] = 255
    dots = cv2.normalize(cv2.GaussianBlur(dots, (0, 0), 1.6), None, 0, 255, cv2.NORM_MINMAX)
    save(tmp_path / "wall/wall/a.png", dots)
    save(tmp_path / "wall/wall/b.png", dots[:-9])
    save(tmp_path / "wall/blank/a.png", dots[:1])
    printed = python("-c", CROWDED, "wall", "graph", "uniqueness", "anms", "useful", cwd=tmp_path)
    points, kilobytes = map(float, printed.split()[-2:])
    assert points * 3 / 2 > 40_000
    assert kilobytes < 2.5e6  # One float for each pair of points would take over 6 GB.


def test_too_many_keypoints_are_refused():
    from keysieve import Features, KeysieveError

    count = 500_001
    with pytest.raises(KeysieveError, match="limit of 500,000"):
        Features(np.zeros((count, 2)), np.zeros((count, 1), np.uint8), (9, 9)).checked()


READ_ONLY = """
import tempfile, numba.core.caching as caching
for locator in (caching.InTreeCacheLocator, caching.UserWideCacheLocator):
    def refuse(self):
        raise PermissionError(30, "Read-only file system")
    locator.ensure_cache_path = refuse  # Permissions would not stop a test that runs as root.
tempfile.tempdir = "."
import numpy as np
from keysieve.api import transformed
print(transformed(np.ones((1, 16), np.uint8), "l2", "root")[0, 0])
"""


@pytest.mark.parametrize("mode", [None, 0o777])
def test_a_read_only_install_without_a_home_folder_compiles(tmp_path, monkeypatch, mode):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    if mode:  # Another user could have put code there.
        (folder := tmp_path / f"keysieve-{os.getuid()}").mkdir()
        folder.chmod(mode)
    assert python("-c", READ_ONLY, cwd=tmp_path) == "128\n"
    assert bool(list(tmp_path.rglob("*.nbc"))) == (mode is None)
