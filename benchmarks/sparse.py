"""Makes a sparse collection from an Oxford-style set.

    python benchmarks/sparse.py SET OUT POSITIVES SEED

It keeps every distractor and query, and up to POSITIVES other photographs of each landmark. A
landmark's queries are junk for each other, so only those others count.
"""

import random
import sys
from collections import defaultdict
from pathlib import Path


def main(source: Path, target: Path, count: int, seed: int) -> None:
    def listed(query: str, grade: str) -> list[str]:
        return (source / "gt" / f"{query}_{grade}.txt").read_text().split()

    landmarks, dropped, kept = defaultdict(list), set(), set()
    for path in sorted((source / "gt").glob("*_query.txt")):
        landmarks[path.name.rsplit("_", 2)[0]].append(path.name.removesuffix("_query.txt"))
    every = [query for queries in landmarks.values() for query in queries]
    shown = {listed(query, "query")[0].removeprefix("oxc1_") for query in every}
    chosen = {}
    for landmark, (first, *_) in landmarks.items():
        positives = sorted({*listed(first, "good"), *listed(first, "ok")} - shown)
        random.Random(f"{seed} {landmark}").shuffle(positives)
        chosen[landmark] = positives[:count]
        dropped |= {*positives, *listed(first, "junk")}
        kept |= {*shown, *chosen[landmark]}

    for folder in ("gt", "images"):
        (target / folder).mkdir(parents=True)
    for landmark, queries in landmarks.items():
        for query in queries:
            related = {name for grade in ("good", "ok", "junk") for name in listed(query, grade)}
            junk = sorted((related & kept) - {*chosen[landmark]})
            lists = {"good": chosen[landmark], "ok": [], "junk": junk}
            for grade, names in (lists | {"query": [" ".join(listed(query, "query"))]}).items():
                (target / "gt" / f"{query}_{grade}.txt").write_text("\n".join(names) + "\n")
    for path in (source / "images").iterdir():
        if path.stem in kept or path.stem not in dropped:
            (target / "images" / path.name).symlink_to(path.resolve())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
