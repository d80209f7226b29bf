"""Measuring how far parameter tensors move."""

import torch
from torch import nn

from kdviz.networks.names import plain_key


def snapshot(model: nn.Module) -> dict[str, torch.Tensor]:
    """A float32 copy of the parameters. Running statistics are not learned, so not among them."""
    return {
        plain_key(name): parameter.detach().to(torch.float32, copy=True)
        for name, parameter in model.named_parameters()
        if parameter.is_floating_point()
    }


def norms(weights: dict[str, torch.Tensor]) -> torch.Tensor:
    return torch.stack([tensor.norm() for tensor in weights.values()])


def strides(before: dict[str, torch.Tensor], after: dict[str, torch.Tensor]) -> torch.Tensor:
    """‖after − before‖ for each tensor, left on the device so that training need not wait."""
    return torch.stack(
        [(after[name] - t.to(after[name].device)).norm() for name, t in before.items()]
    )
