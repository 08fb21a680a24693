"""Run folders with made-up numbers, for tests of what reads them."""

import numpy as np

from keysieve.images.drawing import save_picture
from keysieve.runs.results import CONFIG_FILE, ITEMS_FILE, RESULT_FILE, Result, write_csv


def write_run(
    output, id, *, selector="graph", budget=0.5, loss=0.0, groups=6, options=(), **fields
):
    """A retrieval run whose every query scores `loss` (a number, or one each) below all points."""
    everything = np.linspace(0.5, 0.9, 2 * groups)
    scores = {"all": everything, "random": everything - 0.1}
    own = everything - loss
    share = budget or 1.0

    def metrics(values, share):
        return {
            "map": float(values.mean()),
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
