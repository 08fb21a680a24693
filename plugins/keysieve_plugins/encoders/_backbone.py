"""A timm network as an image model: its last feature map, or its last hidden vector."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from keysieve.api import Array, ImageModel, Size, resize, size_of
from keysieve_plugins.encoders._networks import network, network_inputs


@dataclass
class Backbone(ImageModel):
    """Gives float16 maps (rows, columns, channels), or with `head` one vector an image."""

    name: ClassVar[str] = "cnn"
    batch_size: ClassVar[int] = 16

    backbone: str
    weights: str | None
    size: int
    head: bool

    def inputs(self) -> Sequence[str]:
        return network_inputs(self.backbone, self.weights)

    def setup(self, device: str) -> None:
        self._net = network(self.backbone, self.weights, device)

    def run(self, images: Sequence[Array]) -> Sequence[Array]:
        import torch

        net, device = self._net, next(self._net.parameters()).device
        # Each of the framework's threads runs a batch, so torch must add none of its own.
        torch.set_num_threads(1)
        batches = defaultdict(list)
        for row, image in enumerate(images):
            # A processor gains nothing from a batch, and would round by its size.
            batches[self._input_size(net, size_of(image)), device.type == "cpu" and row].append(row)

        mean, std = (np.float32(net.pretrained_cfg[name]) * 255 for name in ("mean", "std"))
        outputs = {}
        for (size, _), rows in batches.items():
            pixels = (np.stack([resize(images[row], size) for row in rows]) - mean) / std
            with torch.inference_mode():
                output = net.forward_features(torch.from_numpy(pixels).to(device).movedim(3, 1))
                if self.head:
                    output = net.forward_head(output, pre_logits=True).flatten(1)
                else:
                    output = _as_maps(net, output, size)
                # Only directions matter, and a peak of 1 can't overflow 16 bits.
                for row, values in zip(rows, output, strict=True):
                    outputs[row] = (values / values.abs().max().clamp(1e-30)).half().cpu().numpy()
        return [outputs[row] for row in range(len(images))]

    def _input_size(self, net: Any, size: Size) -> Size:
        """The longer side at `self.size`, in whole cells, unless the network fixes its size."""
        if getattr(net, "dynamic_img_size", False):
            cell = net.patch_embed.patch_size[0]
        elif net.pretrained_cfg.get("fixed_input_size"):
            _, height, width = net.pretrained_cfg["input_size"]
            return width, height
        else:
            cell = 32
        # Below about 96 pixels, some networks' unpadded layers run out of map.
        width, height = (cell * round(max(96, s * self.size / max(size)) / cell) for s in size)
        return width, height


def _as_maps(net: Any, output: Any, size: Size) -> Any:
    """(batch, rows, columns, channels), from either order of axes or a transformer's tokens."""
    if output.ndim == 4:
        return output if getattr(net, "output_fmt", "") == "NHWC" else output.movedim(1, 3)
    # Class and register tokens come first, and are too few to upset the rounding.
    tokens = output.shape[1] - getattr(net, "num_prefix_tokens", 0)
    rows = round((tokens * size[1] / size[0]) ** 0.5)
    columns = tokens // rows
    return output[:, -rows * columns :].unflatten(1, (rows, columns))
