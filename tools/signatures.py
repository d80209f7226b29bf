"""Write the index by which kdviz recognises architectures. Run it after upgrading timm.

python tools/signatures.py
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from pathlib import Path

import timm
import torch
from torchvision import models

from kdviz.errors import KdvizError
from kdviz.networks.architectures import build
from kdviz.networks.matching import essential
from kdviz.networks.names import INDEX, SMALL_RESNET, TWINS, WITH_AUXILIARY_HEADS, ModelName
from kdviz.networks.recognition import signature

MOST_COMPARED = 130e6  # parameters. Larger look-alikes count as different, so kdviz asks.


def shapes_only(model: ModelName) -> torch.nn.Module:
    try:
        with torch.device("meta"):
            return build(model)
    except KdvizError:  # some constructors compute with real tensors
        return build(model)


def twins(groups: Iterable[list[str]]) -> Iterator[tuple[str, str]]:
    """Pair each look-alike with the first of its group that computes the same function."""
    for group in groups:
        found: set[str] = set()
        for first, later in combinations(group, 2):
            if not {first, later} & found and compute_the_same(first, later):
                found.add(later)
                yield later, first


def compute_the_same(*names: str) -> bool:
    """Run both architectures with the same random weights, on the same images."""
    one, other = map(ModelName.parse, names)
    configs = [timm.get_pretrained_cfg(m.name) for m in (one, other) if m.kind == "timm"]
    sizes = {c.input_size if c and c.fixed_input_size else (3, 128, 96) for c in configs}
    if len(sizes) > 1 or sum(p.numel() for p in shapes_only(one).parameters()) > MOST_COMPARED:
        return False
    torch.manual_seed(0)
    source, target = (
        build(m, **({"aux_logits": False} if m.name in WITH_AUXILIARY_HEADS else {}))
        for m in (one, other)
    )
    images = torch.randn(2, *sizes.pop())
    with torch.no_grad():
        for parameter in source.parameters():
            if parameter.std() < 1e-4:  # a gain or a head that starts at zero would hide a branch
                parameter.add_(torch.randn_like(parameter), alpha=0.1)
        for module in source.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        source.train()(images)
        try:
            target.load_state_dict(source.state_dict())
        except RuntimeError:
            return False
        ours, theirs = source.eval()(images), target.eval()(images)
    return bool((ours - theirs).norm() < 1e-5 * (ours[0] - ours[1]).norm())


def write(path: Path, entries: Iterable[tuple[str, object]]) -> None:
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def main() -> None:
    names = [
        SMALL_RESNET,
        *(f"torchvision:{name}" for name in models.list_models(models)),
        *(f"timm:{name}" for name in timm.list_models()),
    ]
    index = defaultdict(list)
    for name in names:
        try:
            state = essential(shapes_only(ModelName.parse(name)).state_dict())
        except KdvizError as error:
            print(error, file=sys.stderr)
            continue
        index[signature(state)].append(name)
    for name in WITH_AUXILIARY_HEADS:  # their pretrained weights, and most others, come without
        network = build(ModelName("torchvision", name), aux_logits=False)
        index[signature(essential(network.state_dict()))].append(f"torchvision:{name}")
    write(INDEX, index.items())
    write(TWINS, twins(index.values()))


if __name__ == "__main__":
    main()
