"""Fusing makes passes through fixed weights cheaper. The network's function does not change."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from kdviz.entropy.convolutions import quickest

NORMS = ("BatchNorm2d", "BatchNormAct2d")  # timm's runs its children, such as a ReLU, afterwards
TRIAL_NOISE = 0.01
LARGEST_ERROR = 0.02  # of the change that such noise makes, so 0.04% of D


@contextmanager
def fusing(
    model: nn.Module, output_of: Callable[[Tensor], Tensor], image: Tensor, clean: Tensor
) -> Iterator[None]:
    """Fold batch norm into the convolutions, and run those the quickest way.

    A fold is wrong where something else reads the convolution's output, which no hook can see. So
    the outputs on a noisy `image` decide: with folds, else without, else the network as it is.
    `clean` is the output on the image itself.
    """
    noise = torch.randn(image.shape, generator=torch.Generator().manual_seed(0)).to(image.device)
    noisy = image + TRIAL_NOISE * noise
    with torch.no_grad():
        convolutions, norms, plain = _trace(model, output_of, noisy)
    allowed = LARGEST_ERROR * (plain - clean).norm()
    attempts = [norms, {}] if norms else [{}]
    for folds in attempts if convolutions else []:
        with ExitStack() as changes:
            with torch.no_grad():
                for conv in convolutions:
                    weight, bias = conv.weight, conv.bias
                    if norm := folds.get(conv):
                        weight, bias = folded(weight, bias, norm)
                        changes.enter_context(_running(norm, nn.Sequential(*norm.children())))
                    changes.enter_context(_running(conv, quickest(conv, weight, bias)))
                same = _agrees(output_of, noisy, plain, allowed)
            if same:
                yield
                return
    yield


def folded(weight: Tensor, bias: Tensor | None, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """Give one weight and bias for a convolution and the batch norm after it, in eval mode."""
    assert norm.running_mean is not None and norm.running_var is not None
    return nn.utils.fuse_conv_bn_weights(
        weight, bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )


def _agrees(
    output_of: Callable[[Tensor], Tensor], images: Tensor, plain: Tensor, allowed: Tensor
) -> bool:
    try:
        return bool((output_of(images) - plain).norm() <= allowed)
    except RuntimeError:  # the model uses `view`, which needs the plain layout
        return False


def _trace(
    model: nn.Module, output_of: Callable[[Tensor], Tensor], images: Tensor
) -> tuple[set[nn.Conv2d], dict[nn.Conv2d, nn.BatchNorm2d], Tensor]:
    """Find the plain convolutions that run, the batch norms that follow them, and the output."""
    convolutions: set[nn.Conv2d] = set()
    makers: dict[int, tuple[nn.Conv2d, Tensor]] = {}
    norms: dict[nn.Conv2d, nn.BatchNorm2d] = {}
    calls: Counter[nn.Module] = Counter()

    def note(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls[module] += 1
        if isinstance(module, nn.Conv2d) and inputs and module.padding_mode == "zeros":
            convolutions.add(module)
            makers[id(output)] = module, output
        elif isinstance(module, nn.BatchNorm2d) and inputs and id(inputs[0]) in makers:
            norms[makers[id(inputs[0])][0]] = module

    with ExitStack() as hooks:
        for module in model.modules():
            plain = type(module) is nn.Conv2d or (
                type(module).__name__ in NORMS and getattr(module, "running_var", None) is not None
            )
            if plain and "forward" not in vars(module):
                hooks.enter_context(module.register_forward_hook(note))
        output = output_of(images)
    return (
        convolutions,
        {c: norm for c, norm in norms.items() if calls[c] == calls[norm] == 1},
        output,
    )


@contextmanager
def _running(module: nn.Module, forward: Callable[[Tensor], Tensor]) -> Iterator[None]:
    vars(module)["forward"] = forward
    try:
        yield
    finally:
        del vars(module)["forward"]
