import gc
import os
from pathlib import Path

import pytest

from browsers import browser  # noqa: F401  (a fixture)
from users import shell  # noqa: F401  (a fixture)

gc.set_threshold(50_000)  # As the command does, for speed.


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("KEYSIEVE_TEST_DATA")
    if not folder:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("set KEYSIEVE_TEST_DATA to a folder of benchmark data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """Overrides for small datasets of each layout, which share one cache."""
    import runs

    root = tmp_path_factory.mktemp("small")
    cache = f"cache={root / 'cache'}"
    photos = f"dataset.root={runs.photographs(root / 'photos')}"
    return {
        "vgg": ["dataset=vgg", f"dataset.root={runs.sequences(root / 'vgg')}", cache],
        "oxford": ["dataset=oxford", f"dataset.root={runs.landmarks(root / 'oxford')}", cache],
        "warped": ["dataset=warped", photos, "dataset.views=1", cache],
        "views": ["dataset=views", photos, "dataset.views=2", "dataset.queries=1", cache],
    }
