"""Blocks as the site's HTML, with the places that `web/blocks.js` fills."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from markupsafe import Markup

from kdviz.data.photos import Photo
from kdviz.exports import markup
from kdviz.reports.blocks import Choice, Figure, Photos


class SiteHtml(markup.Html):
    """It collects the charts and pictures of what it draws.

    `held` names the file's photos, and `mapped` those of them that have their maps there.
    """

    def __init__(
        self, colours: Mapping[str, str], held: Iterable[str], mapped: Iterable[str] = ()
    ) -> None:
        super().__init__(colours, with_pictures=True)
        self.held, self.mapped = set(held), set(mapped)
        self.charts: dict[str, dict[str, Any]] = {}
        self.pictures: dict[str, str] = {}

    def picture(self, photo: Photo, cell: int | None = None) -> Markup:
        return Markup('data-picture="{}"').format(self.hold(photo, cell))

    def hold(self, photo: Photo, cell: int | None) -> str:
        """Put a small picture among the `pictures`, and give its name there."""
        self.pictures[name := f"{photo.key} {cell}"] = markup.small_picture(photo, cell)
        return name

    def link(self, photo: Photo, part: int, layers: Mapping[str, str]) -> Markup:
        if photo.name not in self.mapped:
            return Markup()
        view = {"photo": photo.name, "show": "parts", "part": part, "networks": list(layers)}
        view["layer"] = [*layers.values()][-1]
        return Markup('data-compare="{}"').format(json.dumps(view))

    def chart(self, figure: Figure) -> Markup:
        if figure.name not in self.charts:
            drawn = figure.draw().update_layout(template=None)  # the page adds the visitor's theme
            self.charts[figure.name] = {**drawn.to_plotly_json(), "links": figure.links}
        place = '<div class="chart" data-chart="{}" role="img" aria-label="{}"></div>'
        return Markup(f'<div class="kdviz-scroll">{place}</div>').format(figure.name, figure.words)

    def photos(self, photos: Photos) -> Markup:
        sets = {
            name: {
                "words": photos.words[name],
                "held": [photo.name for photo in own if photo.name in self.held],
                "counts": [(label, len(names)) for label, names in photos.by_class(name).items()],
            }
            for name, own in photos.sets.items()
        }
        data = {
            "name": photos.name,
            "networks": [network.name for network, _ in photos.networks],
            "layer": photos.networks[-1][1],
            "labels": photos.labels,
            "sets": sets,
        }
        return Markup('<div class="kdviz-blocks" data-photos="{}"></div>').format(json.dumps(data))

    def choice(self, choice: Choice, level: int) -> Markup:
        options = (
            Markup("<template>{}</template>").format(self.draw(blocks, level))
            for blocks in choice.options.values()
        )
        data = {key: getattr(choice, key) for key in ("name", "label", "usual", "inline")}
        data["options"] = list(choice.options)
        return Markup('<div data-choice="{}">{}</div>').format(
            json.dumps(data), Markup().join(options)
        )
