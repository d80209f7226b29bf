"""Which outputs a study keeps of each checkpoint.

Every photo gets its prediction. Log-probabilities and features take some 6 kB a photo, so all
photos get them only at the checkpoint that is judged, and a fixed sample at the earlier ones.
"""

from collections.abc import Mapping, Sequence

from kdviz.study.networks import Network

EARLIER_PHOTOS = 512  # that get log-probabilities and features at an earlier checkpoint
PICTURED_PHOTOS, PICTURED_LAYERS = 256, 5  # behind the picture of layer against layer


def pictured_layers(network: Network, shapes: Mapping[str, Sequence[int]]) -> list[str]:
    """The measured layers and a few evenly spaced ones, from the input on.

    `shapes` has every layer. The spaced ones are the network's numbered blocks or, where it has
    few, the last layer of each shape.
    """
    numbered = [name for name in shapes if name.rpartition(".")[2].isdigit()]
    parents = {name[:at] for name in shapes for at, letter in enumerate(name) if letter == "."}
    blocks = [name for name in numbered if name in parents]
    depth = min((name.count(".") for name in blocks), default=0)
    spread = [name for name in blocks if name.count(".") == depth]
    if len(spread) < PICTURED_LAYERS:
        last = {tuple(shape): name for name, shape in shapes.items()}
        spread = [name for name in shapes if name in last.values()]
    steps = range(1, PICTURED_LAYERS + 1) if spread else ()
    chosen = {spread[(len(spread) * step - 1) // PICTURED_LAYERS] for step in steps}
    own = network.spec.layers
    return [layer for layer in dict.fromkeys([*shapes, *own]) if layer in chosen or layer in own]
