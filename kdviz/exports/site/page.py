"""A study as one HTML file to explore, which needs no server, no Python and no network."""

import base64
import gzip
from collections.abc import Sequence
from itertools import product
from operator import or_
from pathlib import Path
from typing import Any

from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from kdviz import __version__, palette
from kdviz.data.photos import Photo
from kdviz.entropy.result import Progress, grain_kind, grain_words, ignore_progress
from kdviz.exports import markup, part_pictures
from kdviz.exports.site.blocks import SiteHtml
from kdviz.exports.site.maps import altered_of, networks_of, photos_of
from kdviz.exports.site.sample import (
    MOST_MAPS,
    USUAL_PHOTOS,
    linked,
    maps_of_a_photo,
    sample,
    sample_words,
    variants,
)
from kdviz.figures import components
from kdviz.figures.colours import colours_of
from kdviz.findings.likeness import CHANGES, read_likeness
from kdviz.findings.predictions import covered
from kdviz.findings.report import gather, report, study_scope
from kdviz.parts import NO_PART
from kdviz.reports.blocks import Block
from kdviz.reports.diagnosis import DIAGNOSIS_HEADING, diagnosis_choices
from kdviz.reports.findings import FINDINGS_HEADING, findings_page
from kdviz.reports.likeness import LIKENESS_HEADING, likeness_page
from kdviz.reports.part_training import parts_in_training
from kdviz.reports.parts import PARTS_HEADING, parts_page
from kdviz.reports.wording import kind_of_maps
from kdviz.study.pairing import by_seed, layer_choices, layers_beside
from kdviz.study.parts import StudyParts, found_parts
from kdviz.study.privacy import for_others
from kdviz.study.scope import Scope
from kdviz.study.study import Study

WEB = Path(__file__).with_name("web")
COMPONENTS = ("gallery", "panels", "scrubber")
SCRIPTS = ("counting", "study", "address", "widgets", "pictures", "blocks", "main")
THRESHOLDS = tuple(round(0.05 * step, 2) for step in range(1, 11))  # values of b


def site(
    study: Study, scope: Scope, count: int | None = None, progress: Progress = ignore_progress
) -> str:
    """The file's text. `count` is the size of its sample. It opens on this scope."""
    names, every = [photo.name for photo in sample(study, scope, count)], variants(study, scope)
    sampled, whole, with_maps = len(names), covered(study, scope).named, scope.photos.named
    likeness = [likeness_page(study, one, read_likeness(study, one, True)) for one in every]
    names += sorted(linked(likeness, names), key=lambda name: name not in with_maps)
    most = MOST_MAPS // max(1, maps_of_a_photo(study, scope))
    mapped, photos, entries = min(sum(name in with_maps for name in names), most), {}, []
    pictures: dict[str, str] = {}
    for one, page in zip(every, likeness, strict=True):
        own = list(map(covered(study, one).named.__getitem__, names))
        if str(one.planted) not in photos:
            photos[str(one.planted)] = listed = photos_of(study, own, sampled)
            altered = altered_of(study, one, names[: min(sampled, USUAL_PHOTOS)])
            listed[: len(altered)] = map(or_, listed, altered)
        entries.append(_variant(study, one, own, mapped, page))
        pictures |= entries[-1].pop("pictures")
        progress(len(entries) / len(every))
    has_foreground = any(not photo["uncounted"] for photo in photos[str(scope.planted)])
    lead = markup.emphasised(markup.gallery_lead(study, has_foreground))
    data = _settings(study, scope) | {"lead": str(lead), "photos": photos, "variants": entries}
    html = SiteHtml(colours_of(study.manifest), ())
    data |= {"diagnosis": html.draw(diagnosis_choices(study)), "pictures": pictures | html.pictures}
    has_charts = any(entry["charts"] for entry in entries)
    return markup.TEMPLATES.get_template("site/page.html").render(
        title=study.title,
        sample=sample_words(study, scope, sampled),
        credited=[whole[name] for name in names if whole[name].credit],
        styles=markup.stylesheet("tables.css") + (WEB / "site.css").read_text("utf-8"),
        components={name: _component(name) for name in COMPONENTS},
        script=_script(),
        data=_packed(to_json_plotly(data)),
        plotly=_packed(get_plotlyjs()) if has_charts else None,
    )


