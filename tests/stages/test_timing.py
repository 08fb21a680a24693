"""Stage times are the method's own. The plugins here take a known time."""

import builtins
import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from typing import ClassVar

import pytest

from keysieve.api import ImageModel, Needs, Selector
from keysieve.compute.timing import timed_together
from keysieve.contracts.registry import registry
from keysieve_plugins.detectors.sift import Sift
from runs import run

IMAGES, REFERENCES = 6, 2


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


@pytest.fixture
def timed_run(small, tmp_path, monkeypatch):
    def timed(*classes):
        for cls in classes:
            monkeypatch.setitem(registry().classes[cls.kind], cls.name, cls)
        chosen = [f"{cls.kind}={cls.name}" for cls in classes]
        data = *small["vgg"], "cache=null", "controls=[]", "max_size=64", "workers=2"
        return run(tmp_path, *data, *chosen).metrics

    return timed


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of waits for a core")
def test_a_busy_machine_does_not_lengthen_them(timed_run):
    @dataclass
    class Slow(Sift):
        name: ClassVar[str] = "slow"

        def detect(self, image):
            work(0.05)
            return super().detect(image)

    @dataclass
    class Studious(Selector):
        name: ClassVar[str] = "studious"

        def fit(self, collection):
            work(0.2)
            return {}

        def select(self, features, context):
            work(0.05)
            return features.strongest_first()

    spin = [sys.executable, "-c", "import time\nend = time.time() + 60\nwhile time.time() < end: 0"]
    rivals = [subprocess.Popen(spin) for _ in range(2 * len(os.sched_getaffinity(0)))]
    try:
        metrics = timed_run(Slow, Studious)
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()
    assert 0.05 * IMAGES <= metrics["time_detect_s"] < 0.09 * IMAGES
    assert 0.05 * REFERENCES <= metrics["time_select_s"] < 0.09 * REFERENCES
    assert 0.19 <= metrics["time_fit_s"] < 0.35


@pytest.mark.parametrize("holder", [type("Shared", (), {}), threading.local])
def test_a_model_that_loads_on_first_use_is_not_billed(timed_run, holder):
    loaded = holder()

    def load(name):
        if not hasattr(loaded, name):
            work(0.5)
            setattr(loaded, name, True)

    @dataclass
    class Lazy(Sift):
        name: ClassVar[str] = f"lazy_{holder.__name__}"

        def detect(self, image):
            load("detector")
            return super().detect(image)

    @dataclass
    class Network(ImageModel):
        name: ClassVar[str] = "network"

        def run(self, images):
            load("network")
            return [image.mean(axis=2) for image in images]

    @dataclass
    class Looking(Selector):
        name: ClassVar[str] = "looking"

        def needs(self):
            return Needs(models=(Network(),))

        def select(self, features, context):
            return features.strongest_first()

    metrics = timed_run(Lazy, Looking)
    assert max(metrics["time_detect_s"], metrics["time_select_s"]) < 0.25


def test_waiting_for_a_device_is_billed(timed_run):
    @dataclass
    class Remote(Sift):
        name: ClassVar[str] = "remote"

        def detect(self, image):
            time.sleep(0.05)
            return super().detect(image)

    assert timed_run(Remote)["time_detect_s"] >= 0.05 * IMAGES


def test_a_fit_is_not_billed_for_imports_and_compilation(timed_run, tmp_path, monkeypatch):
    (tmp_path / "heavy_library.py").write_text("from test_timing_work import work\nwork(0.5)")
    monkeypatch.setitem(sys.modules, "test_timing_work", sys.modules[__name__])
    monkeypatch.syspath_prepend(tmp_path)

    @dataclass
    class Importing(Selector):
        name: ClassVar[str] = "importing"

        def fit(self, collection):
            import heavy_library  # noqa: F401
            import numba
            import numpy as np

            return {"sum": numba.njit(lambda x: np.sort(x).sum())(np.ones(3))}

        def select(self, features, context):
            return features.strongest_first()

    assert timed_run(Importing)["time_fit_s"] < 0.25


def test_timings_that_overlap_leave_imports_as_they_were():
    plain, began, may_end = builtins.__import__, threading.Event(), threading.Event()
    second = threading.Thread(target=timed_together, args=[lambda: began.set() or may_end.wait()])
    timed_together(lambda: second.start() or began.wait())
    may_end.set()
    second.join()
    assert builtins.__import__ is plain
