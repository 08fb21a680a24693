from fake_runs import run  # noqa: F401  (a fixture)
