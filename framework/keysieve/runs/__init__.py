"""One scored run, from its plan to its folder. `pipeline.run` shows the whole of it."""
