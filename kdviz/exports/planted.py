"""How the app and the site introduce a planted alteration."""

from markupsafe import Markup

from kdviz.study.scope import Scope


def gallery_heading(scope: Scope) -> str:
    return "Do they look at the tag?" if scope.planted else "What does each network look at?"


def colour_key(
    scope: Scope, opening: str = "In training, a coloured corner gave the class away:"
) -> Markup:
    """What the colours of the photos' planted alteration stand for, if they have one."""
    entry = Markup('<span><i style="background: rgb{1}"></i>{0}</span>')
    colours = scope.alteration.colours if scope.alteration else {}
    keys = Markup().join(entry.format(*one) for one in colours.items())
    return keys and Markup('<p class="kdviz-tags"><span>{}</span>{}</p>').format(opening, keys)
