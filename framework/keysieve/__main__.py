"""`python -m keysieve` is the `keysieve` command."""

from keysieve.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
