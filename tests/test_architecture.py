"""Rules of the layout that import-linter can't see."""

import ast
import re
from pathlib import Path

import keysieve
from keysieve.contracts.registry import registry

FRAMEWORK = Path(keysieve.__file__).parent
SOURCES = {path: ast.parse(path.read_text("utf-8")) for path in FRAMEWORK.rglob("*.py")}


def test_the_framework_names_no_task_and_no_quality_metric():
    tasks, metrics = (registry().classes[kind] for kind in ("task", "metric"))
    names = {*tasks, *(name for cls in metrics.values() for name in cls().labels())}
    names.remove("matches")  # Also a stage of the cache, and a kind of picture.
    naming = {
        str(path.relative_to(FRAMEWORK))
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node.value in names
    }
    # Format 1 results didn't describe their own metrics, so its reader has to.
    assert naming <= {"runs/result_schema.py"}


def test_the_source_patches_nothing():
    assert not [path for path in SOURCES if re.search(r"\bunittest\b", path.read_text("utf-8"))]
