"""A few photos under each network, as an HTML table: for the report and for notebooks."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from PIL import Image

from kdviz.concepts import ConceptCounts
from kdviz.data.images import data_url, resized
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError, plural
from kdviz.exports import markup
from kdviz.figures.colours import colours_of
from kdviz.figures.overlays import concept_overlay, heat_overlay
from kdviz.findings.prerequisites import foreground_note
from kdviz.findings.stacks import Stack, stack
from kdviz.palette import Scale, scale_for
from kdviz.reports.blocks import Photos
from kdviz.reports.whole import SHOWN
from kdviz.study.scope import Scope
from kdviz.study.study import Study

SIDE = 256  # pixels


def photo_table(study: Study, scope: Scope, b: float, block: Photos) -> Markup:
    """The first few photos of the block's first set, under its networks' last checkpoints."""
    first = next(iter(block.sets))
    pictures = _pictures(block.shown(first)[:SHOWN])
    photos, scale, rows = list(pictures), scale_for(study.manifest.method), []
    for network, layer in block.networks if photos else ():
        one = stack(study, scope.maps, network, layer, photos, checkpoints=network.measured[-1:])
        counts, cells = one.count(b), []
        for row, (photo, picture) in enumerate(pictures.items()):
            kind, drawn, words = _overlay(picture, one, counts, row, scale)
            guess = study.results.prediction(network, network.measured[-1], photo)
            said = guess and guess.marked(study.class_names(network, guess.outputs), photo.label)
            url = data_url(resized(drawn, SIDE), "jpeg")
            cells.append({"kind": kind, "picture": url, "words": words, "prediction": said or ""})
        rows.append((network, layer, cells))
    if not rows:
        return Markup()
    return Markup(
        markup.TEMPLATES.get_template("photos.html").render(
            words=(
                f"{block.words[first]}: {len(photos)} of {plural(len(block.sets[first]), 'photo')}."
            ),
            photos=photos,
            rows=rows,
            colours=colours_of(study.manifest),
            kinds={cell["kind"] for _, _, cells in rows for cell in cells},
            scale=scale,
            labelled=foreground_note(study, photos),
        )
    )


def _pictures(photos: Sequence[Photo]) -> dict[Photo, Image.Image]:
    pictures = {}
    for photo in photos:
        try:
            pictures[photo] = photo.picture()
        except KdvizError:
            pictures[photo] = Image.new("RGB", (SIDE, SIDE), "grey")
    return pictures


def _overlay(
    picture: Image.Image, one: Stack, counts: ConceptCounts, row: int, scale: Scale
) -> tuple[str, Image.Image, str]:
    """The concepts where they can be counted, or else the map, or else the photo alone."""
    entropy, n_fg, n_bg = one.entropy[row, 0], counts.n_fg[row, 0], counts.n_bg[row, 0]
    if np.isnan(entropy).any():
        return "photo", picture, "no map"
    if np.isnan(n_fg):
        return "map", heat_overlay(picture, entropy.astype(float), scale), ""
    drawn = concept_overlay(picture, counts.on[row, 0], counts.off[row, 0])
    return "concepts", drawn, f"{n_fg:.0f} on, {n_bg:.0f} off"
