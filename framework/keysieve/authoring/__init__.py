"""Tools for plugin authors: a package to start from, and checks of each kind's contract."""
