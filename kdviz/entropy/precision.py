"""The rule for where the closed form's passes run in bfloat16.

It never depends on a timing, so one machine always gives one map. On the same draws, bfloat16 moved
the map of the demo's student by 0.005 nats.
"""

import torch
from torch import nn

LEAST_GRAIN = 0.25  # so that the grain is far larger than the input's rounding
LEAST_WEIGHTS = 10**6  # below which casting costs what the products save


def has_bfloat16(device: torch.device) -> bool:
    """Tell whether the device multiplies in bfloat16 itself, as emulating it is far slower."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def suits_bfloat16(model: nn.Module, device: torch.device, grain: float) -> bool:
    """Tell whether bfloat16 pays. On a CPU it makes grouped and depthwise convolutions slower."""
    is_grouped = any(isinstance(one, nn.Conv2d) and one.groups > 1 for one in model.modules())
    return (
        has_bfloat16(device)
        and grain >= LEAST_GRAIN
        and sum(weight.numel() for weight in model.parameters()) >= LEAST_WEIGHTS
        and not (is_grouped and device.type == "cpu")
    )
