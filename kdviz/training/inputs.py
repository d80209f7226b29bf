"""What the networks of a recipe are fed. A frozen network runs only once on each fixed view."""

from functools import partial

import torch
from torch import nn

from kdviz.training.examples import StemViews, Views
from kdviz.training.losses import Losses, StageProgress, Targets, cut


class Inputs:
    """One set of views, with the outputs of the teacher and of the learners' stem on them."""

    def __init__(self, views: Views, device: torch.device, report: StageProgress) -> None:
        self.pictures, self._report = Losses(views, device), report
        self._count = views.count or 1
        self._outputs: dict[str, torch.Tensor] = {}  # the teacher's, by layer
        self._after_stem: Losses | None = None

    def after(self, stem: nn.Module | None) -> Losses:
        """The losses for the layers above `stem`, whose large outputs are kept in float16."""
        if stem and not self._after_stem:
            report = partial(self._report, "The stem's outputs")
            outputs = self.pictures.features(stem, self._count, report, torch.float16)
            self._after_stem = Losses(StemViews(self.pictures.views, outputs), self.pictures.device)
        return self._after_stem or self.pictures

    def targets(self, teacher: nn.Sequential, layer: str, on_backbone: bool) -> Targets:
        if self.pictures.views.count is None:
            lower = cut(teacher, layer)[0].requires_grad_(False)
            return lambda _, __, images: lower(images)
        device = self.pictures.device
        if on_backbone:
            head = cut(cut(teacher, "backbone")[1], layer)[0]
            with torch.no_grad():
                outputs = head(self.teacher_outputs(teacher, "backbone").to(device)).cpu()
        else:
            outputs = self.teacher_outputs(teacher, layer)
        return lambda view, indices, _: outputs[view, indices].to(device)

    def teacher_outputs(self, teacher: nn.Sequential, layer: str) -> torch.Tensor:
        """The teacher's outputs at a layer, as views × examples × width."""
        if layer not in self._outputs:
            lower, report = cut(teacher, layer)[0], partial(self._report, "Teacher's features")
            self._outputs[layer] = self.pictures.features(lower, self._count, report)
        return self._outputs[layer]
