"""How this package's loops are compiled."""

from functools import partial
from pathlib import Path

from keysieve.compute.compiling import compiled

_HERE = Path(__file__).parent
_CALLED = [*sorted(_HERE.glob("*.py")), _HERE.parent / "_lanes.py", _HERE.parent / "_vectors.py"]

# Without numba's runtime they can't allocate, and pass arrays on without counting references.
kernel = partial(compiled, calls=_CALLED, error_model="numpy", _nrt=False)
inner = partial(kernel, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""For those that only other kernels call."""
