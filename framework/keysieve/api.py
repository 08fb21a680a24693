"""Everything a plugin may import. The built-in plugins use nothing else."""

from keysieve.arrays import Array, Record, nested, unnested
from keysieve.contracts.datasets import Dataset, MatchingData, Pair, Query, RetrievalData
from keysieve.contracts.plugin import option
from keysieve.errors import KeysieveError, suggestion
from keysieve.features import Features
from keysieve.geometry import Box, Size, fit_within, project, rescale_points, resize, size_of
from keysieve.images import find_images, image_size
from keysieve.keys import file_digest, random_stream
from keysieve.parallel import parallel_map
from keysieve.photos import Photo, photos_in
from keysieve.samples import benchmark_photographs, training_photographs
from keysieve.warps import Warp
