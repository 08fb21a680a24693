"""Every comparison with a peer, in one table.

    python benchmarks/all.py DATA SCRATCH [ROW ...]

DATA holds oxford700, stockholm and scenes. SCRATCH keeps descriptors and words between runs.
"""

import encoders
import extraction
import neighbors
import pipeline
from harness import main

if __name__ == "__main__":
    main([*extraction.ROWS, *neighbors.ROWS, *encoders.ROWS, *pipeline.ROWS])
