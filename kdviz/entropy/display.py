"""How a map shows itself in Jupyter."""

from kdviz.grid import GRID, Floats
from kdviz.palette import HEAT, heat, scale_for


def map_html(entropy: Floats, method: str, error: float, reached: bool) -> str:
    """The cells on the scale that all maps share. Each gives its value on hover."""
    scale = scale_for(method)
    low_end, high_end = (str(end).replace("-", "−") for end in scale)
    colours = heat(entropy, scale)
    cells = "".join(
        f'<rect x="{x}" y="{y}" width="1" height="1" fill="#{colours[y, x].tobytes().hex()}">'
        f"<title>{entropy[y, x]:.2f} nats</title></rect>"
        for y in range(GRID)
        for x in range(GRID)
    )
    flag = "" if reached else "<br>⚠ It never reached its target."
    return (
        f'<div style="width: 288px"><svg viewBox="0 0 {GRID} {GRID}" width="288" height="288" '
        f'shape-rendering="crispEdges" role="img" aria-label="Entropy map">{cells}</svg>'
        f'<div style="height: 10px; background: linear-gradient(90deg, {", ".join(HEAT)})"></div>'
        f'kept {low_end}<span style="float: right">{high_end} nats discarded</span>'
        f"<br>{method} method, error ±{error:.3f} nats{flag}</div>"
    )
