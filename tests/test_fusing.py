"""Cheaper passes give the same function, and leave the network as it was."""

import pytest
import torch
from timm.layers import BatchNormAct2d
from torch import nn

from kdviz.entropy.convolutions import quickest
from kdviz.entropy.fusing import fusing


@pytest.mark.parametrize(
    ("conv", "size"),
    [
        ((3, 8, 7, 2, 3), (32, 32)),
        ((3, 8, 7, 2, 3), (17, 30)),
        ((1, 8, (4, 3), 2, (1, 0)), (18, 20)),
        ((3, 8, 1, 2, 0), (16, 16)),
        ((3, 8, 7, 4, 3), (30, 33)),
        ((3, 8, 14, 14, 0), (30, 42)),
        ((6, 8, 1, 1, 0), (5, 7)),
    ],
)
def test_values_and_gradients_are_pytorchs(conv, size):
    torch.manual_seed(0)
    layer = nn.Conv2d(*conv).double().requires_grad_(False)
    x = torch.randn(3, conv[0], *size, dtype=torch.double, requires_grad=True)
    ours, theirs = quickest(layer, layer.weight, layer.bias)(x), layer(x)
    assert ours.grad_fn.name() != theirs.grad_fn.name()
    along = torch.randn_like(theirs)
    torch.testing.assert_close(
        *([y.relu_(), torch.autograd.grad(y, x, along)[0]] for y in (ours, theirs))
    )


class Block(nn.Module):
    def __init__(self, skip):
        super().__init__()
        self.conv, self.norm, self.skip = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), skip
        self.norm.running_var.fill_(9)

    def forward(self, x):
        inner = self.conv(x)
        return self.norm(inner) + self.skip * inner


@pytest.mark.parametrize("skip", [0, 1])
def test_batch_norm_is_folded_unless_something_else_reads_the_convolution(skip):
    block, x = Block(skip).eval().requires_grad_(False), torch.randn(2, 3, 16, 16)
    plain, weight = block(x), block.conv.weight.clone()
    with pytest.raises(ZeroDivisionError), fusing(block, block, x[:1], plain[:1]):
        assert ("forward" in vars(block.norm)) == (not skip)
        torch.testing.assert_close(block(x), plain)
        raise ZeroDivisionError
    assert not any("forward" in vars(m) or m._forward_hooks for m in block.modules())
    assert torch.equal(block.conv.weight, weight)


def test_a_batch_norm_that_holds_its_activation_is_folded_and_keeps_that():
    network = nn.Sequential(nn.Conv2d(3, 4, 1), BatchNormAct2d(4)).eval().requires_grad_(False)
    network[1].running_var.fill_(9)
    plain = network(x := torch.randn(2, 3, 16, 16))
    with fusing(network, network, x[:1], plain[:1]):
        assert "forward" in vars(network[1])
        torch.testing.assert_close(network(x), plain)
