"""From a network's outputs to its probabilities, whether it gives logits or has applied them."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from kdviz.networks.layers import evaluating, first_tensor, run

RESHAPING = (
    "View",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
    "UnsafeView",
    "Clone",
    "Alias",
    "Select",
    "Slice",
)
MULTI_LABEL = "multi_label"  # an option of any network, and the attribute that marks one


@dataclass(frozen=True)
class Readout:
    """`applied` is whether the outputs are probabilities already.

    `independent` ones are a yes or no for each class, and need not sum to 1.
    """

    applied: bool = False
    independent: bool = False

    def log_probabilities(self, outputs: Tensor) -> Tensor:
        """Along the last axis. A lone output, for yes, gets one for no before it."""
        if outputs.shape[-1] == 1:
            logit = outputs.logit() if self.applied else outputs
            return functional.logsigmoid(torch.cat([-logit, logit], dim=-1))
        if self.applied:
            return outputs.clamp(min=1e-30).log()
        return functional.logsigmoid(outputs) if self.independent else outputs.log_softmax(dim=-1)


def readout(model: nn.Module, images: Tensor) -> Readout:
    """The last operation of a forward pass tells. The answer stays with the model."""
    if "kdviz_readout" not in vars(model):
        with evaluating(model), torch.enable_grad():
            output = first_tensor(run(model, images[:1].clone().requires_grad_()))
        node = None if output is None else output.grad_fn
        while node and node.name().startswith(RESHAPING):
            node = node.next_functions[0][0]
        last = node.name() if node else ""
        if node and last.startswith("Exp") and (before := node.next_functions[0][0]):
            last = before.name().removeprefix("Log")
        applied = last.startswith(("Sigmoid", "Softmax"))
        is_lone = output is not None and output.numel() == 1
        independent = last.startswith("Sigmoid") or getattr(model, MULTI_LABEL, False)
        vars(model)["kdviz_readout"] = Readout(applied, independent and not is_lone)
    found: Readout = vars(model)["kdviz_readout"]
    return found
