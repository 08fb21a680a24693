"""The 20 files of the Paris archives that are HTML error pages rather than JPEGs."""

from keysieve.api import KeysieveError, Photo
from keysieve_plugins.datasets._files import PhotoFinder

_NUMBERS = {
    "louvre": (136, 146),
    "moulinrouge": (422,),
    "museedorsay": (1059,),
    "notredame": (188,),
    "pantheon": (284, 960, 974),
    "pompidou": (195, 196, 201, 467, 640),
    "sacrecoeur": (299, 330, 353),
    "triomphe": (662, 833, 863, 867),
}
KNOWN_BROKEN = frozenset(f"paris_{tag}_{n:06}" for tag, ns in _NUMBERS.items() for n in ns)


def broken_paris_files(finder: PhotoFinder) -> frozenset[str]:
    """The names on the list whose files are absent or really unreadable."""
    return frozenset(name for name in KNOWN_BROKEN if not any(map(_readable, finder.matches(name))))


def _readable(photo: Photo) -> bool:
    try:
        photo.load()
    except KeysieveError:
        return False
    return True
