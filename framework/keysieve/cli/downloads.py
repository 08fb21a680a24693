"""Downloading the public datasets, and unpacking them as the dataset plugins read them."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Protocol

from keysieve.core.errors import KeysieveError
from keysieve.core.files import atomically

MAX_UNPACKED_BYTES = 20 * 10**9
"""The most that one archive may unpack to, far above any of the sets."""


@dataclass(frozen=True)
class Part:
    """One download, and the folder below the set's root that receives its content."""

    url: str
    folder: str
    sha256: str | None = None

    @property
    def file_name(self) -> str:
        """The file's name at its address, and on a mirror."""
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class PublicSet:
    """A dataset's downloads. Sets with the same images share a `folder`."""

    folder: str
    credit: str
    terms: str
    parts: tuple[Part, ...]


class Progress(Protocol):
    """The part of tqdm's interface that pooch calls, counting bytes."""

    total: int

    def update(self, count: int, /) -> None: ...
    def reset(self) -> None: ...
    def close(self) -> None: ...


_VGG = "https://www.robots.ox.ac.uk/~vgg"
_GRAF_SHA256 = "999871b945ee968a00a0d5f9af957d1382fb9dae1511cdee9553366817b53b5b"
_SEQUENCES = tuple(
    Part(
        f"{_VGG}/research/affine/det_eval_files/{name}.tar.gz",
        name,
        _GRAF_SHA256 if name == "graf" else None,
    )
    for name in ("bark", "bikes", "boat", "graf", "leuven", "trees", "ubc", "wall")
)
_HPATCHES = Part(
    "https://huggingface.co/datasets/vbalnt/hpatches/resolve/main/hpatches-sequences-release.zip",
    "sequences",
    "99cf7e1ca167896eb4ca2fe3d903beff6566243a3c0c8e07a13a2596648ad670",
)
_OXFORD, _PARIS = f"{_VGG}/data/oxbuildings/", f"{_VGG}/data/parisbuildings/"
_OXFORD_IMAGES = Part(f"{_OXFORD}oxbuild_images-v1.tgz", "images")
_PARIS_IMAGES = tuple(Part(f"{_PARIS}paris_{n}-v1.tgz", f"images_{n}") for n in (1, 2))
_OXFORD_TERMS = (
    "The images come from Flickr. Their use must respect Flickr's terms and the Visual Geometry "
    f"Group's Terms of Access: see {_OXFORD}"
)
_REVISITED = "http://cmp.felk.cvut.cz/revisitop/"


def _revisited(name: str) -> Part:
    return Part(f"{_REVISITED}data/datasets/{name}/gnd_{name}.pkl", "revisited")


SETS = {
    "vgg": PublicSet(
        "vgg", "Mikolajczyk et al., IJCV 2005", f"See {_VGG}/research/affine/", _SEQUENCES
    ),
    "hpatches": PublicSet(
        "hpatches",
        "Balntas et al., CVPR 2017",
        "See https://huggingface.co/datasets/vbalnt/hpatches",
        (_HPATCHES,),
    ),
    "oxford": PublicSet(
        "oxford",
        "Philbin et al., CVPR 2007",
        _OXFORD_TERMS,
        (Part(f"{_OXFORD}gt_files_170407.tgz", "gt"), _OXFORD_IMAGES),
    ),
    "paris": PublicSet(
        "paris",
        "Philbin et al., CVPR 2008",
        f"See {_PARIS}",
        (Part(f"{_PARIS}paris_120310.tgz", "gt"), *_PARIS_IMAGES),
    ),
    "roxford": PublicSet(
        "oxford",
        "Philbin et al., CVPR 2007; Radenović et al., CVPR 2018",
        f"{_OXFORD_TERMS} For the labels, see {_REVISITED}",
        (_revisited("roxford5k"), _OXFORD_IMAGES),
    ),
    "rparis": PublicSet(
        "paris",
        "Philbin et al., CVPR 2008; Radenović et al., CVPR 2018",
        f"See {_PARIS} and, for the labels, {_REVISITED}",
        (_revisited("rparis6k"), *_PARIS_IMAGES),
    ),
}


def is_fetched(part: Part, root: Path) -> bool:
    """Whether the part's folder has content. It appears only once it is whole."""
    return any((root / part.folder).glob("*"))


def fetch_part(part: Part, root: Path, *, mirror: str | None, progress: Progress) -> None:
    """Download one part, from `mirror/<file name>` if given, check it and unpack it below `root`.

    The download is deleted once it is unpacked or found bad, and kept if unpacking is interrupted.
    """
    import pooch

    url = f"{mirror.rstrip('/')}/{part.file_name}" if mirror else part.url
    if not url.startswith(("http://", "https://")):
        raise KeysieveError(f"--mirror {mirror} must start with http:// or https://.")
    by_hand = f"Try again, use --mirror URL, or unpack a copy by hand into {root / part.folder}."
    downloader = pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 18, timeout=60)
    pooch.get_logger().setLevel("WARNING")
    download = root / ".downloads" / part.file_name
    try:
        pooch.retrieve(url, part.sha256, download.name, download.parent, downloader=downloader)
    except OSError as error:  # requests' errors are of this kind too.
        raise KeysieveError(f"Could not download {url}: {error}. {by_hand}") from error
    except ValueError as error:
        raise KeysieveError(
            f"{url} doesn't have the expected SHA-256 checksum, {part.sha256}: it is damaged or "
            f"another version. {by_hand}"
        ) from error
    try:
        with atomically(root / part.folder) as partial:
            unpack(download, partial)
    except (ValueError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        download.unlink()
        cause = str(error).splitlines()[0].rstrip(":")
        raise KeysieveError(f"{url} can't be unpacked: {cause}. {by_hand}") from error
    except OSError as error:
        raise KeysieveError(f"Could not unpack {download} into {root}: {error}.") from error
    download.unlink()


def unpack(archive: Path, folder: Path) -> None:
    """Write an archive's plain files into a new folder; a .pkl file is copied as it is."""
    with archive.open("rb") as file:
        if file.read(256).lstrip().startswith(b"<"):
            raise ValueError("it is a web page")
    unpacked = 0
    for name, size, content in _members(archive):
        # Windows's rules are the stricter: they also know drives and backslashes.
        if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
            raise ValueError(f"{name!r} would land outside its folder")
        if (unpacked := unpacked + size) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it holds more than {MAX_UNPACKED_BYTES // 10**9} GB")
        target = folder / PurePosixPath(name)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            shutil.copyfileobj(content, file)
    if not unpacked:
        raise ValueError("it is empty")


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """The name, size and content of each plain file. Links and devices are never made."""
    if archive.suffix == ".pkl":
        with archive.open("rb") as file:
            yield archive.name, archive.stat().st_size, file
    elif archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    with zipped.open(info) as content:
                        yield info.filename, info.file_size, content
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (stream := tar.extractfile(member)):
                    yield member.name, member.size, stream
