"""The paper's way: a student that copies its teacher's feature, and the maps of all three."""

from dataclasses import replace

import numpy as np
import torch

from kdviz import similarity
from kdviz.entropy.result import GRAIN, Request
from kdviz.entropy.solve import entropy_maps
from kdviz.tutorials.distil import networks
from kdviz.tutorials.distil.fashion import examples, tested_and_pool
from kdviz.tutorials.distil.results import ROLES, Distilled
from kdviz.tutorials.distil.training import Pair


def mapped(pair: Pair, trained: Distilled) -> Distilled:
    """Add the maps of each network's feature, and each learner's likeness to the teacher."""
    tested, three = tested_and_pool()[0], {"teacher": networks.teacher(), **pair.learners}
    images, request = networks.inputs(tested.pixels), Request(grain=GRAIN)
    maps, grams = {}, {}
    for role, network in three.items():
        own = entropy_maps(
            network, images[examples()], networks.FEATURE, request, torch.device("cpu")
        )
        maps[role] = np.stack([one.entropy for one in own])
        with torch.no_grad():
            grams[role] = similarity.gram(network[0](images).numpy())

    def likeness(role: str) -> float:
        x, y = grams[role], grams["teacher"]
        return float(similarity.cka(*map(similarity.hsic, (x, x, y), (y, x, y))).mean())

    return replace(trained, maps=maps, likeness={role: likeness(role) for role in ROLES})
