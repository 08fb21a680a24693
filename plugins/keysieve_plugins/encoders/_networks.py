"""Loads timm networks, going to the network only for weights that are not yet on disk."""

import os
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from keysieve.api import KeysieveError, file_digest
from keysieve_plugins._learned import on_device

_loading = threading.Lock()


def network(backbone: str, weights: str | None, device: str = "cpu") -> Any:
    """The network in evaluation mode. It is loaded once for each process and device."""
    file = Path(weights).expanduser() if weights else None
    if file and not file.is_file():
        raise KeysieveError(f"the weights file {file} does not exist; correct or unset `weights`")
    with _loading:
        return _load(backbone.removeprefix("timm/"), file, file and file_digest(file), device)


def network_inputs(backbone: str, weights: str | None) -> list[str]:
    """What outputs depend on besides the options: library versions, and published weights."""
    if find_spec("timm") is None:
        return []
    name = backbone.removeprefix("timm/")
    file = None if weights else _downloaded(_config(name))
    return [version("timm"), version("torch"), file_digest(file) if file else ""]


@lru_cache(maxsize=2)
def _load(name: str, file: Path | None, _content: str | None, device: str) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import timm
        import torch
    except ModuleNotFoundError as error:
        raise KeysieveError(
            'it needs timm. Install the extra from a clone of keysieve: pip install ".[cnn]"'
        ) from error

    config = _config(name)
    file = file or _published_weights(name, config)
    try:
        overlay = _overlay(file, config) if file else {}
        options = {"pretrained": True, "pretrained_cfg_overlay": overlay}
        try:
            any_size = {"dynamic_img_size": True} if config.fixed_input_size else {}
            net = timm.create_model(name, **options, **any_size)  # type: ignore[arg-type]
        except TypeError:  # Only plain vision transformers have that option.
            net = timm.create_model(name, **options)  # type: ignore[arg-type]
    except Exception as error:  # Each file format and architecture fails in its own way.
        reason = " ".join(str(error).split())[:160]
        raise KeysieveError(
            f"{file or config.url} could not be loaded into {name} ({reason}). "
            "`weights` must name a state dict of that backbone."
        ) from error
    # Convolutions are quickest with the channels last, which is also how images are stored.
    return on_device(net, device, memory_format=torch.channels_last)


def _config(name: str) -> Any:
    from difflib import get_close_matches

    from timm import models

    with suppress(RuntimeError):  # A known architecture with an unknown tag.
        if models.is_model(name) and (config := models.get_pretrained_cfg(name)):
            return config
    close = ", ".join(get_close_matches(name, models.list_pretrained())) or "resnet18.a1_in1k"
    raise KeysieveError(
        f"timm has no backbone '{name}'. Try {close}, or another of timm.list_pretrained()."
    )


def _file_names(config: Any) -> list[str]:
    usual = ["model.safetensors", "pytorch_model.bin"]
    return [config.hf_hub_filename] if config.hf_hub_filename else usual


def _downloaded(config: Any) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for filename in _file_names(config) if config.hf_hub_id else ():
        if isinstance(path := try_to_load_from_cache(config.hf_hub_id, filename), str):
            return Path(path)
    return None


def _published_weights(name: str, config: Any) -> Path | None:
    """The file from Hugging Face; None for weights at a plain address, which timm caches itself."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    if not config.hf_hub_id:
        if not config.url:
            raise KeysieveError(f"{name} has no published weights; give a file as `weights`")
        return None
    if file := _downloaded(config):
        return file
    print(f"Downloading {config.hf_hub_id} from Hugging Face, once.", file=sys.stderr)
    for filename in _file_names(config):
        try:
            return Path(hf_hub_download(config.hf_hub_id, filename))
        except Exception as error:  # The client's errors share no base class.
            failure = error
            if not isinstance(error, EntryNotFoundError):
                break
    raise KeysieveError(
        f"{config.hf_hub_id} could not be downloaded ({type(failure).__name__}). Check the "
        "connection, or fetch its weights by hand and give the file as `weights`."
    ) from failure


def _overlay(file: Path, config: Any) -> dict[str, Any]:
    """What makes timm load all of `file` strictly, whatever classifier it was trained with."""
    from timm.models import load_state_dict

    if file.suffix == ".npz":
        return {"file": str(file), "custom_load": True}
    state = load_state_dict(str(file))
    overlay = {"state_dict": state, "custom_load": False}
    if isinstance(config.classifier, str) and not config.label_offset:
        classifier = state.get(f"{config.classifier}.weight")
        if classifier is not None:
            overlay["num_classes"] = len(classifier)
    return overlay
