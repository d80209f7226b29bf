"""Write the index by which kdviz recognises architectures. Run it after upgrading timm.

python tools/signatures.py
"""

import json
import sys
from collections import defaultdict

import timm
import torch
from torchvision import models

from kdviz.errors import KdvizError
from kdviz.networks.architectures import build
from kdviz.networks.index import INDEX
from kdviz.networks.matching import essential
from kdviz.networks.names import SMALL_RESNET, WITH_AUXILIARY_HEADS, ModelName
from kdviz.networks.recognition import signature


def shapes_only(model: ModelName) -> torch.nn.Module:
    try:
        with torch.device("meta"):
            return build(model)
    except KdvizError:  # some constructors compute with real tensors
        return build(model)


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
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in index.items())
    INDEX.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
