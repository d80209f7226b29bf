"""DINOv2-small finds parts and model-labelled foregrounds. At 224 px its patches are the cells."""

from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image

from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD, normalise
from kdviz.grid import Singles
from kdviz.networks.architectures import from_timm

MODEL, SIDE = "vit_small_patch14_dinov2.lvd142m", 224


@dataclass(frozen=True, eq=False)
class Patches:
    """What the last block makes of each of a picture's 256 cells.

    tokens, keys: 256 × width. attention: the class token's, as the mean over the heads.
    """

    tokens: Singles
    keys: Singles
    attention: Singles


class Dino:
    """DINOv2-small on a device. It runs one picture at a time, so no batch moves a result."""

    def __init__(self, device: torch.device) -> None:
        self._model: Any = from_timm(MODEL, True, {"img_size": SIDE}).eval().to(device)
        self._device = device

    @torch.no_grad()
    def patches(self, picture: Image.Image) -> Patches:
        image = torch.from_numpy(normalise(picture, SIDE, IMAGENET_MEAN, IMAGENET_STD))
        last, seen = self._model.blocks[-1].attn, list[torch.Tensor]()
        with last.qkv.register_forward_hook(lambda _, __, output: seen.append(output[0])):
            tokens = self._model.forward_features(image[None].to(self._device))[0]
        queries, keys, _ = seen[0].unflatten(1, (3, last.num_heads, -1)).unbind(1)
        attention = ((queries[0] * keys).sum(dim=-1) * last.scale).softmax(dim=0).mean(dim=1)
        return Patches(*(own[1:].cpu().numpy() for own in (tokens, keys.flatten(1), attention)))
