"""What all plugins share: a name, and dataclass fields as their options."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

from keysieve.core.errors import ImageError, KeysieveError


class Plugin:
    """The base of every kind. Subclasses are dataclasses whose fields all have defaults."""

    kind: ClassVar[str]
    name: ClassVar[str]
    """What users type to choose it, as in `selector=NAME`."""
    caveat: ClassVar[str] = ""
    """A few words shown beside the name wherever results appear, such as "stand-in"."""
    uses_device: ClassVar[bool] = True
    """False if `setup` ignores its device, so that no GPU is looked for, which takes seconds."""

    def setup(self, device: str) -> None:
        """Load a model onto `device`, such as "cpu" or "cuda", and keep it on `self`.

        It runs once in each process, just before the plugin's first work, and is not timed. It
        doesn't run if the cache has every result, or for a dataset.
        """

    def parts(self) -> Sequence["Plugin"]:
        """Plugins that this one delegates to. Their edits renew its results, and they are set up
        with it if it returns the same objects each time."""
        return ()

    def inputs(self) -> Sequence[str]:
        """Digests of whatever else its results depend on, such as a file whose path it computes."""
        return ()


@contextmanager
def blaming(plugin: Plugin, where: str = "") -> Iterator[None]:
    """Start the message of an error in this block with the plugin's name, and the item's."""
    try:
        yield
    except (ImageError, PluginError):
        raise
    except KeysieveError as error:
        place = f" on {where}" if where else ""
        raise PluginError(f"{plugin.kind}={plugin.name}{place}: {error}") from error


class PluginError(KeysieveError):
    """An error whose message already names the plugin at fault."""
