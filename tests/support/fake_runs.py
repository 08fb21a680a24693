"""Run folders with made-up numbers, for tests of what reads them."""

import numpy as np
import pytest

from keysieve.images.drawing import save_picture
from keysieve.runs.results import CONFIG_FILE, ITEMS_FILE, RESULT_FILE, Result, write_csv

HOSTILE = "=1+1 </script></svg><img src=x onerror=alert(1)> $\\x{ & 5% | [a](http://b) *c*\n图'\""


@pytest.fixture
def run(tmp_path):
    ids = iter(range(100, 1000))
    return lambda **fields: write_run(tmp_path, f"run{next(ids)}", **fields)


def write_run(
    output,
    id,
    *,
    selector="graph",
    budget=0.5,
    loss=0.0,
    groups=6,
    ceiling=0.0,
    options=(),
    **fields,
):
    """A retrieval run whose every query scores `loss` (a number, or one each) below all points."""
    everything = np.linspace(0.5, 0.9, 2 * groups) + ceiling
    scores = {"all": everything, "random": everything - 0.1}
    own = everything - loss
    share = budget / 1000 if isinstance(budget, int) else budget or 1.0

    def metrics(values, share):
        return {
            "map": float(values.mean()),
            "keypoints_detected": 1000.0,
            "keypoints_kept": 1000 * share,
            "kept_fraction": share,
            "storage_bytes": 1e6 * share,
        }

    config = {
        "dataset": {"name": "oxford", "root": "data"},
        "detector": {"name": "sift"},
        "selector": {"name": selector},
        "then": None,
        "budget": budget,
        "seed": 0,
        "output": str(output),
        **dict(options),
    }
    times = {"time_selection_s": 2.0, "time_query_s": 0.01 * share, "time_query_all_s": 0.01}
    defaults = {
        "name": f"oxford sift {selector} {budget}",
        "started": "2025-01-01T12:00:00+00:00",
        "task": "retrieval",
        "benchmark": "0123456789abcdef",
        "primary": "map",
        "provenance": {
            "dataset": {"name": "oxford", "images": 40, "items": len(own), "groups": groups}
        },
        "metrics": metrics(own, share) | times,
        "controls": {"all": metrics(everything, 1.0), "random": metrics(scores["random"], share)},
        "verdicts": {"random": "better"},
        "pictures": [
            {"file": "pictures/a.jpg", "kind": "selection", "title": "a", "caption": "Points."}
        ],
    }
    if fields.get("status") == "failed":
        defaults |= {"metrics": {}, "controls": {}, "verdicts": {}, "pictures": []}
    result = Result(id=id, config=config, folder=output / "runs" / id, **defaults | fields)
    result.folder.mkdir(parents=True)
    (result.folder / CONFIG_FILE).write_text("seed: 0\n")
    if result.status == "finished":
        rows = [
            {"item": f"query {row}", "group": f"place {row // 2}", "map": own[row]}
            | {f"map_of_{name}": scores[name][row] for name in result.controls}
            for row in range(len(own))
        ]
        write_csv(result.folder / ITEMS_FILE, rows)
        save_picture(result.folder / "pictures/a.jpg", np.full((30, 40, 3), 128, np.uint8))
    (result.folder / RESULT_FILE).write_text(result.to_json())
    return Result.load(result.folder)
