"""Everything a plugin may import. The built-in plugins use nothing else."""

from keysieve.arrays import Array, Record, nested, unnested
from keysieve.compiling import compiled
from keysieve.contracts.context import Collection, Context, ImageModel, Needs, Task
from keysieve.contracts.datasets import Dataset, MatchingData, Pair, Query, RetrievalData
from keysieve.contracts.detectors import Detector, StoredArrays, StoredDetector
from keysieve.contracts.encoders import Encoder, Histogram, Searcher, VectorEncoder
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.plugin import option
from keysieve.contracts.reducers import Matrix, Reducer
from keysieve.contracts.selectors import Selection, Selector
from keysieve.errors import KeysieveError, suggestion
from keysieve.features import Features
from keysieve.geometry import (
    Box,
    Size,
    fit_within,
    frame,
    inside,
    project,
    rescale_points,
    resize,
    size_of,
)
from keysieve.hooks import hookimpl
from keysieve.images import exif_orientation, find_images, image_size
from keysieve.keys import file_digest, random_stream
from keysieve.listing import find_files
from keysieve.neighbors import NeighborIndex, kmeans
from keysieve.orientation import to_upright
from keysieve.parallel import parallel_map
from keysieve.photos import Photo, photos_in
from keysieve.registry import make_plugin
from keysieve.retrieval.verification import PointTable, WordPoints
from keysieve.samples import benchmark_photographs, training_photographs
from keysieve.stages.selection import allowance
from keysieve.texts import read_text
from keysieve.vocabulary import Assignment, Vocabulary, Words, as_floats, transformed
from keysieve.warps import Warp

__all__ = [
    "Array",
    "Assignment",
    "Box",
    "Collection",
    "Context",
    "Dataset",
    "Detector",
    "Encoder",
    "Features",
    "Histogram",
    "ImageModel",
    "KeysieveError",
    "Matcher",
    "MatchingData",
    "Matrix",
    "Needs",
    "NeighborIndex",
    "Pair",
    "Photo",
    "PointTable",
    "Query",
    "Record",
    "Reducer",
    "RetrievalData",
    "Searcher",
    "Selection",
    "Selector",
    "Size",
    "StoredArrays",
    "StoredDetector",
    "Task",
    "VectorEncoder",
    "Vocabulary",
    "Warp",
    "WordPoints",
    "Words",
    "allowance",
    "as_floats",
    "benchmark_photographs",
    "compiled",
    "exif_orientation",
    "file_digest",
    "find_files",
    "find_images",
    "fit_within",
    "frame",
    "hookimpl",
    "image_size",
    "inside",
    "kmeans",
    "make_plugin",
    "nested",
    "option",
    "parallel_map",
    "photos_in",
    "project",
    "random_stream",
    "read_text",
    "rescale_points",
    "resize",
    "size_of",
    "suggestion",
    "to_upright",
    "training_photographs",
    "transformed",
    "unnested",
]
