"""What the plugins that run kornia's networks share: their weights, and their device."""

import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from keysieve.api import KeysieveError, file_digest, not_timed

_downloading, _gpu = threading.Lock(), threading.Lock()


def weights_file(given: str | None, url: str, label: str) -> Path:
    """The file that `weights` names, or else the published one, which is downloaded once."""
    if find_spec("kornia") is None:
        raise KeysieveError(
            f'{label} needs kornia. Install the extra in the checkout: pip install ".[learned]"'
        )
    if given is not None:
        if not (path := Path(given).expanduser()).is_file():
            raise KeysieveError(f"{label}: the weights file {path} does not exist.")
        return path
    import pooch

    path = Path(pooch.os_cache("keysieve"), url.rpartition("/")[2])
    with _downloading:
        if not path.is_file():
            print(f"Downloading {url} to {path}, once.", file=sys.stderr)
            pooch.get_logger().setLevel("WARNING")
            try:
                downloader = pooch.HTTPDownloader(timeout=60)
                pooch.retrieve(url, None, path.name, path.parent, downloader=downloader)
            except OSError as error:
                raise KeysieveError(
                    f"{label}: {url} could not be downloaded ({type(error).__name__}). Fetch it "
                    f"by hand, and name it as {label.partition('=')[0]}.weights=FILE."
                ) from error
    return path


def network_inputs(weights: Path) -> list[str]:
    """What a network's results depend on, besides the plugin's options."""
    return [file_digest(weights), version("kornia"), version("torch")]


def loaded(net: Any, weights: Path, device: str, rename: Callable[[str], str] = str) -> Any:
    """`net` on `device`, with all of its parameters from a file that may hold only tensors."""
    import torch

    try:
        state = torch.load(weights, "cpu", weights_only=True)
        if not isinstance(state, Mapping):
            raise TypeError("it holds no state dict")
        state = {rename(name): tensor for name, tensor in state.items()}
        missing, unknown = net.load_state_dict(state, strict=False)
        if lacking := {*missing} & {*dict(net.named_parameters())}:
            raise ValueError(f"it lacks {min(lacking)}")
        if unknown:
            raise ValueError(f"{unknown[0]} is not part of it")
    except Exception as error:  # A damaged file raises nearly any type.
        is_refused = isinstance(error, pickle.UnpicklingError)
        reason = "it is not a plain file of tensors" if is_refused else " ".join(str(error).split())
        raise KeysieveError(
            f"{weights} does not hold this network's weights ({reason[:160]}). Check the plugin's "
            "options, or replace the file."
        ) from error
    return on_device(net, device)


def on_device(net: Any, device: str, **layout: Any) -> Any:
    """`net` in evaluation mode on `device`."""
    try:
        return net.eval().to(device, **layout)
    except (RuntimeError, AssertionError) as error:
        reason = str(error).partition("\n")[0][:160]
        raise KeysieveError(f"device={device} can't be used ({reason}). Try device=cpu.") from error


@contextmanager
def running(net: Any) -> Iterator[Any]:
    """Yield the network's device. Threads take turns on a GPU, whose memory they would exhaust."""
    import torch

    device = next(net.parameters()).device
    torch.set_num_threads(1)  # Each of the framework's threads runs the network.
    if is_shared := device.type != "cpu":
        with not_timed():
            _gpu.acquire()
    try:
        with torch.inference_mode():
            yield device
    finally:
        if is_shared:
            _gpu.release()
