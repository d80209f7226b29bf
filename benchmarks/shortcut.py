"""The networks of `assets/shortcut` on their held-out photos, under each kind of tag.

python benchmarks/shortcut.py VOC2007
"""

import sys
from pathlib import Path
from typing import get_args

import torch

from kdviz.data.tags import TagKind
from kdviz.files.paths import SHORTCUT
from kdviz.measure.runner import ModelRunner
from kdviz.study.study import Study
from kdviz.training.examples import Examples, Views
from kdviz.training.losses import Losses
from kdviz.training.recipe import read_recipe
from kdviz.training.sources import read_dataset


def main(folder: Path) -> None:
    recipe, runner = read_recipe(SHORTCUT / "recipe.toml"), ModelRunner("cpu")
    dataset = read_dataset(recipe, folder)
    examples = Examples(dataset.held_out, dataset.classes, recipe.data.size)
    tagged = {
        tag: Losses(Views(examples, None, 0, tag), torch.device("cpu")) for tag in get_args(TagKind)
    }
    print(f"Accuracy on {len(dataset.held_out)} crops, by tag")
    for name, network in Study(SHORTCUT).networks.items():
        model = runner.load(network, network.measured[-1])
        print(
            name, *(f"{tag} {views.accuracy(model):.1%}" for tag, views in tagged.items()), sep="\t"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
