"""`keysieve cache`."""

import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from keysieve.core.digests import digest
from keysieve.core.files import mark_own
from keysieve.storage.cache import Cache, recent
from users import picture, save

ROOT = Path("outputs/cache")


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)
    return path


@pytest.fixture
def entries(shell):
    """Entries of about 100 kB, unused for 1, 2, 3 and 4 days."""
    mark_own(ROOT)
    paths = []
    for days, stage in enumerate(["features", "features", "features", "words"], 1):
        key = digest(days)
        Cache(ROOT.absolute()).put(stage, key, {"a": np.zeros(100_000, np.uint8)}, 0)
        paths.append(age(ROOT / stage / key[:2] / key, days))
    return paths


def test_sizes_by_stage(shell, entries):
    lines = [line.split()[:4] for line in shell("cache").splitlines()[1:]]
    assert [(name, count, round(float(size), -1)) for name, count, _, size in lines] == [
        ("features", "3", 300),
        ("words", "1", 100),
        ("total", "4", 400),
    ]


@pytest.mark.parametrize(
    ("arguments", "left"),
    [
        (["--prune"], 0),
        (["outputs/cache", "--prune", "--older-than", "2.5"], 2),
        (["--prune", "--max-size", "350kB"], 3),
        (["--prune", "--max-size", "0.15MB", "--older-than", "3.5"], 1),
        (["--max-size", "0"], 4),
    ],
)
def test_the_longest_unused_go_first(shell, entries, arguments, left):
    shell("cache", *arguments)
    assert [path for path in entries if path.exists()] == entries[:left]


def test_a_limit_that_is_unclear_removes_nothing(shell, entries):
    for limit in ("--max-size=5", "--max-size=lots", "--older-than=-1", "--older-than=nan"):
        shell.refuses("cache", "--prune", limit)
    assert all(path.exists() for path in entries)


def test_only_the_cache_s_own_files_go(shell, entries):
    key, shard = entries[0].name, entries[0].parent
    lookalike = Path("mine/store") / key[:2] / key
    mine = [lookalike, shard / "notes.txt", shard / f"{key}.jpg", ROOT / "locks/notes"]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    (ROOT / "linked").symlink_to(Path("mine/store").absolute())
    writing, abandoned = (shard / f".partial-{digest(name)}" for name in "ab")
    held, idle = (ROOT / "locks" / f"fit-{digest(name)}" for name in "ab")
    for path in (writing, abandoned, idle):
        path.touch()
    age(abandoned, 1)
    assert "no keysieve cache" in shell("cache", "mine", "--prune")
    with FileLock(held):
        shell("cache", "--prune")
        assert all(path.exists() for path in (*mine, writing, held))
    assert not any(path.exists() for path in (*entries, abandoned, idle))


def test_pruning_under_a_run(shell, entries):
    cache, is_pruned, values = Cache(ROOT.absolute()), threading.Event(), []

    def work():
        while not is_pruned.wait(0.002):
            recent.clear()
            entry = cache.get_shared("fit", digest(len(values)), lambda: {"n": len(values)})
            values.append(entry["n"])

    worker = threading.Thread(target=work)
    worker.start()
    while len(values) < 5 and worker.is_alive():
        time.sleep(0.01)
    shell("cache", "--prune")
    survived = worker.is_alive()
    is_pruned.set()
    worker.join()
    assert survived
    assert cache.find("fit", digest(0)) is None
    assert values == list(range(len(values)))


@pytest.mark.parametrize(("limit", "left"), [("null", 4), (1, 4), (0.0003, 2), (0, 0)])
def test_a_command_prunes_the_oldest_entries_but_never_its_own(shell, entries, limit, left):
    save(Path("photos/a.png"), picture(0))
    shell("select", "photos", "selector=strongest", f"cache_limit={limit}", "--to", "a.npz")
    assert [path.exists() for path in entries] == [n < left for n in range(4)]
    assert len([*ROOT.glob("descriptors/*/*")]) == 1
