"""The weight distance is made of how far each of a network's parameter tensors moves."""

import torch
from torch import nn

from kdviz.networks.names import plain_key


def snapshot(model: nn.Module) -> dict[str, torch.Tensor]:
    """Copy the parameters in float32. Running statistics are not learned, so they are left out."""
    return {
        plain_key(name): parameter.detach().to(torch.float32, copy=True)
        for name, parameter in model.named_parameters()
        if parameter.is_floating_point()
    }


def norms(weights: dict[str, torch.Tensor]) -> torch.Tensor:
    return torch.stack([tensor.norm() for tensor in weights.values()])


def strides(before: dict[str, torch.Tensor], after: dict[str, torch.Tensor]) -> torch.Tensor:
    """Give ‖after − before‖ for each tensor, on its device, so that training need not wait."""
    return torch.stack(
        [(after[name] - t.to(after[name].device)).norm() for name, t in before.items()]
    )
