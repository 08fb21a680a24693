import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("KEYSIEVE_TEST_DATA")
    if not folder:
        pytest.skip("set KEYSIEVE_TEST_DATA to a folder of benchmark data")
    return Path(folder).resolve()