def _settings(study: Study, scope: Scope) -> dict[str, Any]:
    manifest, names = study.manifest, list(study.networks)
    return {
        "b": manifest.b,
        "mostB": max(manifest.b, components.MOST_B),
        "planted": scope.planted,
        "titles": {name: one.title for name, one in study.index.planted.items()},
        "colourKey": str(markup.colour_key(scope)),
        "changes": CHANGES,
        "headings": {
            "gallery": markup.gallery_heading(scope),
            "parts": PARTS_HEADING,
            "findings": FINDINGS_HEADING,
            "likeness": LIKENESS_HEADING,
            "diagnosis": DIAGNOSIS_HEADING,
        },
        "seeds": list(by_seed(manifest).items()),
        "layers": [
            (layer, list(layers_beside(manifest, names, layer).items()))
            for layer in layer_choices(manifest, names)
        ],
        "problems": [for_others(one, study.folder, manifest) for one in study.problems],
        "settings": f"{manifest.method} solver, noise seed {manifest.seed}",
        "version": __version__,
        "pace": components.EPOCH_PACE,
        "styles": components.STYLES,
        "scale": components.entropy_ramp(manifest.method),
        "timeStops": palette.TIME,
        "differenceScales": {
            " ".join(ends): components.difference_ramp(*ends)
            for ends in product(dict.fromkeys(colours_of(manifest).values()), repeat=2)
        },
    }


def _variant(
    study: Study, scope: Scope, photos: Sequence[Photo], mapped: int, likeness: Sequence[Block]
) -> dict[str, Any]:
    """The study for one kind of map and one planted alteration.

    Intervals need every photo and the bootstrap, so Findings is worked out here for several b.
    """
    evidence, names = gather(study, scope), [photo.name for photo in photos]
    html, keeps = SiteHtml(colours_of(study.manifest), names, names[:mapped]), evidence.keeps
    in_training = parts_in_training(
        study, evidence.own, study_scope(study, scope, study.manifest.b)
    )
    reports = (report(evidence, b) for b in sorted({*THRESHOLDS, study.manifest.b}))
    return {
        "grain": grain_kind(scope.maps.grain),
        "planted": scope.planted,
        "words": grain_words(scope.maps.grain),
        "kind": kind_of_maps(scope.maps.grain),
        "networks": networks_of(study, scope.maps, photos, mapped, evidence.likeness),
        "findings": [{"b": one.b, "html": html.draw(findings_page(one))} for one in reports],
        "likeness": html.draw(likeness),
        "parts": keeps and _parts_of(study, keeps.parts, photos[:mapped], html),
        "partsPage": keeps and html.draw(parts_page(study, scope, keeps)),
        "partsInTraining": html.draw([in_training]),
        "charts": html.charts,
        "pictures": html.pictures,
    }


def _component(name: str) -> tuple[str, str]:
    """Its stylesheet, and its module as the body of a function that returns the export."""
    return components.stylesheet(name), components.script(name).replace("export default", "return")


def _script() -> str:
    shared = (components.WEB / f"{name}.js" for name in ("shared", "boards", "swipe"))
    files = (*shared, *(WEB / f"{name}.js" for name in SCRIPTS))
    return "\n".join(file.read_text("utf-8") for file in files)


def _parts_of(
    study: Study, parts: StudyParts, photos: Sequence[Photo], html: SiteHtml
) -> dict[str, Any]:
    """What Compare needs: each part's pictures, and the numbers of these photos that have them."""
    every = found_parts(study, photos).cells.numbers
    numbers = [None if own[0, 0] == NO_PART else own.ravel().tolist() for own in every]
    return part_pictures.described(parts, html.hold) | {"numbers": numbers}


def _packed(text: str) -> str:
    """Compress the text, and encode it so that HTML can read none of it as markup."""
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
