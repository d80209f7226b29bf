"""Batch normalisation (Ioffe and Szegedy, 2015), from its four equations.

Inputs are batch × channels, or batch × channels × height × width. A channel's m values are all of
its entries, in every image and at every place.
"""

import torch
from torch import Tensor, nn

from kdviz.errors import KdvizError

EPSILON, MOMENTUM = 1e-5, 0.1


def mean(x: Tensor) -> Tensor:
    """μ = (1/m) Σ x, for each channel."""
    return x.mean(dim=[0, *range(2, x.ndim)])


def variance(x: Tensor, mu: Tensor) -> Tensor:
    """v = (1/m) Σ (x − μ)², for each channel."""
    return mean((x - _along(mu, x)).square())


def normalise(x: Tensor, mu: Tensor, v: Tensor, epsilon: float) -> Tensor:
    """x̂ = (x − μ) / √(v + ε)."""
    return (x - _along(mu, x)) / _along(v + epsilon, x).sqrt()


def scale_and_shift(x_hat: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    """y = γ x̂ + β."""
    return _along(gamma, x_hat) * x_hat + _along(beta, x_hat)


def _along(by_channel: Tensor, x: Tensor) -> Tensor:
    return by_channel.view(-1, *[1] * (x.ndim - 2))


class BatchNorm(nn.Module):
    """Train mode uses the batch's μ and v, and moves the running ones toward them. Eval uses those.

    The textbook feeds the running variance with v. `unbiased` feeds it v · m / (m − 1), as PyTorch.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(
        self,
        channels: int,
        epsilon: float = EPSILON,
        momentum: float = MOMENTUM,
        unbiased: bool = False,
    ) -> None:
        super().__init__()
        self.epsilon, self.momentum, self.unbiased = epsilon, momentum, unbiased
        self.gamma = nn.Parameter(torch.ones(channels))
        self.beta = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim < 2 or x.shape[1] != len(self.gamma):
            raise KdvizError(f"This layer takes batch × {len(self.gamma)} × …, not {[*x.shape]}.")
        mu, v = self.running_mean, self.running_var
        if self.training:
            if (m := x[:, 0].numel()) < 2:
                raise KdvizError("In train mode, batch norm needs two values or more a channel.")
            mu = mean(x)
            v = variance(x, mu)
            with torch.no_grad():
                self.running_mean.lerp_(mu, self.momentum)
                self.running_var.lerp_(v * m / (m - 1) if self.unbiased else v, self.momentum)
        return scale_and_shift(normalise(x, mu, v, self.epsilon), self.gamma, self.beta)
