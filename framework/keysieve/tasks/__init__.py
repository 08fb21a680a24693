"""The two tasks, behind one interface, so that a run and its controls are scored alike."""
