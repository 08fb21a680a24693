"""Number crunching and its plumbing: neighbour search, indexes, threads, Dask and timing."""
