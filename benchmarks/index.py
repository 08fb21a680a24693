"""Times an index, and scores its rejections: `python benchmarks/index.py DATA SCRATCH`.

DATA holds oxford700 and stockholm. The 7,000-image index repeats the 700 images' entries.
"""

import random
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import cv2

import keysieve
from keysieve import Index

ADDED = 20


def rejections(stockholm: Path, scratch: Path) -> None:
    """Index 40 buildings without their queries, and search with all 50."""
    buildings = sorted(path for path in stockholm.iterdir() if path.is_dir())
    for budget in (0.25, 0.1, 0.02):
        counts = []
        for seed in range(3):
            present = random.Random(seed).sample(buildings, 40)
            photos = [path for each in present for path in each.glob("*_[0-9].jpg")]
            index = Index.build(photos, budget=budget, seed=seed, cache=scratch / "cache")
            hits = {each: index.search(next(each.glob("*_t1.jpg")), 1) for each in buildings}
            tops = {each: Path(found[0].image).parent for each, found in hits.items() if found}
            wrong = [f"{each.name} as {tops[each].name}" for each in tops if each not in present]
            counts.append((sum(tops.get(each) == each for each in present), wrong))
        print(f"budget {budget}: found first, and absent ones matched: {counts}")


def command(*arguments: object) -> float:
    start = perf_counter()
    subprocess.run(["keysieve", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - start


def updates(images: Path, scratch: Path) -> Path:
    """Add 20 photographs twice, and build the 700 anew. The new ones' features are cached."""

    def arrive(some: list[Path]) -> None:
        for photo in some:
            (folder / photo.name).symlink_to(photo.resolve())

    folder, path, cache = scratch / "photos", scratch / "photos.index", scratch / "cache"
    photos, options = sorted(images.iterdir()), (f"cache={cache}", "--to")
    random.Random(0).shuffle(photos)
    folder.mkdir(parents=True)
    arrive(photos[2 * ADDED :])
    command("index", folder, *options, path)
    Index.build(photos[: 2 * ADDED], "all", cache=cache)
    arrive(photos[:ADDED])
    Index.load(path).search(photos[0])  # Builds the vocabulary's search index.
    for label, kept, to in [("no cache", None, scratch / "copy"), ("cache", cache, path)]:
        index, start = Index.load(path, cache=kept), perf_counter()
        index.update()
        index.save(to)
        print(f"Adding {ADDED}, Python, {label}: {perf_counter() - start:.2f} s")
    arrive(photos[ADDED : 2 * ADDED])
    print(f"Adding {ADDED}, command: {command('index', folder, *options, path, '--update'):.2f} s")
    print(f"No change, command: {command('index', folder, *options, path, '--update'):.2f} s")
    print(f"Rebuilding: {command('index', folder, *options, path, '--overwrite'):.1f} s")
    print(f"Size: {path.stat().st_size / 1e6:.1f} MB")
    return path


def queries(images: Path, path: Path) -> None:
    photos = sorted(images.iterdir())[::14]
    found = [keysieve.detect(cv2.imread(str(photo))) for photo in photos]
    small = Index.load(path)
    contents = small._contents
    entries = {f"{n}/{name}": e for n in range(10) for name, e in contents.entries.items()}
    for index in (small, Index(replace(contents, entries=entries))):
        index.search(found[0])
        seconds = []
        for features in found:
            start = perf_counter()
            index.search(features)
            seconds.append(perf_counter() - start)
        print(f"A query among {len(index):,}: {1000 * statistics.fmean(seconds):.1f} ms")
    for batch in (photos[:1], photos):
        print(f"{len(batch)} by command: {command('search', *batch, '--index', path):.2f} s")


if __name__ == "__main__":
    data, scratch = map(Path, sys.argv[1:])
    images = data / "oxford700/images"
    queries(images, updates(images, scratch))
    rejections(data / "stockholm", scratch)
