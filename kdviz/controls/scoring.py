"""Running the controls on some photos: the simpler maps are made, and every map is scored."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from PIL import Image

from kdviz.controls.grad_cam import grad_cam
from kdviz.controls.removal import Reader, score_maps
from kdviz.controls.scores import CENTRE_DISTANCE, FRESH, MapKind, PhotoScores
from kdviz.controls.untrained import one_pass_maps
from kdviz.entropy.result import Request, span
from kdviz.errors import NoMapError
from kdviz.grid import Floats, cell_means
from kdviz.networks.devices import full_precision, within_memory


@dataclass(frozen=True, eq=False)
class MappedPhoto:
    """A photo at the network's input size, with its entropy map and that of some other photo.

    `key` identifies the photo, and so its noise.
    """

    key: str
    picture: Image.Image
    entropy: Floats
    other: Floats | None


def score_photos(
    read: Reader, request: Request, photos: Sequence[MappedPhoto], sample: Sequence[Image.Image]
) -> list[PhotoScores]:
    """Score each photo's map and its rivals. The photos share the untrained copies of the network.

    request: the one that made the maps. sample: pictures for batch norm's statistics.
    """
    images = torch.stack([read.prepare(photo.picture) for photo in photos])
    scores: list[PhotoScores] = []
    with within_memory(images.device), full_precision(images.device):
        one_pass = one_pass_maps(
            read.model,
            read.layer,
            replace(request, progress=span(request.progress, 0, 0.8)),
            images,
            [photo.key for photo in photos],
            torch.stack([read.prepare(picture) for picture in sample]),
        )
        for photo, image, rough in zip(photos, images, one_pass, strict=True):
            request.progress(0.8 + 0.2 * len(scores) / len(photos))
            any_fresh = -1 - zlib.crc32(photo.key.encode()) % FRESH
            importances: dict[MapKind, Floats] = {
                "entropy": -photo.entropy,
                "untrained": rough[any_fresh],
                "edges": edges(photo.picture),
                "centre": -CENTRE_DISTANCE,
            }
            if photo.other is not None:
                importances["other photo"] = -photo.other
            layer = None
            with suppress(NoMapError):  # the report counts the photos of each kind of map
                importances["grad-cam"], layer = grad_cam(read.model, image)
            scores.append(PhotoScores(score_maps(read, photo.picture, importances), rough, layer))
    return scores


def edges(picture: Image.Image) -> Floats:
    """Give each cell's mean absolute Laplacian."""
    return cell_means(np.abs(cv2.Laplacian(np.asarray(picture.convert("L")), cv2.CV_64F)))
