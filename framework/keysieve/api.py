"""Everything a plugin may import. The built-in plugins use nothing else."""

from keysieve.arrays import Array, Record, nested, unnested
from keysieve.contracts.datasets import Dataset, MatchingData, Pair, Query, RetrievalData
from keysieve.contracts.plugin import option
from keysieve.errors import KeysieveError, suggestion
from keysieve.features import Features
from keysieve.geometry import Box, Size, fit_within, project, rescale_points, resize, size_of
from keysieve.hooks import hookimpl
from keysieve.images import find_images, image_size
from keysieve.keys import file_digest, random_stream
from keysieve.listing import find_files
from keysieve.parallel import parallel_map
from keysieve.photos import Photo, photos_in
from keysieve.samples import benchmark_photographs, training_photographs
from keysieve.warps import Warp

__all__ = [
    "Array",
    "Box",
    "Dataset",
    "Features",
    "KeysieveError",
    "MatchingData",
    "Pair",
    "Photo",
    "Query",
    "Record",
    "RetrievalData",
    "Size",
    "Warp",
    "benchmark_photographs",
    "file_digest",
    "find_files",
    "find_images",
    "fit_within",
    "hookimpl",
    "image_size",
    "nested",
    "option",
    "parallel_map",
    "photos_in",
    "project",
    "random_stream",
    "rescale_points",
    "resize",
    "size_of",
    "suggestion",
    "training_photographs",
    "unnested",
]
