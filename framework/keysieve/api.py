"""Everything a plugin may import. The built-in plugins use nothing else."""

from keysieve.compute.colmap import quiet_pycolmap, require_pycolmap
from keysieve.compute.compiling import compiled
from keysieve.compute.neighbors import NeighborIndex, kmeans
from keysieve.compute.shortlist import PARTNERS, most_similar, shortlist_pairs, signatures
from keysieve.compute.sift import ScaleSpace
from keysieve.compute.threads import parallel_map
from keysieve.compute.timing import not_timed
from keysieve.compute.two_view import Tracks, TwoViews, link_tracks, verify
from keysieve.compute.verification import PointTable, WordPoints
from keysieve.contracts.context import Collection, Context, ImageModel, Needs
from keysieve.contracts.datasets import Data, Dataset, Split
from keysieve.contracts.detectors import (
    Detector,
    PreparedImage,
    StoredArrays,
    StoredDetector,
    TwoStepDetector,
)
from keysieve.contracts.encoders import Encoder, Histogram, Searcher, VectorEncoder
from keysieve.contracts.hooks import hookimpl
from keysieve.contracts.matchers import ImageMatcher, Matcher, Matches
from keysieve.contracts.metrics import Metric, MetricContext
from keysieve.contracts.pairs import MatchingData, Pair
from keysieve.contracts.queries import Query, RetrievalData
from keysieve.contracts.reducers import Reducer
from keysieve.contracts.registry import make_plugin
from keysieve.contracts.scenes import PosedImage, Scene, SceneData, Shot
from keysieve.contracts.selectors import Selection, Selector
from keysieve.contracts.tasks import Chance, MatchedPoints, Picture, Task, TaskContext
from keysieve.contracts.vocabulary import Assignment, Vocabulary, Words, as_floats, transformed
from keysieve.core.arrays import Array, Matrix, Record, nested, unnested
from keysieve.core.cameras import Camera, Pose
from keysieve.core.digests import file_digest, random_stream
from keysieve.core.errors import KeysieveError, suggestion
from keysieve.core.features import Features
from keysieve.core.geometry import (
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
from keysieve.core.listing import find_files
from keysieve.core.options import option
from keysieve.core.texts import read_text
from keysieve.images.orientation import to_stored, to_upright
from keysieve.images.photos import Photo, Rendering, View, photos_in
from keysieve.images.reading import exif_orientation, image_size
from keysieve.images.samples import benchmark_photographs, training_photographs
from keysieve.images.warps import Warp
from keysieve.stages.selection import allowance

__all__ = [
    "PARTNERS",
    "Array",
    "Assignment",
    "Box",
    "Camera",
    "Chance",
    "Collection",
    "Context",
    "Data",
    "Dataset",
    "Detector",
    "Encoder",
    "Features",
    "Histogram",
    "ImageMatcher",
    "ImageModel",
    "KeysieveError",
    "MatchedPoints",
    "Matcher",
    "Matches",
    "MatchingData",
    "Matrix",
    "Metric",
    "MetricContext",
    "Needs",
    "NeighborIndex",
    "Pair",
    "Photo",
    "Picture",
    "PointTable",
    "Pose",
    "PosedImage",
    "PreparedImage",
    "Query",
    "Record",
    "Reducer",
    "Rendering",
    "RetrievalData",
    "ScaleSpace",
    "Scene",
    "SceneData",
    "Searcher",
    "Selection",
    "Selector",
    "Shot",
    "Size",
    "Split",
    "StoredArrays",
    "StoredDetector",
    "Task",
    "TaskContext",
    "Tracks",
    "TwoStepDetector",
    "TwoViews",
    "VectorEncoder",
    "View",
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
    "fit_within",
    "frame",
    "hookimpl",
    "image_size",
    "inside",
    "kmeans",
    "link_tracks",
    "make_plugin",
    "most_similar",
    "nested",
    "not_timed",
    "option",
    "parallel_map",
    "photos_in",
    "project",
    "quiet_pycolmap",
    "random_stream",
    "read_text",
    "require_pycolmap",
    "rescale_points",
    "resize",
    "shortlist_pairs",
    "signatures",
    "size_of",
    "suggestion",
    "to_stored",
    "to_upright",
    "training_photographs",
    "transformed",
    "unnested",
    "verify",
]
